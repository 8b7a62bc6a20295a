"""How a test's `lunecut` process comes about.

Importing takes each process of a service about a second, which is more than most tests take. So they are forked from
one process that has imported everything. A test about processes, or about what they load, runs the command itself.
"""

import multiprocessing
import os
import runpy
import sys
from contextlib import chdir
from multiprocessing import forkserver
from multiprocessing.context import ForkServerProcess
from pathlib import Path
from unittest.mock import patch

LUNECUT = str(Path(sys.executable).with_name("lunecut"))
ROOT = Path(__file__).parents[1]


def run_command(arguments, constants):
    """In the new process. `constants` holds other values for constants of the package, by their full names."""
    if arguments[0] == "serve":
        from tests.clock import stop_the_clock

        stop_the_clock()
    for name, value in constants.items():
        patch(f"lunecut.{name}", value).start()
    sys.argv = [LUNECUT, *arguments]
    runpy.run_path(LUNECUT, run_name="__main__")


def command_line(arguments, constants):
    script = f"import sys; sys.path.append({str(ROOT)!r}); from tests.launch import run_command"
    return [sys.executable, "-c", f"{script}; run_command({arguments!r}, {constants!r})"]


class Forked(ForkServerProcess):
    """With the methods of `subprocess.Popen` that tests use. Its own children are forked too."""

    def __init__(self, environment, log, **keywords):
        super().__init__(**keywords)
        self.environment, self.log = environment, log

    def run(self):
        from lunecut.core import processes

        os.environ.clear()
        os.environ.update(self.environment)
        with Path(self.log).open("a") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        forkserver.ForkServer.ensure_running = lambda _: None  # or it would start a fork server of its own
        processes.SPAWN.Process = lambda **keywords: Forked(dict(os.environ), self.log, **keywords)
        super().run()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)


def forked(arguments, constants, environment, log):
    multiprocessing.set_forkserver_preload(["tests.preload"])
    with chdir(ROOT):  # where a new fork server looks for that module
        forkserver.ensure_running()
    process = Forked(environment, log, target=run_command, args=(arguments, constants))
    process.start()
    return process
