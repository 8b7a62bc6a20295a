"""Which date says when a row happened, which others count as time before it, and which rows are too new."""

import re
from itertools import permutations
from typing import Literal

import numpy as np

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells import telling
from lunecut.data.cells.columns import Categories, Column, Columns
from lunecut.data.cells.dates import DAY_SECONDS, PARTS, are_numbered_times, date_part
from lunecut.data.cells.naming import name_words

FEWEST_TIMES = 5
NEARLY_ALL = 0.9
MAX_DAYS_OF_UNNAMED_EVENTS = 30 * 365  # dates that span more, in no order, are births
WIDER = 1.5  # how much more time the starts of contracts span than what happens under them, at the least
SHORT = 0.2  # how long a call or a trip is, at most, beside the hours in which they start
MAX_PAIRED_CLOCKS = 8
SERIAL_DAYS = 32_874, 54_789  # 1990 and 2050, as a spreadsheet counts
QUIET, SURE_COUNT = 0.1, 12  # chance gives a tenth of twelve expected rows once in 12,000 times
LEAST_RIPE = 0.3  # of the rows
TOO_NEW = "the latest rows are too new"

_NAMES_NO_EVENT = re.compile(
    r"birth|geburt|naiss|nacim|nasc|joined|signup|regist|enrol|expir|renew|cancel|churn|terminat|matur|deadline"
    r"|founded|built|manufact|\b(dob|born|bday|join|sign|since|hired?|due|end|until|last|first|next|prev|previous"
    r"|earliest|opened|closed|death|died|valid|released?)\b"
)
_NAMES_EVENT = re.compile(
    r"^(date|time|date ?time|datum|fecha|day|month|period|ts|dt)$|time ?stamp"
    r"|\b(created|event|transaction|trans|txn|order|purchase|invoice|visit|application|snapshot|observed|seen)\b"
    r"|\b(incident|accident|claim|loss|occurred)\b"
)
_NAMES_NUMBERED_TIME = re.compile(r"time ?stamp|\b(date|datetime|epoch|unix|ts|at)\b")
_NAMES_DAY = re.compile(r"(?<!to )\bdate$")
_NAMES_SNAPSHOT = re.compile(r"\b(snapshot|as ?of|cut ?off|extract(ed)?|report(ing)?|observation|reference|scoring)\b")


def find_time(columns: Columns) -> str | None:
    """The date of the event. The values rule out the starts of what it is part of, and names settle the rest."""
    dates = _written(columns, "date_format")
    ranks: dict[str, tuple[bool, bool, bool, float]] = {}
    for column, values in columns.by_name.items():
        name, is_date = " ".join(name_words(column)), column in dates
        if not isinstance(values, np.ndarray) or not (is_date or _NAMES_NUMBERED_TIME.search(name)):
            continue
        known = values[~np.isnan(values)]
        if _NAMES_NO_EVENT.search(name) or len(known) < max(NEARLY_ALL * len(values), 1):
            continue
        if not (is_date or are_serial_days(column, known) or are_numbered_times(known)):
            continue
        count, others = len(np.unique(known)), [other for other in dates.values() if other is not values]
        is_snapshot = _NAMES_SNAPSHOT.search(name) or any(_follows(values, other) for other in others)
        is_event, steps = bool(_NAMES_EVENT.search(name)), np.diff(known)
        in_order = (steps >= 0).all() or (steps <= 0).all()
        is_recent = is_event or in_order or not is_date or np.ptp(known) <= MAX_DAYS_OF_UNNAMED_EVENTS
        if is_recent and (count >= FEWEST_TIMES or is_snapshot):
            ranks[column] = (count == 1, not is_event, not in_order, -float(np.median(known)))
    events = [dates[name] for name in ranks if name in dates and not ranks[name][0]]
    for name in [name for name in ranks if name in dates]:
        if any(_follows(event, dates[name]) and WIDER * _span(event) < _span(dates[name]) for event in events):
            del ranks[name]
    return min(ranks, key=ranks.__getitem__, default=None)


def are_serial_days(name: str, numbers: Column) -> bool:
    """As a spreadsheet saves dates that have lost their format."""
    if isinstance(numbers, Categories) or not _NAMES_DAY.search(" ".join(name_words(name))):
        return False
    return bool(SERIAL_DAYS[0] <= np.fmin.reduce(numbers) <= np.fmax.reduce(numbers) <= SERIAL_DAYS[1])


