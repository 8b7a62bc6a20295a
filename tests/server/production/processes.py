"""Look at the processes of a service or a worker."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.service import eventually


def job_processes(command):
    """The children of a command's pools. Each writes to the command's log, and leads a group of its own."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            is_ours = Path(f"/proc/{process.pid}/fd/2").samefile(command.output.name)
            if is_ours and os.getpgid(process.pid) == process.pid != command.process.pid:
                found.append(process)
    return found


def job_process(worker):
    return eventually(lambda: job_processes(worker))[0]


@contextmanager
def suspended(*processes):
    assert processes
    for process in processes:
        process.suspend()
    try:
        # On a busy machine their threads run on for a while after the signal.
        eventually(lambda: all(has_exited(each) or each.status() == psutil.STATUS_STOPPED for each in processes))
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
