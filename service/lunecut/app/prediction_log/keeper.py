"""Keeps the prediction log in the background: hands spools to a writer, expires old rows, and has them measured."""

import asyncio
import logging
import os
import sys
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from lunecut.app.host import Host, on_no_behalf
from lunecut.app.prediction_log import status
from lunecut.app.prediction_log.spool import (
    Recorded,
    Recorder,
    Recording,
    Source,
    Spool,
    Spooled,
    Stream,
    other_columns,
)
from lunecut.core.logs import log, repeat
from lunecut.core.processes import ChildDied, ProcessPool, Unloaded
from lunecut.errors import NotFound, Unavailable
from lunecut.serving.answers import Listener
from lunecut.serving.loaded import LoadedVersion
from lunecut.store import log as stored

if TYPE_CHECKING:
    from lunecut.app.prediction_log import calls
else:
    calls = Unloaded("lunecut.app.prediction_log.calls")

WRITE_SECONDS = 1
UPKEEP_SECONDS = 3
NOTES_SECONDS = 3600
REMEMBERED = timedelta(days=7)  # erasures and spools: far longer than a process holds rows that it could not write
PATIENCE_SECONDS = 50  # of a reader, for rows that wait: a little less than a load balancer's
NOTICE_SECONDS = 0.05  # in which another process has said that it holds rows
SILENCE = timedelta(seconds=5)  # after which a process that held rows is taken for dead
CLOSING_SECONDS = 20  # after SIGTERM, for a database that is down
MEASURING = timedelta(minutes=10)  # after which another process may take over
WRITER_TRIES = 3
COPIED_BYTES = 2**20  # a helper's spool up to this size joins the open one, so that few files stay open
SMALL_ROWS = 100_000  # in a log whose reading is over too soon to hold up other work


