"""What a job is asked to do, and whether that fits its dataset."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy.orm import Session

from lunecut.errors import InvalidInput, listed
from lunecut.features.spelling import class_code
from lunecut.store import jobs
from lunecut.store.datasets import read_descent, require_kinds
from lunecut.store.edits import get_edit
from lunecut.tables.description import TableDescription
from lunecut.tables.joint import joint_description
from lunecut.tables.names import match_columns, quoted
from lunecut.wire.datasets import Dataset
from lunecut.wire.edits import Application, EditRequest
from lunecut.wire.jobs import Job
from lunecut.wire.models import TrainRequest


def read_request(session: Session, job: Job) -> EditRequest | Application | TrainRequest:
    options = jobs.job_options(session, job.id)
    if job.kind == "train":
        return TrainRequest.model_validate(options)
    return Application.model_validate(options) if "report_id" in options else EditRequest.model_validate(options)


def joint_dataset(listed: Sequence[Dataset], exclude: list[str]) -> TableDescription:
    """The datasets of a training as one."""
    earlier: dict[str, Dataset] = {}
    for dataset in listed:
        digest = dataset.edits[0].source_digest if dataset.edits else dataset.digest
        if other := earlier.get(digest):
            cause = f"Datasets {other.id} and {dataset.id} hold the same rows, or come from the same upload. Give one."
            raise InvalidInput.of("dataset_ids", cause)
        earlier[digest] = dataset
    return joint_description([(f"dataset {dataset.id}", dataset) for dataset in listed], exclude)


def check_training(request: TrainRequest, dataset: TableDescription, validation: Dataset | None = None) -> None:
    """Refuse options that have no effect, or that name what the dataset does not have."""
    request.refuse_unused(request.strategy)
    names = dataset.names()
    excluded = {_column("exclude", name, names) for name in dict.fromkeys(request.exclude)}
    kinds = {each.name: each.kind for each in dataset.columns if not each.reason and each.name not in excluded}
    if not kinds:
        raise InvalidInput("Every column is ignored or excluded, so there is nothing to learn from.")
    if isinstance(request.class_weight, dict):
        _require_classes("class_weight", request.class_weight, dataset.classes)
    for option, aim in (("decision", request.decision), ("monotone", request.monotone)):
        if aim:
            class_code(option, aim.label, list(dataset.classes))
    if request.monotone:
        numbers = [name for name, kind in kinds.items() if kind == "numeric"]
        for name in (*request.monotone.rises_with, *request.monotone.falls_with):
            if _column("monotone", name, names) not in numbers:
                cause = f"{quoted(name)} is no numeric feature. Those are {listed(numbers, name)}."
                raise InvalidInput.of("monotone", cause)
    if validation:
        require_kinds(validation, kinds)


def check_edit(session: Session, request: EditRequest, dataset: Dataset) -> None:
    decisions = request.decisions or []
    if request.report_only and request.decisions is not None:
        raise InvalidInput("Decisions leave nothing to review, so report_only has no effect. Leave one of them out.")
    if request.edit_id:
        if not (decisions or request.confirmed):
            raise InvalidInput("edit_id names the report that decisions are for. Give decisions, or leave it out.")
        if (source_id := get_edit(session, request.edit_id).source_id) != dataset.id:
            remedy = f"Send them to dataset {source_id}." if source_id else "That dataset has been deleted."
            raise InvalidInput(f"The row numbers of edit {request.edit_id} are those of another dataset. {remedy}")
    elif (decisions or request.confirmed) and _differs_from_its_reports(session, dataset):
        raise InvalidInput(
            "An edit removed rows to make this dataset, so the row numbers in its report mean other rows here. Send "
            "them to the dataset that the report is of, or set edit_id to a report of this one."
        )
    if (last := max([0, *request.confirmed, *(decision.row for decision in decisions)])) >= dataset.rows:
        raise InvalidInput(f"There is no row {last}. Rows count from 0 to {dataset.rows - 1}.")
    _require_classes("decisions", (each.label for each in decisions if each.label is not None), dataset.classes)


def _differs_from_its_reports(session: Session, dataset: Dataset) -> bool:
    """Whether it comes from a report, and its rows have moved."""
    comes_from_report = any(edit.options.decisions is None or edit.reviewed for edit in dataset.edits)
    return comes_from_report and bool(read_descent(session, dataset).rows[-1] != dataset.rows - 1)


def _column(option: str, name: str, names: list[str]) -> str:
    """The dataset's own spelling of the name."""
    if not (found := match_columns([name], names)):
        raise InvalidInput.of(option, f"There is no column {quoted(name)}. The columns are {listed(names, name)}.")
    return found[name]


def _require_classes(option: str, labels: Iterable[str], classes: Collection[str]) -> None:
    for label in labels:
        if label not in classes:
            raise InvalidInput.of(option, f"{quoted(label)} is not a class. The classes are {listed(classes, label)}.")
