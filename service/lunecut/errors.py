"""What can go wrong. Each message is a short sentence that names the cause and the remedy."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Literal, Self

LISTED_CHARACTERS = 600
# What programs branch on, where an error's kind is not enough. docs/http-api.md explains each.
Code = Literal[
    "alias_moved",
    "already_decided",
    "review_changed",
    "breaks_callers",
    "breaks_unnamed_rows",
    "key_revoked",
    "lopsided_outcomes",
    "no_alias",
    "no_held_out_scores",
    "no_log",
    "no_shared_rows",
    "not_better",
    "training_rows_unknown",
]


class LunecutError(Exception):
    """A fault that the user can act on.

    If an option settles it, `remedy` says so in the API's words, and the option is named as a keyword, with any values
    that are worth offering. A form shows the `cause` beside its own fields for those options.
    """

    code: str | None = None

    def __init__(self, cause: str = "", remedy: str = "", /, **options: Sequence[str]) -> None:
        super().__init__(f"{cause} {remedy}" if remedy else cause)
        self.cause, self.options = cause, {name: list(values) for name, values in options.items()}

    def coded(self, code: Code) -> Self:
        self.code = code
        return self

    @classmethod
    def of(cls, option: str, cause: str) -> Self:
        """A fault in the value of one option."""
        error = cls(f"{option}: {cause}", **{option: ()})
        error.cause = cause
        return error


class InvalidInput(LunecutError, ValueError):
    """Data or options that cannot be used as given."""


class TooLarge(InvalidInput):
    """Input past a stated limit."""


class NotFound(LunecutError):
    """No such dataset, edit, model, version, alias or job."""


class Conflict(LunecutError):
    """The request clashes with what is stored."""


class NotBetter(Conflict):
    """A promotion's grounds do not hold."""


class JobFailed(LunecutError):
    """A job that was waited for failed or was cancelled."""


class Busy(LunecutError):
    """The job queue is full."""


class Unavailable(LunecutError):
    """Something that the request needs is down for now."""


class Unauthenticated(LunecutError):
    """The request carries no valid key."""


class Forbidden(LunecutError):
    """The caller may not do this."""


def listed(valid: Collection[str], given: str) -> str:
    """The valid names, for a message: those most like the one given, then the others while there is room."""
    shown: list[str] = []
    for name in dict.fromkeys([*get_close_matches(given[:100], valid), *valid]):
        if sum(map(len, shown)) + 2 * len(shown) > LISTED_CHARACTERS:
            return f"{', '.join(shown)} and {len(valid) - len(shown):,} more"
        shown.append(repr(name[:60]))
    return ", ".join(shown)
