"""How a process that serves keeps its event loop free: the database is used in threads, and the rest in children."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from functools import cache
from io import IOBase
from tempfile import TemporaryFile
from typing import IO, Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple

from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from threadpoolctl import threadpool_limits

from lunecut.core.processes import ProcessPool
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.serving.catalog import Catalog
from lunecut.serving.monitoring.meter import Meter
from lunecut.store.actor import Actor, acting_as, current_actor
from lunecut.store.database import CONNECTIONS, Database, database_url
from lunecut.store.faults import LOCKED

Arguments = ParamSpec("Arguments")
Positional = TypeVarTuple("Positional")
Result = TypeVar("Result")
TURN_SECONDS = 20  # the longest wait for a connection
SMALL_BYTES = 2**18  # of a body whose work may pass others'
MEMORY_FACTOR = 4  # reading a CSV takes 3.8 times its size


class Host:
    def __init__(self, settings: Settings, helpers: ProcessPool) -> None:
        _use_one_blas_thread()
        self.settings, self.helpers = settings, helpers
        self.database = Database(database_url(settings))
        self.readers, self.writers = asyncio.Semaphore(CONNECTIONS), asyncio.Semaphore(CONNECTIONS)
        self.catalog = Catalog(self.database, settings.cached_versions)
        self.outages = self.catalog.outages
        self.meter = Meter(self.catalog)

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
        is_streamed: bool = False,
        pool: ProcessPool | None = None,
    ) -> Result:
        """Call a task in a helper, or in a child of `pool`, with the settings and these arguments.

        The call may pass large ones, unless it `is_large` or carries a large body. It waits until the container has
        memory for that body, unless it `is_streamed`.
        """
        size, runner = carried_bytes(arguments), pool or self.helpers
        is_small = not is_large and size <= SMALL_BYTES
        expected = MEMORY_FACTOR * size if size > SMALL_BYTES and not is_streamed else 0

        def start() -> Awaitable[Result]:
            call = current_actor(), task, self.settings, *arguments
            return runner.run(_run_task, *call, is_small=is_small, expected_bytes=expected)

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


async def on_no_behalf(work: Coroutine[Any, Any, Result]) -> Result:
    """For no key, whoever asked, and to its end even if they leave."""
    task = asyncio.create_task(work, context=Context())
    task.add_done_callback(lambda done: done.cancelled() or done.exception())  # the next round tries again
    return await asyncio.shield(task)


def carried_bytes(arguments: tuple[object, ...]) -> int:
    sizes = (
        each.seek(0, 2) if isinstance(each, IOBase) else len(each)
        for each in arguments
        if isinstance(each, IOBase | bytes)
    )
    return sum(sizes)


@cache
def _use_one_blas_thread() -> None:
    """On a busy machine BLAS's threads wait on each other, and a request takes ten times as long."""
    threadpool_limits(1)


def _run_task(actor: Actor, task: Callable[[*Positional], Result], *arguments: *Positional) -> Result:
    """In the helper."""
    _use_one_blas_thread()
    with acting_as(actor):
        return task(*arguments)
