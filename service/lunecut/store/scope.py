"""Hide from a limited key what it may not touch.

The conditions are added to every query of its sessions. So lists leave those things out, and an id is not found
whether it came in a path, a query, a body or a form.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, event, false, func, or_, select
from sqlalchemy.orm import ORMExecuteState, Session, with_loader_criteria

from lunecut.store.actor import KeyScope
from lunecut.store.schema import DatasetRow, EditRow, JobRow, VersionRow


def limit_session(session: Session, key_name: str | None, key_scope: KeyScope) -> None:
    # Plain tables, since the conditions would otherwise be added to their own subqueries.
    upload, dataset = DatasetRow.__table__.alias(), DatasetRow.__table__.alias()
    is_given = upload.c.id.in_(key_scope.datasets) | _matches(upload.c.name, key_scope.datasets)
    own = select(upload.c.id).where(is_given | (upload.c.author == key_name))
    reached = select(dataset.c.id).where(dataset.c.id.in_(own) | dataset.c.origin_id.in_(own))
    is_own_edit = JobRow.model.is_(None) & (JobRow.dataset_id.in_(reached) | (JobRow.author == key_name))
    conditions = {
        DatasetRow: DatasetRow.id.in_(reached),
        EditRow: EditRow.source_id.in_(reached) | (EditRow.author == key_name),
        JobRow: _matches(JobRow.model, key_scope.models) | is_own_edit,
        VersionRow: _matches(VersionRow.model, key_scope.models),
    }
    options = [with_loader_criteria(table, condition, include_aliases=True) for table, condition in conditions.items()]

    @event.listens_for(session, "do_orm_execute")
    def add_conditions(query: ORMExecuteState) -> None:
        if not (query.is_insert or query.is_column_load or session.info.get("is_unlimited")):
            query.statement = query.statement.options(*options)


@contextmanager
def unlimited(session: Session) -> Iterator[None]:
    """For a check that must take everyone's rows into account, and shows none of them."""
    session.info["is_unlimited"] = True
    try:
        yield
    finally:
        del session.info["is_unlimited"]


def _matches(name: Any, patterns: tuple[str, ...]) -> ColumnElement[bool]:
    """Not with LIKE, which on SQLite ignores case."""
    each = (func.substr(name, 1, len(one) - 1) == one[:-1] if one[-1] == "*" else name == one for one in patterns)
    return or_(false(), *each)
