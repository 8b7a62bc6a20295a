"""A page of a list."""

from typing import Generic, TypeVar

from lunecut.records import Record

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """The `cursor` of the next page, or null on the last."""
