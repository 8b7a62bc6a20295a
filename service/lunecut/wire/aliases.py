"""An alias: where it points, and how that has changed."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from lunecut.core.records import Record
from lunecut.wire.names import MAX_VERSION

AliasAction = Literal["set", "rollback", "delete"]
VersionNumber = Annotated[int, Field(ge=1, le=MAX_VERSION)]


class Canary(Record):
    version: VersionNumber
    share: float = Field(gt=0, lt=1)
    """The share of ids that this version answers, or of requests where rows have no id."""


class Target(Record):
    version: VersionNumber
    canary: Canary | None = None
    shadow: VersionNumber | None = Field(None, exclude_if=lambda shadow: shadow is None)
    """A version that is scored on the same requests, and answers none."""

    def in_use(self) -> list[int]:
        return [
            number for number in (self.version, self.canary.version if self.canary else None, self.shadow) if number
        ]


class Alias(Target):
    model: str
    alias: str


class AliasState(Alias):
    rollback_to: int | None
    """The version that would answer alone after a rollback. Null if there is none."""
    revision: int
    """Changes whenever the alias does. Send it as `if_revision`, and a colleague's change is never undone unseen."""


class AliasEvent(Record):
    action: AliasAction
    version: int | None
    canary: Canary | None
    shadow: int | None
    author: str | None
    """The name of the key that asked for it."""
    created_at: datetime
