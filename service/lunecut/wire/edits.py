"""An edit: what is asked of it, and its report."""

from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from lunecut.core.options.editing import EditOptions
from lunecut.core.records import Record
from lunecut.learning.editing.report import EditSummary
from lunecut.wire.datasets import Identifier

RowAction = Literal["keep", "remove", "relabel"]


class ReviewToApply(Record):
    """All that settles which dataset a review makes."""

    report_id: str
    revision: int
    """Of the last decision that counts."""
    undecided: RowAction
    """What becomes of flagged rows without a decision."""


class AppliedReview(ReviewToApply):
    job_id: str


class Edit(EditSummary):
    id: str
    source_id: str | None
    """Null once that dataset is deleted, and the report's rows with it."""
    dataset_id: str | None
    """The new dataset. Null for a report alone, and once it is deleted."""
    options: EditOptions
    review: AppliedReview | None
    """Set if this edit applied a review."""
    author: str | None = None
    """The name of the key that asked for it."""
    created_at: datetime


class EditRequest(EditOptions):
    report_only: bool = False
    """Make no dataset yet, so that the report can be reviewed first."""
    edit_id: Identifier | None = None
    """Decisions: the report that their row numbers come from."""

    @model_validator(mode="after")
    def _refuse_answers_to_review(self) -> Self:
        if self.report_only and self.answers:
            raise ValueError("A review takes its answers row by row. Leave answers or report_only out")
        return self
