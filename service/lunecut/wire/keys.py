"""Named keys, and the trail of what each has changed."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lunecut.core.records import Record
from lunecut.wire.names import MODEL_NAME

Role = Literal["admin", "write", "review", "read", "predict", "metrics"]
MAX_PATTERNS = 100
ModelPattern = Annotated[str, Field(pattern=rf"^({MODEL_NAME}\*?|\*)$")]
DatasetPattern = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f*]*\*?$")]


class NewKey(Record):
    name: str = Field(pattern=f"^{MODEL_NAME}$")
    """Shown as the `author` of whatever the key writes. It is never used again."""
    role: Role
    models: list[ModelPattern] | None = Field(None, max_length=MAX_PATTERNS)
    """Limit the key to these models. A name that ends in `*` stands for all that begin so."""
    datasets: list[DatasetPattern] | None = Field(None, max_length=MAX_PATTERNS)
    """Limit it to these uploads, by id or name or with a `*`. A limited key also reaches those that it made."""

    @property
    def is_limited(self) -> bool:
        return self.models is not None or self.datasets is not None

    @model_validator(mode="after")
    def _refuse_empty_limits(self) -> Self:
        if self.is_limited and self.role in ("admin", "metrics"):
            raise ValueError(f"The role {self.role} covers the whole service. Leave models and datasets out")
        return self


class Key(NewKey, from_attributes=True):
    author: str | None
    """The key that made this one."""
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    secret: str
    """For `Authorization: Bearer`. Only its hash is stored, so it is shown this once."""


class Identity(Record):
    name: str | None
    """Null while the service has no keys."""
    role: Role
    models: list[str] | None = None
    datasets: list[str] | None = None
    """These two are set for a limited key."""


class AuditEntry(Record, from_attributes=True):
    """A request that wrote to the database."""

    id: str
    author: str | None
    """The key's name. Null while the service had no keys."""
    method: str
    path: str
    request_id: str
    created_at: datetime
