"""Several tables as one: whether they can be, what that one is like, and their columns end to end."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from lunecut.core.options.reading import ROLES
from lunecut.data.cells.columns import Categories, Column, Texts
from lunecut.data.cells.spelling import Spellings, match_labels
from lunecut.data.files.description import ColumnDescription, Roles, TableDescription
from lunecut.data.files.names import match_columns, quoted
from lunecut.errors import InvalidInput

LIKE = "Upload it with like= set to the first dataset."


def joint_description(tables: Sequence[tuple[str, TableDescription]], exclude: Collection[str]) -> TableDescription:
    """Each table comes with what to call it. The first sets the order of the columns, and how later files are read.

    A column that nothing is learned from may be absent from some of the tables, or be of another kind there.
    """
    (_, first), *others = tables
    if not others:
        return first
    every = list(dict.fromkeys(column.name for _, table in tables for column in table.columns))
    excluded = set(match_columns(list(exclude), every).values())
    for title, table in others:
        if table.label != first.label:
            raise InvalidInput(f"The label of {title} is {quoted(table.label)}, not {quoted(first.label)}.", LIKE)
    roles = _joint_roles(tables)
    by_name = [{column.name: column for column in table.columns} for _, table in tables]
    columns = []
    for name in every:
        found = [own.get(name) for own in by_name]
        is_spare = name in excluded or (name in (roles.id, roles.group) and any(one and one.reason for one in found))
        columns.append(_joint_column(found, [title for title, _ in tables], is_spare))
    classes = Counter(first.classes)
    for _, table in others:
        known = list(classes)
        find = Spellings(known).find
        for label, rows in table.classes.items():
            classes[label if (place := find(label)) is None else known[place]] += rows
    joint = {
        "rows": classes.total(),
        "classes": dict(classes.most_common()),
        "columns": columns,
        "roles": roles,
        "unlabelled_rows": sum(table.unlabelled_rows for _, table in tables),
        "warnings": list({(one.column, one.kind): one for _, table in tables for one in table.warnings}.values()),
    }
    return first.part(TableDescription).model_copy(update=joint)


def _joint_roles(tables: Sequence[tuple[str, TableDescription]]) -> Roles:
    """A role that any of the tables has holds for all."""
    roles: dict[str, str] = {}
    for title, table in tables:
        for role in ROLES:
            if (name := getattr(table.roles, role, None)) and roles.setdefault(role, name) != name:
                raise InvalidInput(f"The {role} of {title} is {quoted(name)}, not {quoted(roles[role])}.", LIKE)
    return Roles(**roles)


def _joint_column(found: list[ColumnDescription | None], titles: list[str], is_spare: bool) -> ColumnDescription:
    present = [column for column in found if column]
    first, kinds = present[0], [_kind(column) for column in found]
    reason = next((column.reason for column in present if column.reason), None)
    is_alike = len(set(kinds)) == 1 and (not reason or all(column.reason for column in present))
    if not (is_alike or is_spare or all(column.reason for column in present)):
        kinds = [f"ignored ({one.reason})" if one and one.reason else _kind(one) for one in found]
        odd = next(place for place, kind in enumerate(kinds) if kind != kinds[0])
        remedy = "Leave" if None in found else f"{LIKE} Or leave"
        raise InvalidInput(
            f"Column {quoted(first.name)} is {kinds[odd]} in {titles[odd]}, but {kinds[0]} in {titles[0]}.",
            f"{remedy} the column out with exclude.",
            exclude=[first.name],
        )
    missing = sum(column.missing for column in present)
    if len({_kind(column) for column in present}) == 1:
        return first.model_copy(update={"missing": missing, "reason": reason})
    return ColumnDescription(name=first.name, kind="ignored", missing=missing, reason=reason or "excluded")


def _kind(column: ColumnDescription | None) -> str:
    if column is None or not column.date_format:
        return column.kind if column else "absent"
    return "a date in UTC" if column.has_offsets() and not column.local_time else "a date"


def stacked(columns: Sequence[Column]) -> Column:
    """The columns are of one kind."""
    coded = [column for column in columns if isinstance(column, Categories)]
    return stacked_categories(coded) if coded else np.concatenate(columns)  # type: ignore[arg-type]


def stacked_categories(columns: Sequence[Categories]) -> Categories:
    """A category is spelled as in the first table that has it."""
    places: dict[str, int] = {}
    codes = []
    for column in columns:
        own = match_labels(column, list(places)) if places and not isinstance(column, Texts) else column
        codes.append(np.array([*(places.setdefault(value, len(places)) for value in own.values), -1])[own.codes])
    return type(columns[0])(np.concatenate(codes).astype(np.int32), list(places))
