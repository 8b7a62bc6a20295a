"""Child processes for work that would stall an event loop, and that must be stoppable at once."""

import asyncio
import gc
import multiprocessing
import os
import pkgutil
import signal
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from io import IOBase
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, TypeVar, TypeVarTuple, cast

import psutil  # type: ignore[import-untyped, unused-ignore]

from lunecut.core.limits import memory_limit
from lunecut.errors import LunecutError, TooLarge, Unavailable

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Preparation = Callable[[], object]

SPAWN = multiprocessing.get_context("spawn")
IDLE_SECONDS = 60
# An allocator rarely hands everything back, so a child that is this large after a call is replaced.
RETIRE_BYTES = 2**30
RESTART_SECONDS = 1  # about what it costs to replace a child
# Kubernetes kills a whole container that reaches its memory limit. This part of the limit is kept free, which at 4 GiB
# is more than four children take between two looks.
SPARE_MEMORY, LOOK_SECONDS = 1 / 16, 0.02

_stopping_one = threading.Lock()


class ChildDied(Unavailable):
    """The process ended before it answered."""


class Unloaded:
    """Stands for a module that only children should load. An attribute of it is imported when it is called.

    Import the real module under `TYPE_CHECKING`, and give this the same name otherwise. Calls are then checked.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> "Unloaded":
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return Unloaded(f"{self._name}.{attribute}")

    def __call__(self, *arguments: object) -> object:
        return pkgutil.resolve_name(self._name)(*arguments)


class Child:
    def __init__(self, prepare: Preparation | None) -> None:
        self.connection, theirs = SPAWN.Pipe()
        self.process = SPAWN.Process(target=_answer_calls, args=(theirs, prepare), daemon=True)
        self.process.start()
        theirs.close()
        self.spent = False
        self.expected_bytes = 0  # of the call in hand
        self.expiry: asyncio.TimerHandle | None = None

    def call(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """An open file among the arguments is handed over as it is, so that a large body is never copied."""
        files = {place: value for place, value in enumerate(arguments) if isinstance(value, IOBase)}
        for file in files.values():
            file.seek(0)
        self.spent = True  # unless it answers
        try:
            plain = [None if place in files else value for place, value in enumerate(arguments)]
            self.connection.send((function, plain, list(files)))
            for file in files.values():
                send_handle(self.connection, file.fileno(), self.process.pid)
            self._watch_memory()
            result, error, self.spent = self.connection.recv()
        except (EOFError, OSError, psutil.Error):
            self.process.join(1)
            killed = self.process.exitcode == -signal.SIGKILL
            cause = "was killed, most likely for lack of memory" if killed else "crashed"
            raise ChildDied(f"The process doing the work {cause}.") from None
        if error is not None:
            raise error
        return cast(Result, result)

    def _watch_memory(self) -> None:
        """Until the answer comes. Kills the child if the container is nearly full, and this call took a large part."""
        memory_info = psutil.Process(self.process.pid).memory_info
        before = memory_info().rss
        while not self.connection.poll(LOOK_SECONDS):
            with _stopping_one:  # which may be enough for the others
                if not (limit := memory_limit()):
                    return
                if limit.free < min(SPARE_MEMORY * limit.total, memory_info().rss - before):
                    self.process.kill()
                    self.process.join()


class ProcessPool:
    """Children, started on demand: `size` of them for any call, and one more that only small calls may use.

    `prepare` gets a child ready ahead of its first call.
    Cancelling a call takes it out of the line, or kills its child.
    """

    def __init__(self, size: int, prepare: Preparation | None = None, *, stands_ready: bool = False) -> None:
        self.size, self.prepare, self.stands_ready = size, prepare, stands_ready
        self.slots, self.large_slots = asyncio.Semaphore(size + 1), asyncio.Semaphore(size)
        self.admitting = asyncio.Lock()
        self.callers = ThreadPoolExecutor(size + 1, "child")
        self.idle = [Child(prepare)] if stands_ready else []
        self.busy: set[Child] = set()
        self.closed = False

    async def run(
        self,
        function: Callable[[*Arguments], Result],
        *arguments: *Arguments,
        is_small: bool = False,
        expected_bytes: int = 0,
    ) -> Result:
        if not is_small and self.large_slots.locked() and not self.idle and len(self.busy) <= self.size:
            self._keep(Child(self.prepare))  # a line has formed, so a small call would have to start its own child
        async with nullcontext() if is_small else self.large_slots, self.slots:
            if expected_bytes:
                await self._wait_for_memory(expected_bytes)
            child = self._take()
            child.expected_bytes = expected_bytes
            call = asyncio.wrap_future(self.callers.submit(child.call, function, arguments))
            try:
                return await asyncio.shield(call)
            except asyncio.CancelledError:
                if is_small:
                    await asyncio.wait([call], timeout=RESTART_SECONDS)
                raise
            finally:
                self._give_back(child, is_sound=not call.cancel() and not child.spent)

    def close(self) -> None:
        self.closed = True
        for child in [*self.idle, *self.busy]:
            child.process.kill()

    async def _wait_for_memory(self, needed: int) -> None:
        async with self.admitting:  # in the order of arrival
            while limit := memory_limit():
                promised = sum(child.expected_bytes for child in self.busy)
                free = max(limit.free - SPARE_MEMORY * limit.total, 0)
                if needed + promised <= free:
                    return
                if self.idle:  # they hold on to what earlier calls took
                    (child := self.idle.pop(0)).process.kill()
                    await asyncio.to_thread(child.process.join)
                elif self.busy and needed < limit.total:
                    await asyncio.sleep(LOOK_SECONDS)
                else:
                    raise TooLarge(
                        f"This needs about {needed / 2**20:,.0f} MiB of memory, and the container has "
                        f"{free / 2**20:,.0f} MiB free. Send less, or raise the container's limit."
                    )

    def _take(self) -> Child:
        self.idle = [child for child in self.idle if child.process.is_alive()]
        child = self.idle.pop() if self.idle else Child(self.prepare if self.stands_ready else None)
        if child.expiry:
            child.expiry.cancel()
        self.busy.add(child)
        return child

    def _give_back(self, child: Child, is_sound: bool) -> None:
        self.busy.remove(child)
        if is_sound:
            self._keep(child)
        else:
            child.process.kill()
        if self.stands_ready and not (self.idle or self.busy or self.closed):
            self.idle.append(Child(self.prepare))

    def _keep(self, child: Child) -> None:
        self.idle.append(child)
        child.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire, child)

    def _expire(self, child: Child) -> None:
        if child in self.idle and (len(self.idle) > 1 or not self.stands_ready):
            self.idle.remove(child)
            child.process.kill()


async def unless(interruption: Awaitable[Exception], work: Awaitable[Result]) -> Result:
    """The work's result. If the interruption comes first, the work is cancelled and its error is raised."""
    working, interrupted = asyncio.ensure_future(work), asyncio.ensure_future(interruption)
    try:
        await asyncio.wait([working, interrupted], return_when=asyncio.FIRST_COMPLETED)
    finally:
        interrupted.cancel()
        gave_up = working.cancel()
    if gave_up:
        raise interrupted.result()
    return working.result()