class PredictionLog:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.recorder = Recorder(host.settings.log_buffer_bytes, Spool())
        self.known_streams = WeakKeyDictionary[LoadedVersion, dict[tuple[int | None, bool], Stream]]()
        self.closed: deque[Spool] = deque()
        # Its own children, so that the log waits for no upload, and no batch for a long log.
        self.writer, self.readers = ProcessPool(1), ProcessPool(1)
        self.id, self.offset = os.urandom(12).hex(), 0  # by which the database knows what it has stored
        self.writing, self.settling, self.last_time = asyncio.Lock(), defaultdict[str, asyncio.Lock](asyncio.Lock), 0
        self.waiting_since: int | None = None
        """No row that is yet to be stored was answered earlier."""
        self.has_news = asyncio.Event()

    def streams(
        self, versions: list[LoadedVersion], shadow: LoadedVersion | None, is_logged: bool
    ) -> dict[int, Stream]:
        """Where the rows that these versions answer go, by their numbers."""
        found, key = {}, (shadow.version if shadow else None, is_logged)
        for version in versions:
            own = self.known_streams.get(version) or self.known_streams.setdefault(version, {})
            if (stream := own.get(key)) is None:
                shadowing = shadow.stored if shadow else None
                source = Source(version.model, version.version, *key)
                stream = own[key] = Stream(version, source, other_columns(version.stored, shadowing), shadowing)
            found[version.version] = stream
        return found

    def stamp(self) -> int:
        """The time, and never the same twice, since it also tells requests apart."""
        now = time.time_ns()
        self.last_time = now = now if now > self.last_time else self.last_time + 1
        return now

    def listener(self, streams: dict[int, Stream], request_id: bytes) -> Listener:
        if self.waiting_since is None:
            self._note_waiting(time.time_ns())
        return partial(self.recorder.record, streams, self.stamp(), request_id)

    def recording(self, streams: dict[int, Stream], request_id: bytes) -> Recording:
        sources = [(stream.source, stream.others) for stream in streams.values()]
        return Recording(sources, self.stamp(), request_id, sys.maxsize if self.has_room() else 0)

    def has_room(self) -> bool:
        return self.recorder.spool.size < self.recorder.room

    def adopt(self, spool: Spool, recorded: Recorded, streams: dict[int, Stream]) -> None:
        """Takes over a helper's file. The request that fills the room is kept whole, however large it is."""
        spool.size, spool.rows, dropped = recorded
        for stream in streams.values():
            spool.versions |= stream.versions
        self._note_waiting(self.waiting_since or time.time_ns())
        self.recorder.dropped.update(dropped)
        if self.has_room() and spool.size > COPIED_BYTES:
            self._queue(spool)
            return
        try:
            if spool.file and spool.size and self.has_room():
                spool.file.seek(0)
                self.recorder.spool.append([spool.file.read(spool.size)], spool.rows, spool.versions)
                spool.rows.clear()
        except OSError:
            pass  # the temporary folder is full
        self.recorder.dropped.update(spool.rows)
        spool.close()

    async def run(self) -> None:
        forget = partial(self.host.write, stored.forget_old_notes, REMEMBERED)
        await asyncio.gather(
            repeat(self._announce, 0, "Announcing the rows that wait failed"),
            repeat(self._write, WRITE_SECONDS, "Writing the prediction log failed"),
            repeat(self._expire, UPKEEP_SECONDS, "Expiring the prediction log failed"),
            repeat(self._measure, UPKEEP_SECONDS, "Measuring performance failed"),
            repeat(forget, NOTES_SECONDS, "Tidying the prediction log failed"),
        )

    async def ready(self, model: str) -> ProcessPool | None:
        """Call before a log is read: it then has every row that any process has answered, and every outcome.

        Returns where to read it, if it is too long for the helpers.
        """
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._catch_up()
        except TimeoutError:
            raise Unavailable("Predictions are still waiting to be logged. Try again shortly.") from None
        return await on_no_behalf(self._settle(model))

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
        elif self.offset:
            with suppress(Unavailable):
                await self.host.write(stored.note_waiting, self.id, None)
        self.writer.close()
        self.readers.close()

    def _is_behind(self) -> bool:
        return bool(self.recorder.waiting or self.recorder.spool.size or self.closed)

    async def _catch_up(self) -> None:
        asked_at, notice = time.time_ns(), time.monotonic() + NOTICE_SECONDS
        if self._is_behind():
            await on_no_behalf(self._write())
        await asyncio.sleep(notice - time.monotonic())
        while await self.host.read(stored.others_have_rows, self.id, asked_at, SILENCE):
            await asyncio.sleep(NOTICE_SECONDS)

    async def _settle(self, model: str) -> ProcessPool | None:
        size = await self.host.read(stored.get_log, model)
        pool = self.readers if size.predictions + size.outcomes > SMALL_ROWS else None
        async with self.settling[model]:
            if not await self.host.read(status.is_settled, model):
                await self.host.delegate(calls.settle, model, pool=pool)
        return pool

    def _note_waiting(self, since: int | None) -> None:
        if since != self.waiting_since:
            self.waiting_since = since
            self.has_news.set()

    async def _announce(self) -> None:
        """So that the readers of other processes wait for this one's rows."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.has_news.wait(), WRITE_SECONDS if self.waiting_since else None)
        self.has_news.clear()
        if self.host.catalog.logs:
            await self.host.write(stored.note_waiting, self.id, self.waiting_since)

    async def _write(self) -> None:
        async with self.writing:
            try:
                await self._write_closed()
                # Only now, so that an outage fills one file and not one a second.
                self.recorder.settle()
                began = time.time_ns()
                if self.recorder.spool.size:
                    spool, self.recorder.spool = self.recorder.spool, Spool()
                    self._queue(spool)
                await self._write_closed()
                self._note_waiting(began if self._is_behind() else None)
            finally:
                self._count("log_dropped_rows_total", self.recorder.dropped)
                self.recorder.dropped.clear()

    async def _write_closed(self) -> None:
        for _ in range(len(self.closed)):
            spool = self.closed[0]
            # A fault in one model's rows costs the others none.
            if spool.is_parted or not await self._store(spool, None):
                spool.is_parted = True
                for model in sorted({source.model for source in spool.rows}):
                    await self._store(spool, model)
            self.closed.popleft().close()
            self.offset += spool.size
            self.recorder.room += spool.size

    async def _store(self, spool: Spool, only: str | None) -> bool:
        """The spool's rows, or one model's, which are dropped if they fail. In an outage they stay."""
        assert spool.file is not None
        rows = Counter({source: count for source, count in spool.rows.items() if only in (None, source.model)})
        spooled = Spooled(self.id, self.offset, spool.size, list(rows), only, spool.versions if only else None)
        for tries_left in reversed(range(WRITER_TRIES if only else 1)):
            try:
                shadowed = await self.host.delegate(
                    calls.write, spooled, spool.file, is_large=True, is_streamed=True, pool=self.writer
                )
            except Exception as error:
                if isinstance(error, Unavailable) and not isinstance(error, ChildDied):
                    raise
                if only and not (tries_left and isinstance(error, ChildDied)):
                    log("Rows could not be logged", level=logging.ERROR, error=error, model=only, rows=rows.total())
                    self.recorder.dropped.update(rows)
                    spool.rows -= rows
                    break
            else:
                spool.rows -= rows
                self._count("logged_rows_total", Counter({each: n for each, n in rows.items() if each.is_logged}))
                for (source, verdict), count in shadowed.items():
                    self.host.meter.count("shadow_rows_total", (source.model, str(source.shadow), verdict), count)
                return True
        return False

    def _queue(self, spool: Spool) -> None:
        self.closed.append(spool)
        self.recorder.room -= spool.size

    def _count(self, name: str, rows: Counter[Source]) -> None:
        for source, count in rows.items():
            self.host.meter.count(name, (source.model,), count)

    async def _expire(self) -> None:
        while self.host.catalog.logs and (models := await self.host.read(status.with_expired)):
            for model in models:
                await self.host.erase(status.expire, model)

    async def _measure(self) -> None:
        for model in self.host.catalog.logs:  # a counter that starts at 0 lets an alert see its first rise
            self.host.meter.count("log_dropped_rows_total", (model,), 0)
        for model in await self.host.read(stored.due_for_measuring) if self.host.catalog.logs else ():
            if (changes := await self.host.write(stored.claim_measuring, model, MEASURING)) is not None:
                with suppress(NotFound):
                    await self.host.delegate(calls.measure, model, changes, pool=await self._settle(model))
