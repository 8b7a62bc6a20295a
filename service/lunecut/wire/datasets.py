"""A dataset, and the options of an upload."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from lunecut.core.options.editing import EditOptions
from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Record
from lunecut.data.files.description import TableDescription
from lunecut.wire.names import IDENTIFIER

Identifier = Annotated[str, Field(pattern=f"^{IDENTIFIER}$")]
SMALL_CELLS = 500_000  # editing or training on these takes seconds, and little memory
MAX_NAME = 200
DatasetName = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]*$")]
RowCells = dict[str, int | float | str | None]


def name_of_file(file_name: str) -> str:
    """As much of it as a dataset's name can hold."""
    return "".join(filter(str.isprintable, file_name))[:MAX_NAME]


class AppliedEdit(Record):
    edit_id: str
    source_digest: str
    options: EditOptions
    """A user's own decisions show as an empty list. They are the flagged rows of the edit."""
    flagged: int
    """The rows that were removed or relabelled."""
    reviewed: int = 0
    """The rows that were decided in a review. If `options` has a rule, that dealt with the other flagged rows."""


class Dataset(TableDescription):
    id: str
    name: str
    digest: str
    """SHA-256 of the column names, kinds and values."""
    file_digest: str | None = None
    """SHA-256 of the uploaded file. Null for an edited dataset, and for an upload to 0.1.0."""
    author: str | None
    """The name of the key that asked for it."""
    created_at: datetime
    origin_id: str | None
    """For an edited dataset, the upload that it comes from, while that exists."""
    edits: list[AppliedEdit]

    def upload_digest(self) -> str:
        return self.edits[0].source_digest if self.edits else self.digest

    def is_small(self) -> bool:
        return self.rows * len(self.columns) <= SMALL_CELLS


class UploadQuery(ReadOptions):
    name: DatasetName | None = None
    """By default the file's name, if a form gives one."""
    like: Identifier | None = None
    """Read the file as this dataset was read."""
    replaces: Identifier | None = None
    """An earlier reading of the same file. It is deleted, unless it has a report, a review, a job or a version."""