def collect_less_often() -> None:
    """Imports and parsed bodies make many objects and few cycles, so collecting at the usual pace is waste."""
    gc.set_threshold(50_000)


def exit_with_parent() -> None:
    """Call in a child, so that it is no orphan after `kill -9` of its parent."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _answer_calls(connection: Connection, prepare: Preparation | None) -> None:
    exit_with_parent()
    collect_less_often()
    os.setpgid(0, 0)  # a signal to the whole group must not cut short a call that the parent is draining
    os.nice(5)  # predictions come first
    if prepare:
        prepare()
    with suppress(EOFError, BrokenPipeError):
        while True:
            connection.send((*_attempt(connection), psutil.Process().memory_info().rss > RETIRE_BYTES))


def _attempt(connection: Connection) -> tuple[Any, Exception | None]:
    function, arguments, file_places = connection.recv()
    try:
        with ExitStack() as files:
            for place in file_places:
                arguments[place] = files.enter_context(os.fdopen(recv_handle(connection), "r+b"))
            return function(*arguments), None
    except Exception as error:
        plain = _plain(error)
        plain.add_note(traceback.format_exc())  # a traceback does not cross processes
        return None, plain


def _plain(error: Exception) -> Exception:
    """To raise a library's own error, the parent would have to load that library, and may fail to rebuild it."""
    if isinstance(error, LunecutError) or type(error).__module__ == "builtins":
        return error
    return (MemoryError if isinstance(error, MemoryError) else RuntimeError)(f"{type(error).__name__}: {error}")
