"""What every route may use: the database, the queue, loaded versions and child processes."""

import asyncio
import pkgutil
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from tempfile import TemporaryFile
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from threadpoolctl import threadpool_limits

from lunecut.jobs.queue import JobQueue
from lunecut.processes import ProcessPool
from lunecut.serving.catalog import Catalog
from lunecut.serving.meter import Meter
from lunecut.settings import Settings
from lunecut.store.database import Database, database_url

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
TASKS = "lunecut.api.tasks"


class Service:
    def __init__(self, settings: Settings, warm_helper: bool) -> None:
        _use_one_blas_thread()
        self.settings = settings
        self.database = Database(database_url(settings))
        self.queue = JobQueue(self.database, settings.max_queued_jobs)
        self.catalog = Catalog(self.database, settings.cached_versions)
        self.outages = self.catalog.outages
        self.meter = Meter(self.catalog)
        self.helpers = ProcessPool(settings.helper_processes, f"{TASKS}.warmup:warm_up" if warm_helper else None)
        self.is_draining = False

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        await self.catalog.refresh()
        self._notice_shutdown()
        tasks = [asyncio.create_task(self.catalog.follow()), asyncio.create_task(self.meter.share())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self.helpers.close()
            self.database.engine.dispose()

    async def read(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        return await self.blocking(self.database.read, work, *arguments, **keywords)

    async def write(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        return await self.blocking(self.database.write, work, *arguments, **keywords)

    async def blocking(self, work: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
        """Run database work in a thread, or refuse at once during an outage."""
        return await self.outages.guard(lambda: run_in_threadpool(work, *arguments, **keywords))

    async def delegate(self, task: str, *arguments: Any, needs_database: bool = True) -> Any:
        """Call `module:function` of the tasks package in a child process, with the settings and these arguments."""
        start = partial(self.helpers.run, _call_task, task, self.settings, *arguments)
        return await (self.outages.guard(start) if needs_database else start())

    async def delegate_writing(self, task: str, *arguments: Any, needs_database: bool = True) -> tuple[Any, IO[bytes]]:
        """The same, with a file as the last argument, which is returned for the caller to send and close."""
        output = TemporaryFile()  # noqa: SIM115
        try:
            return await self.delegate(task, *arguments, output, needs_database=needs_database), output
        except BaseException:
            output.close()
            raise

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


@cache
def _use_one_blas_thread() -> None:
    """On a busy machine BLAS's threads wait on each other, and a request takes ten times as long."""
    threadpool_limits(1)


def _call_task(task: str, *arguments: Any) -> Any:
    _use_one_blas_thread()
    return pkgutil.resolve_name(f"{TASKS}.{task}")(*arguments)
