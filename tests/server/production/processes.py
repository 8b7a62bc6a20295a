"""Look into a worker's process tree."""

from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.service import eventually


def job_processes(command):
    """The children that do a command's work, and have none of their own."""
    with suppress(psutil.Error):
        family = psutil.Process(command.process.pid).children(recursive=True)
        return [child for child in family if "spawn_main" in " ".join(child.cmdline()) and not child.children()]
    return []


def job_process(worker):
    return eventually(lambda: job_processes(worker))[0]


@contextmanager
def suspended(*processes):
    assert processes
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def is_idle(process):
    """A cancelled job's process is killed, unless it notices first and stops by itself."""
    with suppress(psutil.NoSuchProcess):
        return has_exited(process) or (process.cpu_percent(0.2) == 0 and process.status() == psutil.STATUS_SLEEPING)
    return True


def temporary_files(server):
    count = 0
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(OSError):
            count += descriptor.readlink().name.endswith("(deleted)") and int(descriptor.name) > 2
    return count
