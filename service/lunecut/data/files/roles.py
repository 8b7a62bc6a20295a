"""Which columns name a row, tie it to others, and say when it happened."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.core.options.reading import ROLES, ReadOptions
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import MISSING_ANYWHERE
from lunecut.data.files import arrays
from lunecut.data.files.description import ColumnDescription, ColumnKind, Roles, TableDescription
from lunecut.data.files.grid import marker_spellings
from lunecut.data.files.identifiers import ENOUGH_ROWS, GROUP, IDENTIFIER, ROW_NUMBER, Naming, name_words, naming
from lunecut.data.files.names import find_column, match_columns, quoted
from lunecut.data.files.table import Table, TableColumn
from lunecut.errors import InvalidInput

FEWEST_GROUPS = 5  # one for each fold
FEWEST_TIMES = 5
NEARLY_ALL = 0.95  # a few rows exported twice leave an id an id
# An employee with a handful of rows is what they are about. One with hundreds handled them, as a department does.
MAX_ROWS_OF_POSSIBLE_SUBJECT = 50
MAX_DAYS_OF_UNNAMED_EVENTS = 30 * 365  # dates that span more, in no order, are births

_SUBJECT = (
    "customer|cust|client|patient|household|hh|account|acct|user|member|subject|subj|participant|respondent|person"
    "|individual|subscriber|borrower|applicant|policyholder|cardholder|visitor|guest|donor|shopper|buyer|consumer"
    "|kunden?|klant|konto|cliente|paciente|patienten|usuario|utilisateur"
)
_POSSIBLE_SUBJECT = (
    "employee|emp|student|pupil|child|family|driver|player|speaker|passenger|candidate|company|firm|animal|pat"
    "|device|machine|engine|vehicle|card|loan|policy|contract|subscription|application|claim|case|ticket|order"
    "|invoice|booking|transaction|session|visit|encounter|admission|stay|conversation|sample|specimen|lesion"
)
_ID = "id|uid|uuid|guid|identifier|no|nr|nbr|num|number|nummer|key|ref|hash"
_NAMES_ANY_SUBJECT = re.compile(rf"({_SUBJECT}|{_POSSIBLE_SUBJECT})({_ID}|code)|id({_SUBJECT}|{_POSSIBLE_SUBJECT})")
_NAMES_SUBJECT = re.compile(rf"({_SUBJECT})({_ID})|id({_SUBJECT})|id|uid|pid|mrn")
_MAY_NAME_SUBJECT = re.compile(rf"({_SUBJECT})(name|email)?|email")
_TOPICS = {"subject", "account"}  # in words, these are a message's subject and a ledger's account
# Personal data, and places in a file, are no names to log a row by.
_NO_ID = {"name", "email", "phone", "mobile", "ssn", "card", "passport", "national", "tax", "row", "rows", "rowindex"}
_NO_ID |= {"index", "idx", "rownames", "rowname", "unnamed", "obs", "instant"}

_NAMES_NO_EVENT = re.compile(
    r"birth|geburt|naiss|nacim|nasc|joined|signup|regist|enrol|expir|renew|cancel|churn|terminat|matur|deadline"
    r"|founded|built|manufact|\b(dob|born|bday|join|sign|since|hired?|due|end|until|last|first|next|prev|previous"
    r"|earliest|opened|closed|death|died|valid|released?)\b"
)
_NAMES_EVENT = re.compile(
    r"^(date|time|date ?time|datum|fecha|day|month|period|ts|dt)$|time ?stamp"
    r"|\b(created|event|transaction|trans|txn|order|purchase|invoice|visit|application|snapshot|observed|seen)\b"
)
_NAMES_NUMBERED_TIME = re.compile(r"time ?stamp|\b(date|datetime|epoch|unix|ts|at)\b")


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
    description, cells = table.description, dict(table.cells)
    free = [column for column in description.columns if column.name not in (chosen.get("group"), chosen.get("time"))]
    row_id = chosen["id"] if "id" in chosen else _find_id(table, free)
    if description.options.group == "":
        subjects = []
    elif like and like.roles:
        subjects = [column.name for column in like.columns if column.reason == GROUP]
    else:
        subjects = [name for name in _subjects(table, free) if name != row_id or "id" in chosen]
    time = chosen["time"] if "time" in chosen else _find_time(table, [one for one in free if one.name != row_id])
    roles = Roles(id=row_id or None, group=chosen.get("group", next(iter(subjects), None)) or None, time=time or None)
    reasons = {roles.id: IDENTIFIER} | dict.fromkeys([*subjects, roles.group], GROUP)
    options = description.options
    given_a_kind = match_columns([*options.numeric, *options.categorical, *options.text], list(cells)).values()
    columns = []
    for column in description.columns:
        if column.name in reasons and column.name not in given_a_kind:
            column = column.model_copy(update={"reason": reasons[column.name]})
            if column.name in inferred:
                cells[column.name] = column_text(cells[column.name])
                column = ColumnDescription(
                    name=column.name, kind="ignored", missing=column.missing, reason=column.reason
                )
        columns.append(column)
    return Table(description.model_copy(update={"columns": columns, "roles": roles}), cells)


def row_ids(table: Table) -> tuple[str | None, arrays.Cells]:
    """The id column and its cells as text, which are all empty if there is none."""
    name = table.description.role("id")
    return name, pa.nulls(len(table), pa.string()) if name is None else column_text(table.cells[name])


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
    column = table.cells[name] if (name := table.description.role("time")) else None
    return column if isinstance(column, np.ndarray) else None


def _subjects(table: Table, columns: list[ColumnDescription]) -> list[str]:
    """The repeated columns that name what the rows are about, the one with the widest groups first."""
    sure: dict[str, Tally] = {}
    possible: dict[str, Tally] = {}
    for column in columns:
        words = name_words(column.name)
        joined, endings = "".join(words), ("".join(words[-1:]), "".join(words[-2:]))
        is_sure = _NAMES_SUBJECT.fullmatch(joined) and not re.search(r"\d", column.name)
        is_bare = _MAY_NAME_SUBJECT.fullmatch(joined)
        is_named = is_sure or is_bare or any(map(_NAMES_ANY_SUBJECT.fullmatch, endings))
        if not is_named or column.kind == "text" or column.date_format or not _may_be_codes(table.cells[column.name]):
            continue
        if joined in _TOPICS and not arrays.matches(keys(table, column.name)[1], r"\d").all():
            continue
        tally = _tally(table, column.name)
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


def _find_id(table: Table, columns: list[ColumnDescription]) -> str | None:
    candidates = [
        column.name
        for wanted in (Naming.ID, Naming.SERIAL)
        for column in columns
        if column.reason in (IDENTIFIER, ROW_NUMBER)
        and naming(column.name) is wanted
        and _NO_ID.isdisjoint(name_words(column.name))
    ]
    best, most = None, NEARLY_ALL * len(table)
    for name in candidates:
        if most < len(table) and (distinct := _tally(table, name).distinct) > most:
            best, most = name, distinct
    return best


def _find_time(table: Table, columns: list[ColumnDescription]) -> str | None:
    """The date that is named as an event, or else the first that could be one."""
    found: list[tuple[bool, bool, int, str]] = []
    for column in columns:
        values, name = table.cells[column.name], " ".join(name_words(column.name))
        if not isinstance(values, np.ndarray) or not (column.date_format or _NAMES_NUMBERED_TIME.search(name)):
            continue
        known = values[~np.isnan(values)]
        if _NAMES_NO_EVENT.search(name) or len(known) < 0.9 * len(values) or len(np.unique(known)) < FEWEST_TIMES:
            continue
        if not column.date_format and not _are_numbered_times(known):
            continue
        is_event, steps = bool(_NAMES_EVENT.search(name)), np.diff(known)
        in_order = (steps >= 0).all() or (steps <= 0).all()
        if is_event or in_order or not column.date_format or np.ptp(known) <= MAX_DAYS_OF_UNNAMED_EVENTS:
            found.append((not is_event, not in_order, len(found), column.name))
    return min(found)[-1] if found else None


def _are_numbered_times(numbers: Floats) -> bool:
    """Dates written as 20240131, or seconds to nanoseconds since 1970, between 1990 and 2100."""
    spans = [(1990e4, 2100e4), *((6.3e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]
    return any(low <= numbers.min() and numbers.max() <= high for low, high in spans)


def _may_be_codes(column: TableColumn) -> bool:
    return not isinstance(column, np.ndarray) or not (np.nan_to_num(column) % 1).any()


def _tally(table: Table, name: str) -> Tally:
    codes, values = keys(table, name)
    return Tally(len(values), int(np.count_nonzero(codes >= 0)))


def keys(table: Table, name: str) -> tuple[Integers, arrays.Cells]:
    """Each row's index into the column's distinct texts, or -1 where the cell is missing, and those texts."""
    markers = [*MISSING_ANYWHERE, *table.description.options.missing]
    return arrays.encoded(arrays.without(column_text(table.cells[name]), marker_spellings(markers)))


def column_text(column: TableColumn) -> arrays.Cells:
    if isinstance(column, Categories):
        return arrays.from_categories(column)
    return arrays.as_text(arrays.from_numpy(column, np.isnan(column))) if isinstance(column, np.ndarray) else column
