"""Put a job in the queue, unless it is plain from the datasets' descriptions that it must fail."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from lunecut.jobs.requests import TrainRequest, check_edit, check_training
from lunecut.options.editing import EditOptions
from lunecut.records import Record
from lunecut.store import jobs
from lunecut.store.datasets import Dataset, get_dataset

SMALL_STRICT_ROWS = 2_000  # the strict strategy's time is quadratic in the rows


def start_edit(session: Session, dataset_id: str, options: EditOptions, max_queued: int) -> str:
    dataset = get_dataset(session, dataset_id)
    check_edit(options, dataset)
    held = [dataset.id, dataset.origin_id]
    return _add(session, "edit", held, None, options, dataset.is_small(), max_queued)


def start_training(session: Session, model: str, request: TrainRequest, max_queued: int) -> str:
    dataset = get_dataset(session, request.dataset_id)
    scoring_id = request.validation_dataset_id or dataset.origin_id
    scoring = get_dataset(session, scoring_id) if scoring_id else dataset
    check_training(request, dataset, scoring if request.validation_dataset_id else None)
    is_small = all(map(Dataset.is_small, (dataset, scoring)))
    if request.strategy == "strict" and dataset.rows > SMALL_STRICT_ROWS:
        is_small = False
    return _add(session, "train", [dataset.id, scoring_id], model, request, is_small, max_queued)


def _add(
    session: Session,
    kind: jobs.Kind,
    held: Sequence[str | None],
    model: str | None,
    options: Record,
    is_small: bool,
    max_queued: int,
) -> str:
    # Only what was asked for, so that a worker of an earlier release can run a job that uses nothing new.
    given = options.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return jobs.add_job(session, kind, list(filter(None, held)), model, given, is_small, max_queued)
