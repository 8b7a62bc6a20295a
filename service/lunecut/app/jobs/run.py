"""What runs in a worker's child process."""

from lunecut.app.jobs.edit_job import run_edit
from lunecut.app.jobs.progress import StoredProgress
from lunecut.app.jobs.submission import read_request
from lunecut.app.jobs.train_job import run_training
from lunecut.core.settings import Settings
from lunecut.store import jobs
from lunecut.store.actor import Actor, acting_as
from lunecut.store.database import shared_database
from lunecut.wire.jobs import ACTIVE
from lunecut.wire.models import TrainRequest


def run_job(settings: Settings, job_id: str) -> None:
    """Store the result and end the job in one transaction, so that a rerun can never add a second result."""
    database = shared_database(settings)
    with database.reading() as session:
        job = jobs.get_job(session, job_id)
        if job.status not in ACTIVE:
            return
        request = read_request(session, job)
    with acting_as(Actor(job.author)):
        if isinstance(request, TrainRequest):
            run_training(database, job, request, StoredProgress(database, job_id))
        else:
            run_edit(database, job, request, StoredProgress(database, job_id))
