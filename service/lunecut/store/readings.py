"""A corrected reading of a file takes the place of the earlier one, unless anyone has built on that."""

import re
from contextlib import suppress
from itertools import count

from sqlalchemy import exists, or_, select
from sqlalchemy.orm import Session

from lunecut.errors import InvalidInput, NotFound
from lunecut.store import datasets
from lunecut.store.schema import DatasetRow, DecisionRow, EditRow, JobInputRow, VersionRow


def require_same_file(session: Session, dataset_id: str, file_digest: str) -> None:
    with suppress(NotFound):  # this may be a retry of the upload that replaced it
        earlier = datasets.get_dataset(session, dataset_id)
        if earlier.edits:
            raise InvalidInput.of("replaces", "That dataset comes from an edit, not from a file. Name an upload.")
        if earlier.file_digest not in (None, file_digest):
            cause = f"This is not the file that {earlier.name!r} was read from."
            raise InvalidInput(cause, "Send that file, or leave replaces out.", replaces=())


def supersede(session: Session, dataset_id: str, name: str | None) -> str:
    """Delete the earlier reading if it is unused. Returns the new one's name, which differs if both are to exist."""
    session.execute(select(DatasetRow.id).where(DatasetRow.id == dataset_id).with_for_update())
    earlier = datasets.get_dataset(session, dataset_id)
    if earlier.file_digest and not _is_used(session, dataset_id):  # without a digest, it may be another file
        datasets.delete_dataset(session, dataset_id)
        return name or earlier.name
    if name and name != earlier.name:
        return name
    stem = re.sub(r" \(reading \d+\)$", "", earlier.name)
    taken = set(session.scalars(select(DatasetRow.name).where(DatasetRow.name.startswith(stem, autoescape=True))))
    return next(free for number in count(2) if (free := f"{stem} (reading {number})") not in taken)


def _is_used(session: Session, dataset_id: str) -> bool:
    users = (
        EditRow.source_id,
        DecisionRow.dataset_id,
        JobInputRow.dataset_id,
        DatasetRow.origin_id,
        VersionRow.about["lineage"]["dataset_id"].as_string(),
        VersionRow.about["lineage"]["validation_dataset_id"].as_string(),
    )
    return bool(session.scalar(select(or_(*(exists().where(user == dataset_id) for user in users)))))
