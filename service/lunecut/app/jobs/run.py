"""What runs in a worker's child process."""

import time
from contextlib import suppress
from threading import Lock

from lunecut.app.jobs.edit_job import run_edit
from lunecut.app.jobs.train_job import run_training
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.store import jobs
from lunecut.store.actor import Actor, acting_as
from lunecut.store.database import Database, shared_database
from lunecut.wire.edits import EditRequest, ReviewToApply
from lunecut.wire.jobs import ACTIVE
from lunecut.wire.models import TrainRequest

SECONDS_BETWEEN_WRITES = 0.3


class StoredProgress:
    """A job's progress, written to the database now and then."""

    def __init__(self, database: Database, job_id: str) -> None:
        self.database, self.job_id = database, job_id
        self.written_at = time.monotonic()
        self.reached, self.turn = 0.0, Lock()

    def __call__(self, share: float) -> None:
        with self.turn:  # fits tell it from several threads, and what is stored must never fall
            self.reached = max(self.reached, share)
            if time.monotonic() - self.written_at > SECONDS_BETWEEN_WRITES:
                with suppress(Unavailable):
                    self.database.write(jobs.set_progress, self.job_id, round(self.reached, 3))
                self.written_at = time.monotonic()


def run_job(settings: Settings, job_id: str) -> None:
    """Store the result and end the job in one transaction, so that a rerun can never add a second result."""
    database = shared_database(settings)
    with database.reading() as session:
        job = jobs.get_job(session, job_id)
        if job.status not in ACTIVE:
            return
        options = jobs.job_options(session, job_id)
    progress = StoredProgress(database, job_id)
    with acting_as(Actor(job.author)):
        if job.kind == "train":
            run_training(database, job, TrainRequest.checked(options), progress)
        elif "report_id" in options:
            run_edit(database, job, ReviewToApply.checked(options), progress)
        else:
            run_edit(database, job, EditRequest.checked(options), progress)
