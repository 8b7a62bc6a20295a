"""What is asked of a report and its review, and what is answered."""

from typing import Annotated, Literal

from pydantic import Field

from lunecut.records import Record
from lunecut.store.edits import Edit, Fate
from lunecut.store.paging import Page
from lunecut.store.reviews import MAX_COUNT, Action, StoredDecision


class Paging(Record):
    cursor: int = Field(0, ge=0, le=MAX_COUNT)
    """The `next` of the page before."""
    limit: int = Field(100, ge=1, le=1000)
    """The most items in a page."""


class RowsQuery(Paging):
    scope: Literal["flagged", "all"] | None = None
    """By default the flagged rows, or all of them when `id` or `row` is given."""
    id: list[str] = []
    """Only the rows with one of these ids, and those named by `row`."""
    row: list[Annotated[int, Field(ge=0, le=MAX_COUNT)]] = []
    label: str | None = None
    """Only rows of this class."""
    suggested: str | None = None
    """Only rows that seem to be of this class."""
    decision: Action | Literal["decided"] | None = None
    sort: Literal["suspicion", "row", "id", "label"] = "suspicion"
    """`suspicion` has the flagged rows first, and the most suspect first."""
    reverse: bool = False


class Applying(Record):
    undecided: Fate | None = None
    """What becomes of flagged rows without a decision. By default the report's `action`."""


class ChangesQuery(Applying, Paging):
    pass


class Neighbor(Record):
    row: int
    label: str


class RankedRow(Record):
    row: int
    """Counting from 0 in the source dataset."""
    id: str | None
    """Its cell in the dataset's id column."""
    label: str
    suggested: str | None
    """The likeliest other class. Null for a row that the user removed."""
    score: float
    """From 0 to 1: how suspect the label is."""
    flagged: bool
    votes: dict[str, int]
    """A flagged row's skeleton neighbours in each class."""
    neighbors: list[Neighbor]
    """Neighbours that outvoted it."""
    found_in_pass: int | None
    decision: StoredDecision | None
    values: dict[str, float | str | None]


class RankedPage(Page[RankedRow]):
    total: int
    """The rows that fit the filters."""
    before: int
    """How many of those come before this page."""


class ChangedRow(Record):
    id: str | None
    row: int
    label: str
    action: Literal["remove", "relabel"]
    new_label: str | None
    by: Literal["decision", "rule"]
    note: str


class Review(Record):
    revision: int
    """Of the latest decision on the dataset."""
    id_column: str | None
    ranked: int
    """The rows that this report ranks."""
    flagged: int
    left: int
    """Flagged rows without a decision."""
    kept: int
    removed: int
    relabeled: int
    new_classes: list[str]
    applied: Edit | None
    """The latest edit that applied the review, while its dataset exists."""
