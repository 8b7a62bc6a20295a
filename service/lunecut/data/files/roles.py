"""Which columns name a row, tie it to others, and say when it happened."""

import re
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.core.options.reading import ROLES, ReadOptions
from lunecut.core.records import Floats, Integers
from lunecut.data.cells import telling
from lunecut.data.cells.columns import Categories, Column
from lunecut.data.cells.kinds import ENOUGH_ROWS, are_handed_out, digits_of, is_telling, may_be_keys
from lunecut.data.cells.naming import (
    POSSIBLE_SUBJECT,
    SUBJECT,
    Naming,
    may_name_identifier,
    name_words,
    names_a_code,
    naming,
)
from lunecut.data.cells.spelling import MISSING_ANYWHERE
from lunecut.data.cells.times import find_time
from lunecut.data.files import arrays
from lunecut.data.files.description import (
    GROUP,
    IDENTIFIER,
    ROW_NUMBER,
    ColumnDescription,
    ColumnKind,
    Roles,
    TableDescription,
)
from lunecut.data.files.grid import marker_spellings
from lunecut.data.files.names import find_column, match_columns, quoted
from lunecut.data.files.numbers import plain_numbers
from lunecut.data.files.table import Table, TableColumn
from lunecut.data.rows.likeness import distances
from lunecut.errors import InvalidInput

FEWEST_GROUPS = 5  # one for each fold
NEARLY_ALL = 0.95  # a few rows exported twice leave an id an id
# An employee with a handful of rows is what they are about. One with hundreds handled them, as a department does.
MAX_ROWS_OF_POSSIBLE_SUBJECT = 50
FEWEST_DIGITS, SURE_DIGITS = 5, 7  # of a number that may name a subject whatever it is called, and of one that does
CLOSER = 0.25  # one subject's rows differ by less than this share of what neighbouring numbers' rows do

_ID = "id|uid|uuid|guid|identifier|no|nr|nbr|num|number|nummer|key|ref|hash"

_NAMES_ANY_SUBJECT = re.compile(rf"({SUBJECT}|{POSSIBLE_SUBJECT})({_ID}|code)|id({SUBJECT}|{POSSIBLE_SUBJECT})")
_NAMES_SUBJECT = re.compile(rf"({SUBJECT})({_ID})|id({SUBJECT})|id|uid|pid|mrn")
_MAY_NAME_SUBJECT = re.compile(rf"({SUBJECT})(name|email)?|email")
_TOPICS = {"subject", "account"}  # in words, these are a message's subject and a ledger's account
# Personal data, and places in a file, are no names to log a row by.
_NO_ID = {"name", "email", "phone", "mobile", "ssn", "card", "passport", "national", "tax", "row", "rows", "rowindex"}
_NO_ID |= {"index", "idx", "rownames", "rowname", "unnamed", "obs", "instant"}


class Tally(NamedTuple):
    distinct: int
    filled: int


def chosen_roles(names: list[str], label: str, given: ReadOptions, like: TableDescription | None) -> dict[str, str]:
    """The roles that need no finding, each with its column, or with "" for none."""
    chosen = {}
    for role in ROLES:
        if (name := getattr(given, role)) is not None:
            chosen[role] = name and find_column(name, names, role)
            if chosen[role] == label:
                raise InvalidInput(
                    f"Column {quoted(label)} is the label, so it cannot be the {role}.",
                    "Set label=.",
                    **{"label": names, role: names},
                )
        elif like and like.roles:
            earlier = getattr(like.roles, role)
            is_dropped = role == "time" and match_columns(
                [*given.categorical, *given.text, *given.ignored], [earlier or ""]
            )
            chosen[role] = earlier if earlier in names and earlier != label and not is_dropped else ""
    if (time := chosen.get("time")) and time in (chosen.get("id"), chosen.get("group")):
        raise InvalidInput(
            f"Column {quoted(time)} is the time, so it cannot be the id or the group.", "Choose another.", time=names
        )
    return chosen


def implied_kinds(
    chosen: dict[str, str], earlier: dict[str, ColumnKind], asked: dict[str, ColumnKind]
) -> dict[str, ColumnKind]:
    """The kinds that need no inferring: those asked for, those of an earlier file, and those that a role implies."""
    kinds: dict[str, ColumnKind] = {name: "ignored" for role in ("id", "group") if (name := chosen.get(role))}
    kinds |= earlier | asked
    if time := chosen.get("time"):
        if asked.get(time, "numeric") != "numeric":
            raise InvalidInput(
                f"Column {quoted(time)} is the time, so it cannot be {asked[time]}.",
                "Set time= to another column or to nothing, or leave it out of training with exclude.",
                time=(),
            )
        kinds[time] = "numeric"
    return kinds


