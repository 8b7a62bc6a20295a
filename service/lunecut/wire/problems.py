"""An error, and the status of each kind."""

from lunecut import errors
from lunecut.core.records import Record

STATUSES = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
}


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the remedy."""
    code: str | None = None
    """Set where a program may want to tell this refusal from others of its status. Its words never change."""
    cause: str | None = None
    """Given with `options`: the cause alone, for a form that offers those options in its own words."""
    options: dict[str, list[str]] | None = None
    """The options that can settle the refusal, each with the values to choose from if those depend on the data."""


class InferenceError(Record):
    """The Open Inference Protocol's form, under /v2."""

    error: str
