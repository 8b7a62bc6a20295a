"""What every route may use: the database, loaded versions and child processes."""

import asyncio
import logging
import signal
import threading
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple

from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from lunecut.app.prediction_log.keeper import PredictionLog
from lunecut.core.logs import log
from lunecut.core.processes import ProcessPool
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.server import tasks
from lunecut.server.access import Access
from lunecut.server.helpers import MEMORY_FACTOR, SMALL_BYTES, carried_bytes, run_task, use_one_blas_thread
from lunecut.serving.catalog import POLL_SECONDS, Catalog
from lunecut.serving.formats.blocks import Limits
from lunecut.serving.monitoring.meter import Meter
from lunecut.store.actor import current_actor
from lunecut.store.database import CONNECTIONS, Database, database_url
from lunecut.store.faults import LOCKED
from lunecut.store.keys import keys_by_digest
from lunecut.store.refusals import add_refusals

Arguments = ParamSpec("Arguments")
Positional = TypeVarTuple("Positional")
Result = TypeVar("Result")
TURN_SECONDS = 20  # the longest wait for a connection


class Service:
    def __init__(self, settings: Settings, warm_helper: bool) -> None:
        use_one_blas_thread()
        with suppress(OSError):
            gettempdir()  # settled now, since a folder that is full by the first upload would be passed over
        self.settings = settings
        self.database = Database(database_url(settings))
        self.readers, self.writers = asyncio.Semaphore(CONNECTIONS), asyncio.Semaphore(CONNECTIONS)
        self.catalog = Catalog(self.database, settings.cached_versions)
        self.outages = self.catalog.outages
        self.meter = Meter(self.catalog)
        self.helpers = ProcessPool(settings.helper_processes, tasks.warmup.warm_up, stands_ready=warm_helper)
        self.access = Access(settings)
        self.reading_keys = asyncio.Lock()
        self.limits = Limits.of(settings)
        self.prediction_log = PredictionLog(self)
        self.is_draining = False

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        await self.catalog.refresh()
        await self.refresh_keys()
        self._notice_shutdown()
        loops = self.catalog.follow, self.meter.share, self._follow_keys, self._keep_refusals, self.prediction_log.run
        running = [asyncio.create_task(loop()) for loop in loops]
        try:
            yield
        finally:
            await self.prediction_log.close()
            for task in running:
                task.cancel()
            await asyncio.wait(running)
            self.helpers.close()
            self.database.close()

    async def read(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        return await self._in_turn(self.readers, self.database.read, work, *arguments, **keywords)

    async def write(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        return await self._in_turn(self.writers, self.database.write, work, *arguments, **keywords)

    async def erase(self, work: Callable[[Session, *Positional], None], *keys: *Positional) -> None:
        await self._in_turn(self.writers, self.database.erase, work, *keys)

    async def delegate(
        self,
        task: Callable[[Settings, *Positional], Result],
        *arguments: *Positional,
        needs_database: bool = True,
        is_large: bool = False,
        pool: ProcessPool | None = None,
    ) -> Result:
        """Call one of `tasks` in a helper, or in a child of `pool`, with the settings and these arguments.

        The call may pass large ones, unless it `is_large` or carries a large body.
        """
        size, runner = carried_bytes(arguments), pool or self.helpers
        is_small = not is_large and size <= SMALL_BYTES
        expected = MEMORY_FACTOR * size if size > SMALL_BYTES and pool is not self.prediction_log.writer else 0

        def start() -> Awaitable[Result]:
            call = current_actor(), task, self.settings, *arguments
            return runner.run(run_task, *call, is_small=is_small, expected_bytes=expected)

        return await (self.outages.guard(start) if needs_database else start())

    async def delegate_writing(
        self,
        task: Callable[[Settings, *Positional, IO[bytes]], Result],
        *arguments: *Positional,
        needs_database: bool = True,
        is_large: bool = False,
        pool: ProcessPool | None = None,
    ) -> tuple[Result, IO[bytes]]:
        """The same, with a file as the last argument, which is returned for the caller to send and close."""
        output: IO[bytes] = TemporaryFile()  # noqa: SIM115
        try:
            result = await self.delegate(
                task, *(*arguments, output), needs_database=needs_database, is_large=is_large, pool=pool
            )
        except BaseException:
            output.close()
            raise
        return result, output

    async def refresh_keys(self) -> None:
        async with self.reading_keys:  # so that an older reading never replaces a newer one
            self.access.admit(await self.read(keys_by_digest))

    async def store_refusals(self) -> None:
        """On behalf of no key, whoever asked."""
        counts, self.meter.unstored = self.meter.unstored, Counter()
        try:
            if counts:
                await asyncio.create_task(self.write(add_refusals, counts), context=Context())
        except Unavailable:
            self.meter.unstored += counts

    async def _keep_refusals(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.store_refusals()
            except Exception as error:
                log("Storing the count of refusals failed", level=logging.ERROR, error=error)

    async def _follow_keys(self) -> None:
        """A change to keys raises the revision that the catalog polls."""
        followed = None
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                if (revision := self.catalog.revision) != followed:
                    await self.refresh_keys()
                    followed = revision
            except Unavailable:
                pass  # the keys that are known go on working, as loaded versions do
            except Exception as error:
                log("Following the keys failed", level=logging.ERROR, error=error)

    async def _in_turn(
        self, turns: asyncio.Semaphore, work: Callable[..., Result], /, *arguments: Any, **keywords: Any
    ) -> Result:
        """Run database work in a thread once a connection is free, or refuse at once during an outage."""

        async def run() -> Result:
            try:
                async with asyncio.timeout(TURN_SECONDS):
                    await turns.acquire()
            except TimeoutError:
                raise Unavailable(LOCKED) from None
            try:
                return await run_in_threadpool(work, *arguments, **keywords)
            finally:
                turns.release()

        return await self.outages.guard(run)

    def _notice_shutdown(self) -> None:
        """Requests that are only waiting on a job answer at once, so that they do not hold up the drain."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._draining_then(signal.getsignal(number)))

    def _draining_then(self, handler: Any) -> Callable[[int, Any], None]:
        def handle(number: int, frame: Any) -> None:
            self.is_draining = True
            handler(number, frame)

        return handle
