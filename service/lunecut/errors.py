"""What can go wrong. Each message is a short sentence that names the cause and the remedy."""

from collections.abc import Collection
from difflib import get_close_matches

LISTED_CHARACTERS = 600


class LunecutError(Exception):
    """A fault that the user can act on."""


class InvalidInput(LunecutError, ValueError):
    """Data or options that cannot be used as given."""


class TooLarge(InvalidInput):
    """Input past a stated limit."""


class NotFound(LunecutError):
    """No such dataset, edit, model, version, alias or job."""


class Conflict(LunecutError):
    """The request clashes with what is stored."""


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
