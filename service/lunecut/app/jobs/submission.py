"""Submit a job: refuse it if the datasets' descriptions show that it must fail, and else put it in the queue."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from lunecut.app.jobs.earlier import read_earlier, with_earlier_options
from lunecut.app.reviews.rulings import get_report, undecided_action
from lunecut.core.records import Record
from lunecut.data.cells.spelling import class_code
from lunecut.data.files.combining import joint_description
from lunecut.data.files.description import TableDescription
from lunecut.data.files.names import match_columns, quoted
from lunecut.errors import Conflict, InvalidInput, NotFound, listed
from lunecut.model.doubt import check_decision
from lunecut.store import edits, jobs
from lunecut.store.datasets import find_all, get_dataset, read_edit_history
from lunecut.store.edits import get_edit
from lunecut.store.reviews import lock_review
from lunecut.store.scope import unlimited
from lunecut.wire.datasets import SMALL_CELLS, Dataset
from lunecut.wire.edits import EditRequest, ReviewToApply
from lunecut.wire.jobs import JobKind
from lunecut.wire.models import TrainRequest
from lunecut.wire.reviews import ApplyRequest

SMALL_STRICT_ROWS = 2_000  # the strict strategy's time is quadratic in the rows


def start_edit(session: Session, dataset_id: str, request: EditRequest, max_queued: int) -> str:
    dataset = get_dataset(session, dataset_id)
    _check_edit(session, request, dataset)
    return _add(session, "edit", [dataset.id, dataset.origin_id], None, request, dataset.is_small(), max_queued)


def start_applying(session: Session, edit_id: str, request: ApplyRequest, max_queued: int) -> str:
    """Or find the job that applies, or has applied, the very same rulings."""
    report, dataset_id = get_report(session, edit_id)
    revision = lock_review(session, dataset_id)
    if request.revision not in (None, revision):
        cause = f"The review is at revision {revision}, not {request.revision}: rows have been decided meanwhile."
        raise Conflict(cause, "Read it again, and then apply it.").coded("review_changed")
    undecided = request.undecided or undecided_action(session, report)
    asked = ReviewToApply(report_id=edit_id, revision=revision, undecided=undecided)
    # Jobs first: one that ends between the two looks has stored its edit.
    for job in jobs.active_jobs_on(session, dataset_id):
        if job.brief == asked.model_dump():
            return job.id
    for edit in edits.applied_reviews(session, dataset_id):
        if edit.review and edit.review.part(ReviewToApply) == asked:
            try:
                return jobs.get_job(session, edit.review.job_id).id
            except NotFound:
                raise Conflict(f"These decisions have been applied, and made dataset {edit.dataset_id}.") from None
    dataset = get_dataset(session, dataset_id)
    return _add(session, "edit", [dataset.id, dataset.origin_id], None, asked, dataset.is_small(), max_queued)


def start_training(session: Session, model: str, request: TrainRequest, max_queued: int) -> str:
    named = [get_dataset(session, dataset_id) for dataset_id in request.datasets()]
    with unlimited(session):  # whoever may use an edited dataset may train on it, which replays the edit on its upload
        uploads = [get_dataset(session, one.origin_id) if one.origin_id else one for one in named]
    others = {
        option: get_dataset(session, dataset_id)
        for option in ("validation_dataset_id", "selection_dataset_id")
        if (dataset_id := getattr(request, option))
    }
    if request.from_version:
        request = with_earlier_options(session, model, request, named)
    dataset = _combined(named, request.exclude)
    _check_training(request, dataset, others)
    held = [*named, *uploads, *others.values()]
    if earlier := read_earlier(session, model, request):
        held += find_all(session, earlier.shape.digests if earlier.shape else [])  # as far as this key may read them
        earlier.outline.require_options(request)
        earlier.outline.require_data(_kinds(request, dataset), dataset.classes)
    cells = sum(one.rows * len(one.columns) for one in uploads)
    is_small = cells <= SMALL_CELLS and all(one.is_small() for one in others.values())
    if request.strategy == "strict" and dataset.rows > SMALL_STRICT_ROWS:
        is_small = False
    return _add(session, "train", [one.id for one in held], model, request, is_small, max_queued)


def _add(
    session: Session,
    kind: JobKind,
    held: Sequence[str | None],
    model: str | None,
    options: Record,
    is_small: bool,
    max_queued: int,
) -> str:
    given = options.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return jobs.add_job(session, kind, list(filter(None, held)), model, given, is_small, max_queued)


def _combined(named: Sequence[Dataset], exclude: list[str]) -> TableDescription:
    """The datasets of a training as one."""
    earlier: dict[str, Dataset] = {}
    for dataset in named:
        if other := earlier.get(digest := dataset.upload_digest()):
            cause = f"Datasets {other.id} and {dataset.id} hold the same rows, or come from the same upload. Give one."
            raise InvalidInput.of("dataset_ids", cause)
        earlier[digest] = dataset
    return joint_description([(f"dataset {dataset.id}", dataset) for dataset in named], exclude)


def _kinds(request: TrainRequest, dataset: TableDescription) -> dict[str, str]:
    """Of the columns that are learned from."""
    excluded = {_column("exclude", name, dataset.names()) for name in dict.fromkeys(request.exclude)}
    return {each.name: each.kind for each in dataset.columns if not each.reason and each.name not in excluded}


def _check_training(request: TrainRequest, dataset: TableDescription, others: dict[str, Dataset]) -> None:
    """Refuse options that have no effect, or that name what the dataset does not have. `others` go by their option."""
    request.refuse_unused(request.strategy)
    names, kinds = dataset.names(), _kinds(request, dataset)
    if not kinds:
        raise InvalidInput("Every column is ignored or excluded, so there is nothing to learn from.")
    if isinstance(request.class_weight, dict):
        for label in request.class_weight:
            class_code("class_weight", label, dataset.classes)
    if request.decision:
        check_decision(request.decision, list(dataset.classes))
    if request.monotone:
        class_code("monotone", request.monotone.label, list(dataset.classes))
        numbers = [name for name, kind in kinds.items() if kind == "numeric"]
        for name in (*request.monotone.rises_with, *request.monotone.falls_with):
            if _column("monotone", name, names) not in numbers:
                cause = f"{quoted(name)} is no numeric feature. Those are {listed(numbers, name)}."
                raise InvalidInput.of("monotone", cause)
    if request.scale:
        class_code("scale", request.scale.label, list(dataset.classes))
    for name in request.reasons or ():
        if _column("reasons", name, names) not in kinds:
            raise InvalidInput.of("reasons", f"{quoted(name)} is no feature. Those are {listed(kinds, name)}.")
    if selection := others.get("selection_dataset_id"):
        request.require_validation_selection(request.strategy, "selection_dataset_id")
        for label in selection.classes:
            class_code("selection_dataset_id", label, list(dataset.classes))
    for option, other in others.items():
        try:
            other.require_kinds(kinds)
        except InvalidInput as error:
            raise InvalidInput.of(option, str(error)) from None


def _check_edit(session: Session, request: EditRequest, dataset: Dataset) -> None:
    rulings = request.decisions or request.answers
    if request.report_only and request.decisions is not None:
        raise InvalidInput("Decisions leave nothing to review, so report_only has no effect. Leave one of them out.")
    if request.edit_id:
        if not (rulings or request.confirmed):
            raise InvalidInput("edit_id names the report that decisions are for. Give decisions, or leave it out.")
        if (source_id := get_edit(session, request.edit_id).source_id) != dataset.id:
            remedy = f"Send them to dataset {source_id}." if source_id else "That dataset has been deleted."
            raise InvalidInput(f"The row numbers of edit {request.edit_id} are those of another dataset. {remedy}")
    elif (rulings or request.confirmed) and _differs_from_its_reports(session, dataset):
        raise InvalidInput(
            "An edit removed rows to make this dataset, so the row numbers in its report mean other rows here. Send "
            "them to the dataset that the report is of, or set edit_id to a report of this one."
        )
    last = dataset.last_row or dataset.rows - 1
    if (row := max([0, *request.confirmed, *(ruling.row for ruling in rulings)])) > last:
        raise InvalidInput(f"There is no row {row}. Rows count from 0 to {last}.")
    for label in {ruling.label for ruling in rulings} - {None}:
        class_code("decisions" if request.decisions else "answers", label, dataset.classes)


def _differs_from_its_reports(session: Session, dataset: Dataset) -> bool:
    """Whether it comes from a report, and its rows have moved."""
    comes_from_report = any(edit.options.decisions is None or edit.reviewed for edit in dataset.edits)
    if not comes_from_report:
        return False
    upload = get_dataset(session, dataset.origin_id) if dataset.origin_id else dataset
    return bool(upload.last_row or read_edit_history(session, dataset).rows[-1] != dataset.rows - 1)


def _column(option: str, name: str, names: list[str]) -> str:
    """The dataset's own spelling of the name."""
    if not (found := match_columns([name], names)):
        raise InvalidInput.of(option, f"There is no column {quoted(name)}. The columns are {listed(names, name)}.")
    return found[name]
