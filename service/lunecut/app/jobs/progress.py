"""A job's progress, written to the database now and then."""

import time
from contextlib import suppress
from threading import Lock

from lunecut.errors import Unavailable
from lunecut.store.database import Database
from lunecut.store.jobs import set_progress

SECONDS_BETWEEN_WRITES = 0.3


class StoredProgress:
    def __init__(self, database: Database, job_id: str) -> None:
        self.database, self.job_id = database, job_id
        self.written_at = time.monotonic()
        self.reached, self.turn = 0.0, Lock()

    def __call__(self, share: float) -> None:
        with self.turn:  # fits tell it from several threads, and what is stored must never fall
            self.reached = max(self.reached, share)
            if time.monotonic() - self.written_at > SECONDS_BETWEEN_WRITES:
                with suppress(Unavailable), self.database.writing() as session:
                    set_progress(session, self.job_id, round(self.reached, 3))
                self.written_at = time.monotonic()
