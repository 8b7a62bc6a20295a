"""What is asked of a report's rows and its review, and what is answered."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lunecut.core.records import ClassName, Record
from lunecut.learning.editing.report import Estimate
from lunecut.wire.datasets import RowCells
from lunecut.wire.edits import Edit, RowAction
from lunecut.wire.paging import PAGE, Page, PageSize

ReviewAction = Literal[RowAction, "undecided"]
RowOrder = Literal["suspicion", "row", "id", "label"]
MAX_COUNT = 2**31 - 1
RowNumber = Annotated[int, Field(ge=0, le=MAX_COUNT)]


class NewRuling(Record):
    row: RowNumber | None = None
    """The row's number in this report."""
    id: str | int | None = None
    """Or its cell in the dataset's id column."""
    action: ReviewAction
    """`keep` confirms the label. `undecided` takes a decision back, or only leaves a note."""
    label: ClassName | None = Field(None, min_length=1, max_length=1000)
    """For `relabel`. By default the suggested class."""
    new_class: bool = False
    """Accept a label that is not a class yet."""
    note: str = Field("", max_length=2000, pattern=r"^[^\x00]*$")
    replaces: int | None = Field(None, ge=1, le=MAX_COUNT)
    """The `revision` of the row's decision, if it has one. Nobody replaces a decision that they have not seen."""

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.row is None and self.id is None:
            raise ValueError("Name the row, by id or by row")
        if self.action != "relabel" and (self.label or self.new_class):
            raise ValueError("Only relabel takes a label. Set action to 'relabel', or leave the label out")
        return self


class StoredRuling(Record, from_attributes=True):
    revision: int
    """Counts the dataset's decisions from 1."""
    edit_id: str
    """The report that it was made on."""
    row: int
    id: str | None
    action: ReviewAction
    label: str | None
    """The new label, for `relabel`."""
    note: str
    author: str | None
    created_at: datetime


class Paging(Record):
    cursor: int = Field(0, ge=0, lt=2**62)
    """The `next` of the page before."""
    limit: PageSize = PAGE


class RowsQuery(Paging):
    scope: Literal["flagged", "unflagged", "all"] | None = None
    """By default the flagged rows, or all of them when `id`, `row` or `search` is given."""
    id: list[str] = []
    """Only the rows with one of these ids, and those named by `row`."""
    row: list[RowNumber] = []
    search: str | None = Field(None, max_length=1000)
    """And the rows whose id has this text in it, in upper or lower case."""
    label: str | None = None
    """Only rows of this class."""
    suggested: str | None = None
    """Only rows that seem to be of this class."""
    decision: ReviewAction | Literal["decided"] | None = None
    sort: RowOrder = "suspicion"
    """`suspicion` has the flagged rows first, and the most suspect first."""
    reverse: bool = False


class QuestionsQuery(Record):
    limit: PageSize = 10


class ReviewChoice(Record):
    undecided: RowAction
    """What becomes of flagged rows without a decision."""


class ApplyRequest(Record):
    undecided: RowAction | None = None
    """What becomes of flagged rows without a decision. By default the review's own choice."""
    revision: int | None = Field(None, ge=0, le=MAX_COUNT)
    """The review's `revision` when you last saw it. Nothing is applied if someone has decided a row since."""


class ChangesQuery(Paging):
    undecided: RowAction | None = None
    """As for applying."""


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
    """The likeliest other class. Null if nothing speaks for one, and for a row that the user removed."""
    score: float
    """From 0 to 1: how suspect the label is."""
    flagged: bool
    votes: dict[str, int]
    """Its skeleton neighbours in each class, if the rule itself flagged it."""
    neighbors: list[Neighbor]
    """Neighbours that outvoted it."""
    found_in_pass: int | None
    decision: StoredRuling | None
    values: RowCells


class RankedPage(Page[RankedRow], use_attribute_docstrings=True):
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
    undecided: RowAction
    """What becomes of them, unless applying says otherwise. Until it is chosen, the report's `action`."""
    estimate: Estimate | None
    """Null for a report that decisions do not teach, such as the vote's."""
    kept: int
    removed: int
    relabeled: int
    new_classes: list[str]
    applied: Edit | None
    """The latest edit that applied the review, while its dataset exists."""
