"""A page of a list."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field

from lunecut.core.records import Record

Item = TypeVar("Item")
PAGE, MAX_PAGE = 100, 1000
PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE, description="The most items in a page.")]


# For each `Page[...]` pydantic would search every loaded module for source to take docstrings from, a second in all.
class Page(Record, Generic[Item], use_attribute_docstrings=False):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")
