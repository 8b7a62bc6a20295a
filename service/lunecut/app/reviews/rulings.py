"""What may be ruled on a row, and when one ruling may replace another. Light enough for a process that serves."""

from sqlalchemy.orm import Session

from lunecut.data.cells.spelling import not_a_class, plain_spelling
from lunecut.data.files.names import quoted, tidy
from lunecut.errors import Conflict, InvalidInput
from lunecut.store import edits, reviews
from lunecut.wire.datasets import Dataset
from lunecut.wire.edits import Edit, RowAction
from lunecut.wire.reviews import NewRuling


def get_report(session: Session, edit_id: str) -> tuple[Edit, str]:
    """An edit that can be reviewed, and the id of its dataset."""
    edit = edits.get_edit(session, edit_id)
    if edit.source_id is None:
        raise Conflict(f"The dataset of edit {edit_id} has been deleted, and its review with it.")
    if edit.options.decisions is not None:
        raise Conflict(f"Edit {edit_id} only carried out decisions. Review an edit that a rule made.")
    return edit, edit.source_id


def undecided_action(session: Session, report: Edit) -> RowAction:
    """What becomes of flagged rows without a ruling: the review's choice, or else the edit's own."""
    assert report.source_id is not None
    return reviews.read_undecided(session, report.source_id) or report.options.action


def choose_undecided(session: Session, edit_id: str, action: RowAction) -> None:
    reviews.set_undecided(session, get_report(session, edit_id)[1], action)


def record_ruling(session: Session, dataset_id: str, edit_id: str, new: NewRuling) -> int:
    """Returns its revision. `new` has its row, id and label filled in."""
    assert new.row is not None
    revision = reviews.lock_review(session, dataset_id)
    if earlier := reviews.current_rulings_on(session, dataset_id, revision, [new.row]).get(new.row):
        if (earlier.action, earlier.label, earlier.note) == (new.action, new.label, new.note):
            return earlier.revision
        if new.replaces != earlier.revision and (earlier.action != "undecided" or earlier.note):
            done = {"keep": "kept", "remove": "removed", "relabel": "relabelled"}.get(earlier.action, "annotated")
            raise Conflict(
                f"Row {new.row} has been {done} meanwhile.",
                f"Read that decision, and set replaces to {earlier.revision} to overrule it.",
                replaces=[str(earlier.revision)],
            ).coded("already_decided")
    return reviews.add_ruling(session, dataset_id, edit_id, new)


def check_label(session: Session, source: Dataset, new: NewRuling, own: str, max_classes: int) -> None:
    label = new.label
    if label is None or label == own:
        raise InvalidInput.of("label", f"Row {new.row} is labelled {quoted(own)}. Name another class, or keep it.")
    if label in source.classes or label in (classes := [*{**source.classes, **reviews.new_labels(session, source.id)}]):
        return
    if not label.strip() or tidy(label) != label:
        raise InvalidInput.of("label", f"{quoted(label)} has stray spaces or invisible characters.")
    if alike := [name for name in classes if plain_spelling(name) == plain_spelling(label)]:
        raise InvalidInput.of("label", f"{quoted(label)} is only another spelling of the class {quoted(alike[0])}.")
    if not new.new_class:
        raise InvalidInput(not_a_class(label, classes), "Set new_class to true to add it.", new_class=["true"])
    if len(classes) >= max_classes:
        raise InvalidInput.of("label", f"A dataset may have {max_classes:,} classes, and this one has as many.")
