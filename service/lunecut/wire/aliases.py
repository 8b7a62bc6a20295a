"""An alias: where it points, and how that has changed."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from lunecut.records import Record
from lunecut.wire.names import MAX_VERSION

Action = Literal["set", "rollback", "delete"]
VersionNumber = Annotated[int, Field(ge=1, le=MAX_VERSION)]


class Canary(Record):
    version: VersionNumber
    share: float = Field(gt=0, lt=1)
    """The share of requests that this version answers."""


class Target(Record):
    version: VersionNumber
    canary: Canary | None = None


class Alias(Target):
    model: str
    alias: str


class AliasState(Alias):
    rollback_to: int | None
    """The version that would answer alone after a rollback. Null if there is none."""


class AliasEvent(Record):
    action: Action
    version: int | None
    canary: Canary | None
    author: str | None
    """The name of the key that asked for it."""
    created_at: datetime
