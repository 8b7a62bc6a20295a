"""The options of an upload."""

from typing import Annotated

from pydantic import Field

from lunecut.jobs.requests import DatasetId
from lunecut.options.reading import ReadOptions

MAX_NAME = 200


class UploadQuery(ReadOptions):
    name: Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f]*$")] | None = None
    """By default the file's name, if a form gives one."""
    like: DatasetId | None = None
    """Read the file as this dataset was read."""
    replaces: DatasetId | None = None
    """An earlier reading of the same file. It is deleted, unless it has a report, a review, a job or a version."""
