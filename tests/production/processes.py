"""Look into a worker's process tree."""

from contextlib import suppress

import psutil

from tests.server import eventually


def job_process(worker):
    """The child that runs jobs."""

    def find():
        with suppress(psutil.Error):
            children = psutil.Process(worker.process.pid).children()
            return next((child for child in children if "spawn_main" in " ".join(child.cmdline())), None)

    return eventually(find)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def is_idle(process):
    """A cancelled job's process is killed, unless it notices first and stops by itself."""
    with suppress(psutil.NoSuchProcess):
        return has_exited(process) or (process.cpu_percent(0.2) == 0 and process.status() == psutil.STATUS_SLEEPING)
    return True
