"""A job and its result."""

from datetime import datetime
from typing import Any, Literal

from lunecut.core.records import Record

JobKind = Literal["edit", "train"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")


class EditResult(Record):
    edit_id: str
    dataset_id: str | None
    """The new, cleaned dataset. Null for a report alone."""
    flagged: int


class TrainResult(Record):
    model: str
    version: int


class Job(Record, from_attributes=True):
    id: str
    kind: JobKind
    dataset_id: str
    dataset_name: str | None
    """Null once the dataset is deleted."""
    model: str | None
    brief: dict[str, Any] | None
    """The options that were given, with each list as its length. Null for a job of 0.1.0."""
    status: Status
    progress: float
    """From 0 to 1."""
    attempts: int
    result: EditResult | TrainResult | None
    error: str | None
    author: str | None
    """The name of the key that asked for it."""
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