def with_roles(
    table: Table, chosen: dict[str, str], inferred: Collection[str] = (), like: TableDescription | None = None
) -> Table:
    """Find the other roles, and take ids and groups out of the features, unless the user gave them a kind.

    Only `inferred` columns become ignored. The others keep the kind that earlier versions read them by.
    """
    description, by_name = table.description, dict(table.by_name)
    free = [column for column in description.columns if column.name not in (chosen.get("group"), chosen.get("time"))]
    tally_of = cache(partial(_tally, table))  # which reads a whole column, and an id is asked about twice
    row_id = chosen["id"] if "id" in chosen else _find_id(table, free, tally_of)
    if description.options.group == "":
        subjects = []
    elif like and like.roles:
        subjects = [column.name for column in like.columns if column.reason == GROUP]
    else:
        subjects = [name for name in _subjects(table, free, tally_of) if name != row_id or "id" in chosen]
    time = chosen["time"] if "time" in chosen else find_time(table.readable().only({c.name for c in free} - {row_id}))
    roles = Roles(id=row_id or None, group=chosen.get("group", next(iter(subjects), None)) or None, time=time or None)
    reasons = {roles.id: IDENTIFIER} | dict.fromkeys([*subjects, roles.group], GROUP)
    options = description.options
    learned = set(match_columns([*options.numeric, *options.categorical, *options.text], list(by_name)).values())
    # An id whose parts tell the label is text, and stays a feature.
    described = like.columns if like else [] if "id" in chosen else description.columns
    learned |= {
        column.name for column in described if column.kind == "text" and not column.reason and column.name == row_id
    }
    columns = []
    for column in description.columns:
        if column.name in reasons and column.name not in learned:
            column = column.model_copy(update={"reason": reasons[column.name]})
            if column.name in inferred:
                by_name[column.name] = column_text(by_name[column.name])
                kept = column.model_dump(include={"name", "missing", "markers", "reason"})
                column = ColumnDescription(kind="ignored", **kept)
        columns.append(column)
    return Table(description.model_copy(update={"columns": columns, "roles": roles}), by_name, table.numbering)


def row_ids(table: Table) -> tuple[str | None, arrays.Cells]:
    """The id column and its cells as text, which are all empty if there is none."""
    name = table.description.role("id")
    return name, pa.nulls(len(table), pa.string()) if name is None else column_text(table.by_name[name])


def groupings(table: Table) -> list[Integers]:
    """Each way in which the table ties rows together, the group first."""
    return [keys(table, name)[0] for name in tying_columns(table.description)]


def tying_columns(description: TableDescription) -> list[str]:
    """The groups, and the id: rows that share one are one thing too."""
    if description.options.group == "":
        return []
    others = [column.name for column in description.columns if column.reason == GROUP]
    names = dict.fromkeys([description.role("group"), *others, description.role("id")])
    return [name for name in names if name is not None]


def times(table: Table) -> Floats | None:
    column = table.by_name[name] if (name := table.description.role("time")) else None
    return column if isinstance(column, np.ndarray) else None


def _subjects(table: Table, columns: list[ColumnDescription], tally_of: Callable[[str], Tally]) -> list[str]:
    """The repeated columns that name what the rows are about, the one with the widest groups first."""
    sure: dict[str, Tally] = {}
    possible: dict[str, Tally] = {}
    for column in columns:
        words = name_words(column.name)
        joined, endings = "".join(words), ("".join(words[-1:]), "".join(words[-2:]))
        is_sure = _NAMES_SUBJECT.fullmatch(joined) and not re.search(r"\d", column.name)
        is_bare = _MAY_NAME_SUBJECT.fullmatch(joined)
        is_named = is_sure or is_bare or any(map(_NAMES_ANY_SUBJECT.fullmatch, endings))
        if column.date_format or column.clock:
            continue
        if not is_named:
            if _numbers_subjects(table, column.name):
                possible[column.name] = tally_of(column.name)
            continue
        if column.kind == "text" or not _may_be_codes(table.by_name[column.name]):
            continue
        if joined in _TOPICS and not arrays.matches(keys(table, column.name)[1], r"\d").all():
            continue
        tally = tally_of(column.name)
        if tally.distinct < tally.filled and _describes_the_row(table, column.name):
            continue
        if is_sure and tally.distinct >= FEWEST_GROUPS:
            sure[column.name] = tally
        elif tally.distinct < ENOUGH_ROWS or (column.kind == "numeric" and tally.distinct > tally.filled / 2):
            continue  # a household's size, or an account's balance
        elif is_bare or tally.filled <= MAX_ROWS_OF_POSSIBLE_SUBJECT * tally.distinct:
            possible[column.name] = tally
    # Beside a customer, an employee or a device describes the row. A bare `id` does not say what the rows are about.
    named = sure if any(len(name) > len("uid") for name in sure) else possible | sure
    repeated = sorted((tally.distinct, name) for name, tally in named.items() if tally.distinct < tally.filled)
    subjects = [name for _, name in repeated]
    others = [column for column in table.description.columns if not column.reason and column.name not in subjects]
    return subjects if others else []  # a table with nothing else is a list of what each one is


