"""The worker that `lunecut serve` runs beside the API."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from lunecut.app.jobs.worker import run_worker
from lunecut.core.logs import configure_logs
from lunecut.core.processes import SPAWN, exit_with_parent
from lunecut.core.settings import Settings


@contextmanager
def embedded_worker() -> Iterator[None]:
    """Keep a worker running, and restart it if it dies."""
    stopping = Event()

    def keep_alive() -> None:
        while not stopping.is_set():
            process = SPAWN.Process(target=_work)
            process.start()
            while process.is_alive() and not stopping.wait(0.5):
                pass
            process.terminate()
            process.join(5)
            process.kill()

    watcher = Thread(target=keep_alive, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()


def _work() -> None:
    exit_with_parent()
    settings = Settings.from_environment()
    configure_logs(settings)
    run_worker(settings)
