"""An error."""

from lunecut.records import Record


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the remedy."""
    cause: str | None = None
    """Given with `options`: the cause alone, for a form that offers those options in its own words."""
    options: dict[str, list[str]] | None = None
    """The options that can settle the refusal, each with the values to choose from if those depend on the data."""
