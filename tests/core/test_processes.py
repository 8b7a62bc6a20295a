"""The pool of child processes. Children run functions of the standard library, so that they start quickly."""

import asyncio
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial
from operator import methodcaller
from tempfile import TemporaryFile

import psutil
import pytest

from lunecut.core import processes
from lunecut.core.limits import MemoryLimit
from lunecut.core.processes import ChildDied, ProcessPool, Unloaded, unless
from lunecut.errors import InvalidInput, TooLarge
from tests.server.production.processes import has_exited
from tests.service import eventually


def with_pool(scenario, *arguments, **keywords):
    async def run():
        with closing(ProcessPool(*arguments, **keywords)) as pool:
            return await scenario(pool)

    return asyncio.run(run())


def has_ended(pid):
    return pid not in [child.pid for child in multiprocessing.active_children()]


async def started(call):
    task = asyncio.create_task(call)
    await asyncio.sleep(0)
    return task


def test_one_child_answers_call_after_call_and_outlives_their_errors():
    async def scenario(pool):
        pid = await pool.run(os.getpid)
        assert pid != os.getpid() and await pool.run(divmod, 7, 2) == (3, 1)
        with pytest.raises(ZeroDivisionError) as raised:
            await pool.run(divmod, 1, 0)
        assert "Traceback" in raised.value.__notes__[0]
        with pytest.raises(InvalidInput) as raised:
            await pool.run(exec, "raise error", {"error": InvalidInput("Cause.", "Remedy.", label=["a"])})
        assert (str(raised.value), raised.value.cause, raised.value.options) == (
            "Cause. Remedy.",
            "Cause.",
            {"label": ["a"]},
        )
        with pytest.raises(RuntimeError, match="JSONDecodeError: Expecting value"):
            await pool.run(json.loads, "")
        with TemporaryFile() as file:
            file.write(b"handed over")
            assert await pool.run(methodcaller("read"), file) == b"handed over"
        assert await pool.run(os.getpid) == pid

    with_pool(scenario, 1)


def test_only_the_child_loads_an_unloaded_module_and_it_is_prepared_first():
    async def scenario(pool):
        assert await pool.run(eval, "'tabnanny' in __import__('sys').modules")
        assert await pool.run(Unloaded("os").path.basename, "/a/b") == "b"
        with pytest.raises(AttributeError, match="renamed"):
            await pool.run(Unloaded("tabnanny").renamed)

    with_pool(scenario, 1, Unloaded("tabnanny").errprint, stands_ready=True)
    assert "tabnanny" not in sys.modules


def test_a_child_that_dies_fails_its_own_call_and_is_replaced():
    async def scenario(pool):
        with pytest.raises(ChildDied, match="crashed"):
            await pool.run(os._exit, 3)
        with pytest.raises(ChildDied, match="killed"):
            await pool.run(signal.raise_signal, signal.SIGKILL)
        idle = await pool.run(os.getpid)
        os.kill(idle, signal.SIGKILL)
        eventually(lambda: has_ended(idle))
        assert await pool.run(os.getpid) != idle

    with_pool(scenario, 1)


def test_a_small_call_passes_and_cancelling_kills_a_child_or_leaves_the_line(tmp_path):
    async def scenario(pool):
        pid = await pool.run(os.getpid)
        running, waiting = await started(pool.run(time.sleep, 600)), await started(pool.run(os.mkdir, tmp_path / "a"))
        spare = await pool.run(os.getpid, is_small=True)
        assert spare != pid
        waiting.cancel()
        running.cancel()
        await asyncio.wait([running, waiting])
        eventually(lambda: has_ended(pid))
        assert await pool.run(os.getpid) == spare and not any(tmp_path.iterdir())

    with_pool(scenario, 1)


def test_idle_children_expire_and_closing_ends_the_busy(monkeypatch):
    async def scenario(pool):
        monkeypatch.setattr(processes, "IDLE_SECONDS", 0)
        idle = await pool.run(os.getpid)
        await asyncio.sleep(0.01)
        eventually(lambda: has_ended(idle))
        running = await started(pool.run(time.sleep, 600))
        pool.close()
        with pytest.raises(ChildDied):
            await running

    with_pool(scenario, 1)


def test_a_child_retires_for_its_own_size_and_not_for_its_parents():
    async def scenario(pool):
        pid = await pool.run(os.getpid)
        assert await pool.run(os.getpid) == pid
        await pool.run(exec, "import os; os.kept = b'x' * 2**27")
        assert await pool.run(os.getpid) != pid

    peak = b"x" * 2**27
    with_pool(
        scenario,
        1,
        partial(exec, f"import lunecut.core.processes as p; p.RETIRE_BYTES = {len(peak)}"),
        stands_ready=True,
    )


def test_a_call_waits_for_its_memory_or_is_refused(monkeypatch, tmp_path):
    async def scenario(pool):
        first = await started(pool.run(time.sleep, 600, expected_bytes=900))
        second = await started(pool.run(os.mkdir, tmp_path / "a", expected_bytes=900))
        await pool.run(int, is_small=True)
        assert len(pool.busy) == 1 and not any(tmp_path.iterdir())
        first.cancel()
        await second
        with pytest.raises(TooLarge, match="container's limit"):
            await pool.run(int, expected_bytes=1501)

    monkeypatch.setattr(processes, "memory_limit", lambda: MemoryLimit(free=1600, total=1600))
    with_pool(scenario, 2)


def test_a_child_is_stopped_before_the_container_is_full(monkeypatch):
    async def scenario(pool):
        pid = await pool.run(os.getpid)

        def limit():
            with suppress(psutil.NoSuchProcess):
                return MemoryLimit(2**27 - psutil.Process(pid).memory_info().rss, 2**27)

        monkeypatch.setattr(processes, "memory_limit", limit)
        with pytest.raises(ChildDied, match="memory"):
            await pool.run(exec, "taken = b'x' * 2**27; import time; time.sleep(600)")
        assert await pool.run(divmod, 7, 2) == (3, 1)

    with_pool(scenario, 1)


def test_a_child_is_no_orphan_of_a_killed_parent():
    program = """
import asyncio, os, time
from lunecut.core.processes import ProcessPool
async def main():
    pool = ProcessPool(1)
    print(await pool.run(os.getpid), flush=True)
    await pool.run(time.sleep, 600)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    eventually(lambda: has_exited(child))


def test_an_interruption_cancels_the_work():
    async def scenario():
        assert await unless(asyncio.Event().wait(), asyncio.sleep(0, "done")) == "done"
        work = asyncio.create_task(asyncio.Event().wait())
        with pytest.raises(KeyError):
            await unless(asyncio.sleep(0, KeyError()), work)
        await asyncio.wait([work])
        assert work.cancelled()

    asyncio.run(scenario())
