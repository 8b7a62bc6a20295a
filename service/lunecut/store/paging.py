"""Lists, a page at a time."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from lunecut.wire.paging import Item, Page


def page_of(
    session: Session,
    query: Select[Any],
    key: InstrumentedAttribute[Any],
    cursor: str | int | None,
    limit: int,
    describe: Callable[[Any], Item],
    rising: bool = False,
) -> Page[Item]:
    """By falling key, which is newest first, unless `rising`."""
    if cursor is not None:
        query = query.where(key > cursor if rising else key < cursor)
    rows = session.scalars(query.order_by(key if rising else key.desc()).limit(limit + 1)).all()
    following = str(getattr(rows[limit - 1], key.key)) if len(rows) > limit else None
    return Page(items=[describe(row) for row in rows[:limit]], next=following)
