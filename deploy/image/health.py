"""The image's health checks: `health.py api [PORT]` and `health.py worker`. Exits with 1 when unhealthy."""

import socket
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

PATIENCE_SECONDS = 5


def api_is_ready(port: str = "8000") -> bool:
    with closing(HTTPConnection("127.0.0.1", int(port), timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200


def worker_is_beating() -> bool:
    """A worker has no port. It beats once it is warm, and a killed one's row lingers, so the count must rise."""
    from sqlalchemy import select

    from lunecut.core.settings import Settings
    from lunecut.store.database import shared_database
    from lunecut.store.schema import WorkerRow

    database = shared_database(Settings.from_environment())
    query = select(WorkerRow.id, WorkerRow.beat).where(WorkerRow.id.startswith(f"{socket.gethostname()}-"))

    def beats() -> set[object]:
        return database.read(lambda session: set(session.execute(query)))

    before, deadline = beats(), time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.25)
        if beats() - before:
            return True
    return False


if __name__ == "__main__":
    check = {"api": api_is_ready, "worker": worker_is_beating}[sys.argv[1]]
    sys.exit(0 if check(*sys.argv[2:]) else 1)