def find_distances(columns: Columns, time: str | None, classes: Integers) -> dict[str, str]:
    """A curve over the calendar is flat for every row to come, so other dates count as days before the row's time.

    Gives each such date, and each clock that starts something, with the column that it precedes.
    """
    later, dates = _ends_of_starts(_written(columns, "clock")), _written(columns, "date_format")
    if time is None:
        return later
    if (times := dates.pop(time, None)) is not None:
        return later | {name: time for name, days in dates.items() if not _is_seasonal(days, times, classes)}
    serial = [name for name, own in columns.by_name.items() if name not in dates and are_serial_days(name, own)]
    return later | {name: time for name in serial if name != time and time in serial}


def unripe_rows(times: Floats, classes: Integers) -> Mask | None:
    """The latest rows, if they have had no time to show the rarer classes, as a new loan has had none to default.

    Such classes are then all but absent from a last stretch of the rows, as they were from no earlier one.
    """
    order = np.flatnonzero(~np.isnan(times))
    order = order[times[order].argsort(kind="stable")]
    counts = np.append(0, (classes[order] != np.bincount(classes).argmax()).cumsum())
    cuts = np.flatnonzero(np.diff(times[order])) + 1  # rows of one time stay together
    cuts = cuts[(cuts >= LEAST_RIPE * len(order)) & (counts[cuts] < cuts / 2)]
    expected = counts[cuts] / cuts * (len(order) - cuts)
    quiet = cuts[(expected >= SURE_COUNT) & (counts[-1] - counts[cuts] <= QUIET * expected)]
    if not len(quiet):
        return None
    # The share sinks for a while before it is nothing, so the cut goes back for as long as a fall shows.
    cut = int(quiet[0])
    stretch = min(len(order) - cut, cut // 2)
    while len(earlier := cuts[cuts < cut]):
        share = counts[cut] / cut
        falls = (counts[earlier] - share * earlier) / np.sqrt(share * earlier * (1 - earlier / cut))
        if falls.max() < telling.BEYOND_CHANCE:
            break
        cut = int(earlier[falls.argmax()])
    in_earlier_stretches = counts[stretch : cut + 1] - counts[: max(cut + 1 - stretch, 0)]
    if in_earlier_stretches.min(initial=cut) <= QUIET * stretch * counts[cut] / cut:
        return None  # they come in bursts
    return times >= float(times[order[cut]])


def _written(columns: Columns, notation: Literal["date_format", "clock"]) -> dict[str, Floats]:
    """The columns of dates, or those of clocks."""
    return {
        name: values
        for name, values in columns.by_name.items()
        if isinstance(values, np.ndarray) and getattr(columns.notation(name), notation)
    }


def _is_seasonal(days: Floats, times: Floats, classes: Integers) -> bool:
    """Whether a date's weekday, month or hour tells more than its distance does, as the day of an arrival may."""
    rows = telling.spread(np.flatnonzero(~np.isnan(days)), telling.NUMBER_ROWS)
    cycles = [part for part, (_, period) in PARTS.items() if len(rows) and np.ptp(days[rows]) > 1.5 * period]
    by_part = [telling.by_value(date_part(days[rows], part).astype(np.intp), classes[rows]) for part in cycles]
    return any(by_part) and max(by_part) > telling.by_order(times - days, classes)


def _ends_of_starts(clocks: dict[str, Floats]) -> dict[str, str]:
    """The clocks that another follows closely. What they add to that one is how long the thing took."""
    ends: dict[str, str] = {}
    for (start, starts), (end, ends_at) in permutations(list(clocks.items())[:MAX_PAIRED_CLOCKS], 2):
        lengths = (ends_at - starts)[~np.isnan(starts + ends_at)] % DAY_SECONDS
        is_free = start not in ends and start not in ends.values() and end not in ends
        if is_free and len(lengths) and 0 < np.quantile(lengths, NEARLY_ALL).item() < SHORT * _span(starts):
            ends[start] = end
    return ends


def _follows(later: Floats, earlier: Floats) -> bool:
    gaps = (later - earlier)[~np.isnan(later - earlier)]
    return len(gaps) > 0 and bool(np.mean(gaps >= 0) >= NEARLY_ALL)


def _span(values: Floats) -> float:
    """Without the outer tenths, where a placeholder such as 9999-12-31 would be."""
    known = values[~np.isnan(values)]
    low, high = np.quantile(known[:: 1 + len(known) // telling.NUMBER_ROWS], [1 - NEARLY_ALL, NEARLY_ALL]).tolist()
    return float(high - low)
