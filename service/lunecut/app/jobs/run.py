"""What runs in a worker's child process."""

from lunecut.app.jobs.edit_job import run_edit
from lunecut.app.jobs.progress import StoredProgress
from lunecut.app.jobs.train_job import run_training
from lunecut.core.settings import Settings
from lunecut.store import jobs
from lunecut.store.actor import Actor, acting_as
from lunecut.store.database import shared_database
from lunecut.wire.edits import EditRequest, ReviewToApply
from lunecut.wire.jobs import ACTIVE
from lunecut.wire.models import TrainRequest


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
