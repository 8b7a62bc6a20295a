"""A log's settings, size and expiry, and what its model lets it do. Light enough for a process that serves."""

import time

from sqlalchemy.orm import Session

from lunecut.data.files.description import TableDescription
from lunecut.errors import Conflict
from lunecut.store import log, models, versions
from lunecut.wire.log import Log, LogSettings
from lunecut.wire.names import PRODUCTION

EXPIRED_AT_ONCE = 64  # about 100 MB, so that other writers to SQLite wait for less than a second
UNENTERED: list[log.PartKind] = ["outcomes", "pending", "confirming"]
ADD_AN_ID = "Upload the table with id=COLUMN, and train a version on it."


def set_log(session: Session, model: str, settings: LogSettings) -> Log:
    log.set_log(session, model, settings)
    return get_log(session, model)


def get_log(session: Session, model: str) -> Log:
    found, answering = log.get_log(session, model, oldest_kept(session, model)), _numbers_in_use(session, model)[0]
    reading = versions.read_about(session, model, answering).reading
    if reading and reading.role("id"):
        return found.model_copy(update={"id_column": reading.role("id"), "time_column": reading.role("time")})
    warning = (
        f"Version {answering} has no id column, so its predictions cannot be given outcomes, looked up by id or "
        f"erased. They give drift and an estimate, but no real performance, no comparison and no dataset. {ADD_AN_ID}"
    )
    return found.model_copy(update={"warning": warning})


def oldest_kept(session: Session, model: str) -> int:
    return time.time_ns() - int(log.log_row(session, model).keep_days * 24 * log.HOUR)


def is_settled(session: Session, model: str) -> bool:
    """Whether every prediction has a ledger, and every outcome is in those that it belongs in."""
    has_news = log.newest_part(session, model) > log.log_row(session, model).checked_part
    return not log.has_parts(session, model, [*UNENTERED, "waiting"] if has_news else UNENTERED)


def with_expired(session: Session) -> list[str]:
    """The models that hold rows past their time."""
    return [
        model for model in log.all_logs(session) if log.parts_before(session, model, oldest_kept(session, model), 1)
    ]


def expire(session: Session, model: str) -> None:
    """Some of the parts past their time. Until then, no reader is shown their rows."""
    if log.lock_log(session, model) is not None:
        log.remove_parts(session, log.parts_before(session, model, oldest_kept(session, model), EXPIRED_AT_ONCE))


def readings_with_ids(session: Session, model: str, only: int | None = None) -> list[TableDescription]:
    """Of the versions in use, production's first, and of the latest."""
    log.log_row(session, model)  # which refuses if the log is off
    numbers = [only] if only else _numbers_in_use(session, model)
    readings = (versions.read_about(session, model, number).reading for number in numbers)
    if not (found := [reading for reading in readings if reading and reading.role("id")]):
        which = f"Version {only}" if only else "The model"
        raise Conflict(f"{which} has no id column, which ties an outcome to a prediction. {ADD_AN_ID}")
    return found


def otherwise_in_use(session: Session, model: str) -> set[str]:
    """The labels that those versions give to rows in doubt."""
    signatures = (versions.read_signature(session, model, number) for number in _numbers_in_use(session, model))
    return {signature.doubt.otherwise for signature in signatures if signature.doubt}


def _numbers_in_use(session: Session, name: str) -> list[int]:
    model = models.get_model(session, name)
    targets = [model.aliases[alias] for alias in sorted(model.aliases, key=lambda alias: alias != PRODUCTION)]
    return list(dict.fromkeys([*(each for target in targets for each in target.in_use()), model.latest_version]))
