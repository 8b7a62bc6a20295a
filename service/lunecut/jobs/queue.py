"""Put a job in the queue, unless it is plain from the datasets' descriptions that it must fail."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from lunecut.errors import Conflict, NotFound
from lunecut.jobs.requests import check_edit, check_training, joint_dataset
from lunecut.records import Record
from lunecut.store import edits, jobs
from lunecut.store.datasets import get_dataset
from lunecut.store.reviews import lock_review
from lunecut.wire.datasets import SMALL_CELLS
from lunecut.wire.edits import Application, EditRequest, Fate
from lunecut.wire.jobs import Kind
from lunecut.wire.models import TrainRequest

SMALL_STRICT_ROWS = 2_000  # the strict strategy's time is quadratic in the rows


def start_edit(session: Session, dataset_id: str, request: EditRequest, max_queued: int) -> str:
    dataset = get_dataset(session, dataset_id)
    check_edit(session, request, dataset)
    return _add(session, "edit", [dataset.id, dataset.origin_id], None, request, dataset.is_small(), max_queued)


def start_applying(session: Session, edit_id: str, undecided: Fate | None, max_queued: int) -> str:
    """Or find the job that applies, or has applied, the very same decisions."""
    report, dataset_id = edits.get_report(session, edit_id)
    revision = lock_review(session, dataset_id)
    asked = Application(report_id=edit_id, revision=revision, undecided=undecided or report.options.action)
    # Jobs first: one that ends between the two looks has stored its edit.
    for job in jobs.active_jobs(session, dataset_id):
        if job.brief == asked.model_dump():
            return job.id
    for edit in edits.applied_reviews(session, dataset_id):
        if edit.review and edit.review.part(Application) == asked:
            try:
                return jobs.get_job(session, edit.review.job_id).id
            except NotFound:
                raise Conflict(f"These decisions have been applied, and made dataset {edit.dataset_id}.") from None
    dataset = get_dataset(session, dataset_id)
    return _add(session, "edit", [dataset.id, dataset.origin_id], None, asked, dataset.is_small(), max_queued)


def start_training(session: Session, model: str, request: TrainRequest, max_queued: int) -> str:
    listed = [get_dataset(session, dataset_id) for dataset_id in request.datasets()]
    uploads = [get_dataset(session, one.origin_id) if one.origin_id else one for one in listed]
    validation = [get_dataset(session, request.validation_dataset_id)] if request.validation_dataset_id else []
    dataset = joint_dataset(listed, request.exclude)
    check_training(request, dataset, *validation)
    cells = sum(one.rows * len(one.columns) for one in uploads)
    is_small = cells <= SMALL_CELLS and all(one.is_small() for one in validation)
    if request.strategy == "strict" and dataset.rows > SMALL_STRICT_ROWS:
        is_small = False
    held = [one.id for one in (*listed, *uploads, *validation)]
    return _add(session, "train", held, model, request, is_small, max_queued)


def _add(
    session: Session,
    kind: Kind,
    held: Sequence[str | None],
    model: str | None,
    options: Record,
    is_small: bool,
    max_queued: int,
) -> str:
    # Only what was asked for, so that a worker of an earlier release can run a job that uses nothing new.
    given = options.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return jobs.add_job(session, kind, list(filter(None, held)), model, given, is_small, max_queued)
