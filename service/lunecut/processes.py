"""Child processes for work that would stall an event loop, and that must be stoppable at once."""

import asyncio
import gc
import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from io import IOBase
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, TypeVar, TypeVarTuple, cast

from lunecut.errors import Unavailable

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

SPAWN = multiprocessing.get_context("spawn")
IDLE_SECONDS = 60
# An allocator rarely hands everything back, so a child that grew this large is replaced.
RETIRE_BYTES = 2**30


class ChildDied(Unavailable):
    """The process ended before it answered."""


class Child:
    def __init__(self, prepare: str | None) -> None:
        self.connection, theirs = SPAWN.Pipe()
        self.process = SPAWN.Process(target=_answer_calls, args=(theirs, prepare), daemon=True)
        self.process.start()
        theirs.close()
        self.spent = False
        self.expiry: asyncio.TimerHandle | None = None

    def call(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """An open file among the arguments is handed over as it is, so that a large body is never copied."""
        files = {place: value for place, value in enumerate(arguments) if isinstance(value, IOBase)}
        for file in files.values():
            file.seek(0)
        try:
            plain = [None if place in files else value for place, value in enumerate(arguments)]
            self.connection.send((function, plain, list(files)))
            for file in files.values():
                send_handle(self.connection, file.fileno(), self.process.pid)
            result, error, self.spent = self.connection.recv()
        except (EOFError, OSError):
            self.spent = True
            self.process.join(1)
            killed = self.process.exitcode == -signal.SIGKILL
            cause = "was killed, most likely for lack of memory" if killed else "crashed"
            raise ChildDied(f"The process doing the work {cause}.") from None
        if error is not None:
            raise error
        return cast(Result, result)


class ProcessPool:
    """Up to `size` children, started on demand. Cancelling a call kills its child.

    `prepare` names a function, as `module:name`, that each child runs first. With it, one child always stands ready.
    """

    def __init__(self, size: int, prepare: str | None = None) -> None:
        self.prepare = prepare
        self.slots = asyncio.Semaphore(size)
        self.idle = [Child(prepare)] if prepare else []
        self.busy: set[Child] = set()
        self.closed = False

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        async with self.slots:
            child = self._take()
            try:
                return await asyncio.to_thread(child.call, function, arguments)
            except asyncio.CancelledError:
                child.spent = True
                raise
            finally:
                self._give_back(child)

    def close(self) -> None:
        self.closed = True
        for child in [*self.idle, *self.busy]:
            child.process.kill()

    def _take(self) -> Child:
        self.idle = [child for child in self.idle if child.process.is_alive()]
        child = self.idle.pop() if self.idle else Child(self.prepare)
        if child.expiry:
            child.expiry.cancel()
        self.busy.add(child)
        return child

    def _give_back(self, child: Child) -> None:
        self.busy.remove(child)
        if child.spent:
            child.process.kill()
        else:
            self.idle.append(child)
            child.expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire, child)
        if self.prepare and not (self.idle or self.busy or self.closed):
            self.idle.append(Child(self.prepare))

    def _expire(self, child: Child) -> None:
        if child in self.idle and (len(self.idle) > 1 or not self.prepare):
            self.idle.remove(child)
            child.process.kill()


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


def _answer_calls(connection: Connection, prepare: str | None) -> None:
    exit_with_parent()
    collect_less_often()
    os.setpgid(0, 0)  # a signal to the whole group must not cut short a call that the parent is draining
    os.nice(5)  # predictions come first
    if prepare:
        pkgutil.resolve_name(prepare)()
    with suppress(EOFError, BrokenPipeError):
        while True:
            connection.send((*_attempt(connection), _peak_bytes() > RETIRE_BYTES))


def _attempt(connection: Connection) -> tuple[Any, Exception | None]:
    function, arguments, file_places = connection.recv()
    try:
        with ExitStack() as files:
            for place in file_places:
                arguments[place] = files.enter_context(os.fdopen(recv_handle(connection), "r+b"))
            return function(*arguments), None
    except Exception as error:
        error.add_note(traceback.format_exc())  # a traceback does not cross processes
        return None, error


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
