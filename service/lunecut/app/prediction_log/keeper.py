"""Keeps the prediction log in the background: hands spools to a writer, expires old rows, and has them measured."""

import asyncio
import logging
import os
import sys
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from lunecut.app.prediction_log.spool import Recorded, Recorder, Recording, Source, Spool, Stream, other_columns
from lunecut.core.logs import log
from lunecut.core.processes import ChildDied, ProcessPool
from lunecut.errors import Unavailable
from lunecut.server import tasks
from lunecut.serving.answers import Listener
from lunecut.serving.loaded import LoadedVersion
from lunecut.store import log as stored

if TYPE_CHECKING:
    from lunecut.server.service import Service

WRITE_SECONDS = 1
UPKEEP_SECONDS = 3
NOTES_SECONDS = 3600
PATIENCE_SECONDS = 30  # of a reader, for this process's rows. On a busy machine the writer is slow to start
CLOSING_SECONDS = 20  # after SIGTERM, for a database that is down
MEASURING = timedelta(minutes=10)  # after which another process may take over
WRITER_TRIES = 3
COPIED_BYTES = 2**20  # a helper's spool up to this size joins the open one, so that few files stay open


class PredictionLog:
    def __init__(self, service: "Service") -> None:
        self.service = service
        self.recorder = Recorder(service.settings.log_buffer_bytes, Spool())
        self.closed: deque[Spool] = deque()
        self.writer = ProcessPool(1)  # its own, so that the log waits for no upload
        self.id, self.offset = os.urandom(12).hex(), 0  # by which the database knows what it has stored
        self.writing, self.crashes, self.last_time = asyncio.Lock(), 0, 0

    def streams(
        self, versions: list[LoadedVersion], shadow: LoadedVersion | None, is_logged: bool
    ) -> dict[int, Stream]:
        """Where the rows that these versions answer go, by their numbers."""
        found, key = {}, (shadow.version if shadow else None, is_logged)
        for version in versions:
            if (stream := version.streams.get(key)) is None:
                others = other_columns(version.stored, shadow.stored if shadow else None)
                stream = version.streams[key] = Stream(version, Source(version.model, version.version, *key), others)
            found[version.version] = stream
        return found

    def stamp(self) -> int:
        """The time, and never the same twice, since it also tells requests apart."""
        now = time.time_ns()
        self.last_time = now = now if now > self.last_time else self.last_time + 1
        return now

    def listener(self, streams: dict[int, Stream], request_id: bytes) -> Listener:
        return partial(self.recorder.record, streams, self.stamp(), request_id)

    def recording(self, streams: dict[int, Stream], request_id: bytes) -> Recording:
        sources = [(stream.source, stream.others) for stream in streams.values()]
        return Recording(sources, self.stamp(), request_id, sys.maxsize if self.has_room() else 0)

    def has_room(self) -> bool:
        return self.recorder.spool.size < self.recorder.room

    def adopt(self, spool: Spool, recorded: Recorded) -> None:
        """Takes over a helper's file. The request that fills the room is kept whole, however large it is."""
        spool.size, spool.rows, dropped = recorded
        self.recorder.dropped.update(dropped)
        if self.has_room() and spool.size > COPIED_BYTES:
            self._queue(spool)
            return
        try:
            if spool.file and spool.size and self.has_room():
                spool.file.seek(0)
                self.recorder.spool.append([spool.file.read(spool.size)], spool.rows)
                spool.rows.clear()
        except OSError:
            pass  # the temporary folder is full
        self.recorder.dropped.update(spool.rows)
        spool.close()

    async def run(self) -> None:
        forget = partial(self.service.write, stored.forget_old_notes)
        await asyncio.gather(
            _repeat(self._write, WRITE_SECONDS, "Writing the prediction log failed"),
            _repeat(self._expire, UPKEEP_SECONDS, "Expiring the prediction log failed"),
            _repeat(self._measure, UPKEEP_SECONDS, "Measuring performance failed"),
            _repeat(forget, NOTES_SECONDS, "Tidying the prediction log failed"),
        )

    async def catch_up(self) -> None:
        """So that a caller finds the predictions that this process has just given."""
        if self._is_behind():
            writing = asyncio.create_task(self._write(), context=Context())  # on behalf of no key, whoever asked
            writing.add_done_callback(lambda done: done.cancelled() or done.exception())  # the next round tries again
            await asyncio.wait([writing], timeout=PATIENCE_SECONDS)

    async def close(self) -> None:
        """Once no more requests come, and while the database is still being watched."""
        give_up_at = time.monotonic() + CLOSING_SECONDS
        while self._is_behind() and time.monotonic() < give_up_at:
            try:
                await self._write()
            except Unavailable:
                await asyncio.sleep(0.2)
        if rows := sum(spool.rows.total() for spool in (*self.closed, self.recorder.spool)):
            log("Logged rows are lost, since the database takes no writes", level=logging.ERROR, rows=rows)
        self.writer.close()

    def _is_behind(self) -> bool:
        return bool(self.recorder.waiting or self.recorder.spool.size or self.closed)

    async def _write(self) -> None:
        async with self.writing:
            try:
                self.recorder.settle()
                await self._write_closed()
                if self.recorder.spool.size:  # only now, so that an outage fills one file and not one a second
                    spool, self.recorder.spool = self.recorder.spool, Spool()
                    self._queue(spool)
                    await self._write_closed()
            finally:
                self._count("log_dropped_rows_total", self.recorder.dropped)
                self.recorder.dropped.clear()

    async def _write_closed(self) -> None:
        for _ in range(len(self.closed)):
            spool = self.closed[0]
            assert spool.file is not None
            try:
                lost, shadowed = await self.service.delegate(
                    tasks.log.write, self.id, self.offset, spool.file, spool.size, is_large=True, pool=self.writer
                )
            except Exception as error:
                self.crashes += isinstance(error, ChildDied)
                if isinstance(error, Unavailable) and self.crashes < WRITER_TRIES:
                    raise
                log("Rows could not be logged", level=logging.ERROR, error=error, rows=spool.rows.total())
                lost, shadowed = spool.rows, Counter()
            self.closed.popleft().close()
            self.offset += spool.size
            self.recorder.room, self.crashes = self.recorder.room + spool.size, 0
            self.recorder.dropped.update(lost)
            self._count("logged_rows_total", Counter({s: n for s, n in (spool.rows - lost).items() if s.is_logged}))
            for (source, verdict), rows in shadowed.items():
                self.service.meter.count("shadow_rows_total", (source.model, str(source.shadow), verdict), rows)

    def _queue(self, spool: Spool) -> None:
        self.closed.append(spool)
        self.recorder.room -= spool.size

    def _count(self, name: str, rows: Counter[Source]) -> None:
        for source, count in rows.items():
            self.service.meter.count(name, (source.model,), count)

    async def _expire(self) -> None:
        while self.service.catalog.logs and (models := await self.service.read(stored.with_expired)):
            for model in models:
                await self.service.erase(stored.expire, model)

    async def _measure(self) -> None:
        for model in self.service.catalog.logs:  # a counter that starts at 0 lets an alert see its first rise
            self.service.meter.count("log_dropped_rows_total", (model,), 0)
        for model in await self.service.read(stored.due_for_measuring) if self.service.catalog.logs else ():
            if (changes := await self.service.write(stored.claim_measuring, model, MEASURING)) is not None:
                await self.service.delegate(tasks.log.measure, model, changes, is_large=True)


async def _repeat(work: Callable[[], Awaitable[None]], seconds: float, failure: str) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            with suppress(Unavailable):  # the next round tries again
                await work()
        except Exception as error:
            log(failure, level=logging.ERROR, error=error)