def _describes_the_row(table: Table, name: str) -> bool:
    """Whether the values speak against the name: a `guest_number` from 1 to 7 counts guests."""
    (codes, values), classes = keys(table, name), table.labels().codes
    if np.count_nonzero(np.diff(codes)) < len(values):  # each one's rows stand together, and may be sorted by the label
        return False
    if len(values) < ENOUGH_ROWS:
        is_count = isinstance(table.by_name[name], np.ndarray)
        return naming(name) is not Naming.ID and (is_count or is_telling(name, telling.by_value(codes, classes)))
    if (numbers := plain_numbers(values)) is None or (naming(name) is Naming.ID and are_handed_out(numbers)):
        return False
    return is_telling(name, telling.by_order(arrays.per_row(numbers, codes, np.nan), classes))


def _numbers_subjects(table: Table, name: str) -> bool:
    """Whether numbers that repeat name what the rows are about, as a subscriber's does, under any name."""
    column, classes = table.by_name[name], table.labels().codes
    if isinstance(column, Categories) and not may_name_identifier(name) and not names_a_code(name, True):
        if not all(
            text.isascii() and text.lstrip("+").isdigit() and len(text) >= SURE_DIGITS - 1 for text in column.values
        ):
            return False
        values = arrays.per_row(np.array(column.values, float), column.codes, np.nan)
    elif isinstance(column, np.ndarray) and np.fmin.reduce(column[:64]) >= 1000 and _may_be_codes(column):
        values = column
    else:
        return False
    distinct = np.unique(values[~np.isnan(values)])
    is_run = len(distinct) > 1 and distinct[0] >= 1000 and np.mean(np.diff(distinct) == 1) > 0.9
    digits = 0 if is_run else FEWEST_DIGITS
    if len(values) > MAX_ROWS_OF_POSSIBLE_SUBJECT * len(distinct) or not may_be_keys(name, values, classes, digits):
        return False
    rows = values.argsort(kind="stable")[: telling.NUMBER_ROWS]
    others = (
        other[rows]
        for own, other in table.by_name.items()
        if own != name and isinstance(other, Categories | np.ndarray)
    )
    return digits_of(distinct) >= SURE_DIGITS or any(_is_shared(other, values[rows]) for other in others)


def _is_shared(column: Column, numbers: Floats) -> bool:
    """Whether rows with the same number are close in this column, and those with the next are as far apart as any.

    The numbers are sorted. An age follows from a year of birth, but there the next number gives the next age.
    """
    order, steps = np.arange(len(numbers)), np.diff(numbers)
    if not ((steps == 0).any() and (steps > 0).any()):
        return False
    shuffled = np.random.default_rng(0).permutation(order)
    neighbours, strangers = (
        np.nan_to_num(distances(column[rows[1:]], column[rows[:-1]])) for rows in (order, shuffled)
    )
    within, between = neighbours[steps == 0].mean(), neighbours[steps > 0].mean()
    return bool(np.mean(strangers > 0) > 0.3 and within < CLOSER * between and between > strangers.mean() / 2)


def _find_id(table: Table, columns: list[ColumnDescription], tally_of: Callable[[str], Tally]) -> str | None:
    candidates = [
        column.name
        for wanted in (Naming.ID, Naming.SERIAL)
        for column in columns
        if (column.reason in (IDENTIFIER, ROW_NUMBER) or (column.kind == "text" and wanted is Naming.ID))
        and naming(column.name) is wanted
        and _NO_ID.isdisjoint(name_words(column.name))
    ]
    best, most = None, NEARLY_ALL * len(table)
    for name in candidates:
        if most < len(table) and (distinct := tally_of(name).distinct) > most:
            best, most = name, distinct
    return best


def _may_be_codes(column: TableColumn) -> bool:
    return not isinstance(column, np.ndarray) or not any(
        (np.nan_to_num(part) % 1).any() for part in (column[:64], column)
    )


def _tally(table: Table, name: str) -> Tally:
    cells = _given(table, name)
    filled = len(cells) - cells.null_count
    return Tally(filled if arrays.surely_differ(cells) else len(cells.drop_null().unique()), filled)


def keys(table: Table, name: str) -> tuple[Integers, arrays.Cells]:
    """Each row's index into the column's distinct texts, or -1 where the cell is missing, and those texts."""
    return arrays.encoded(_given(table, name))


def _given(table: Table, name: str) -> arrays.Cells:
    markers = [*MISSING_ANYWHERE, *table.description.options.missing]
    return arrays.without(column_text(table.by_name[name]), marker_spellings(markers))


def column_text(column: TableColumn) -> arrays.Cells:
    return arrays.as_text(arrays.from_column(column))
