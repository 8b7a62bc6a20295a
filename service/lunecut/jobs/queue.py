"""The API's side of the queue."""

from dbos import DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy.orm import Session

from lunecut.jobs.requests import TrainRequest
from lunecut.options.editing import EditOptions
from lunecut.records import Record
from lunecut.store import jobs
from lunecut.store.database import Database, reaching_database
from lunecut.store.datasets import get_dataset

APPLICATION = "lunecut"
# A workflow holds only a job's id, so any release can run it. A changing version would strand jobs at an upgrade.
APPLICATION_VERSION = "1"
QUEUE = "jobs"
WORKFLOW = "run_job"


class JobQueue:
    def __init__(self, database: Database, max_queued: int) -> None:
        self.database, self.max_queued = database, max_queued
        self.client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def start_edit(self, session: Session, dataset_id: str, options: EditOptions) -> str:
        inputs = dataset_id, get_dataset(session, dataset_id).origin_id
        return self._start(session, "edit", inputs, None, options)

    def start_training(self, session: Session, model: str, request: TrainRequest) -> str:
        origin_id = get_dataset(session, request.dataset_id).origin_id
        if request.validation_dataset_id:
            get_dataset(session, request.validation_dataset_id)
        inputs = request.dataset_id, request.validation_dataset_id or origin_id
        return self._start(session, "train", inputs, model, request)

    def cancel(self, job_id: str) -> None:
        with self.database.writing() as session:
            if jobs.get_job(session, job_id).status != "cancelled":
                jobs.end_job(session, job_id, "cancelled")
        with reaching_database():
            self.client.cancel_workflow(job_id)

    def delete(self, job_id: str) -> None:
        with self.database.writing() as session:
            jobs.delete_job(session, job_id)
        with reaching_database():
            self.client.delete_workflow(job_id)

    def _start(
        self, session: Session, kind: jobs.Kind, inputs: tuple[str, str | None], model: str | None, options: Record
    ) -> str:
        """The job and its place in the queue commit together."""
        held = list(filter(None, inputs))
        job_id = jobs.add_job(session, kind, held, model, options.model_dump(mode="json"), self.max_queued)
        self.client.enqueue_in_transaction(
            session,
            {"workflow_name": WORKFLOW, "queue_name": QUEUE, "workflow_id": job_id, "app_version": APPLICATION_VERSION},
            job_id,
        )
        return job_id
