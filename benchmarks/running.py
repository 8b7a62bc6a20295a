"""A service to measure, and load from wrk. Everything stays on loopback and stops by itself."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import psutil

from tests.service import Server, eventually

WRK_SCRIPT = """
init = function(arguments)
  wrk.method, wrk.body = "POST", io.open(arguments[1], "rb"):read("*a")
end
"""


@contextmanager
def service(*arguments, database_url=None, **settings):
    """`lunecut serve` on a new SQLite file, once its worker is ready."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(database_url or f"sqlite:///{folder}/lunecut.db", *arguments, **settings) as server,
    ):
        server.shows_log = False
        if "--no-jobs" not in arguments:
            eventually(lambda: "Worker ready" in server.log)
        yield server


def requests_per_second(url, body, headers, seconds=2):
    with tempfile.TemporaryDirectory() as folder:
        script, payload = Path(folder, "post.lua"), Path(folder, "body")
        script.write_text(WRK_SCRIPT)
        payload.write_bytes(body)
        options = [f"--header={name}: {value}" for name, value in headers.items()]
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--timeout=20s", "-s", script, *options, url, "--", payload]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(report.split("Requests/sec:")[1].split()[0])


def megabytes(process):
    try:
        return process.memory_info().rss / 2**20
    except psutil.Error:
        return 0.0


@contextmanager
def watching_memory(process_id):
    """Yields a list whose one item becomes the most memory that any one process of the tree gained."""
    parent, done, gained = psutil.Process(process_id), Event(), [0.0]

    def sample():
        return {process.pid: megabytes(process) for process in [parent, *parent.children(recursive=True)]}

    def watch(before):
        while not done.wait(0.05):
            gained[0] = max(gained[0], *(size - before.get(pid, 0) for pid, size in sample().items()))

    watcher = Thread(target=watch, args=(sample(),))
    watcher.start()
    try:
        yield gained
    finally:
        done.set()
        watcher.join()
