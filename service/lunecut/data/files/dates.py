"""A file's column of dates or clocks, read in the way that fits most of its cells."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells import dates
from lunecut.data.cells.dates import DAY, ISO_FORMAT, LATEST_YEAR, Clock, Order
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells

YEARS_AHEAD = 10
_ZONE = r"Z|[+-]\d\d(?::?\d\d)?"


@dataclass(frozen=True)
class Dates:
    values: Floats
    """NaN where the cell is empty or no date."""
    date_format: str
    swappable: int | None = None
    """If day and month could be swapped throughout: a row that this would change."""
    future: int | None = None
    """A row whose two-digit year was read as one to come, and may well lie a century earlier."""


def read_dates(
    cells: Cells, order: Order | None = None, latest_year: int | None = None, local_time: bool = True
) -> Dates:
    """Trimmed text as dates. The order of day and month is the given one, or else the one that fits most cells."""
    if (quick := _iso_dates(cells, local_time)) is not None:
        return quick
    codes, distinct = arrays.encoded(cells)
    day_codes, day_texts, time_codes, time_texts = _halves(distinct)
    written, latest = list(map(dates.written_day, day_texts)), latest_year or LATEST_YEAR
    times = np.array([dates.time_of_day(text, local_time) for text in time_texts], float)
    times = arrays.per_row(times, time_codes, np.nan)

    def reading(order: Order) -> Floats:
        days = np.array([day.days(order, latest) if day else np.nan for day in written], float)
        return np.asarray((arrays.per_row(days, day_codes, np.nan) * DAY + times) / DAY)

    orders: list[Order] = [order] if order else ["dmy", "mdy", "ymd"]
    readings = {order: reading(order) for order in orders}
    fits = {order: np.count_nonzero(~np.isnan(days)) for order, days in readings.items()}
    order = max(orders, key=fits.__getitem__)
    if order != "ymd" and fits.get("ymd") == fits[order] > 10 and 3 * _span(readings["ymd"]) < _span(readings[order]):
        order = "ymd"  # 21-03-14: read from the wrong end, the days of a month would be thirty years
    days = readings[order]
    if not fits[order]:
        return Dates(np.full(len(cells), np.nan), ISO_FORMAT)
    usable = ~np.isnan(days)
    telling = usable & arrays.per_row(np.array([bool(day and not day.order) for day in written]), day_codes, False)
    date_format = dates.format_of(distinct[int((telling if telling.any() else usable).argmax())].as_py(), order)
    swappable = None
    # Nobody puts the month first between points.
    if order == "dmy" and fits.get("mdy") == fits["dmy"] and "%d.%m" not in date_format:
        changed = arrays.per_row(usable & (days != readings["mdy"]), codes, False)
        swappable = int(changed.argmax()) if changed.any() else None
    years = arrays.per_row(np.array([day.short_year(order, latest) if day else 0 for day in written]), day_codes, 0)
    future = arrays.per_row(_doubtful_years(np.where(usable, years, 0)), codes, False)
    doubt = int(future.argmax()) if future.any() and latest_year is None else None
    return Dates(arrays.per_row(days, codes, np.nan), date_format, swappable, doubt)


def read_clocks(cells: Cells, clock: Clock) -> Floats:
    """Trimmed text as seconds, and NaN where it is no clock."""
    codes, distinct = arrays.encoded(cells)
    seconds = np.array([dates.clock_seconds(text, clock) for text in distinct.to_pylist()], float)
    return arrays.per_row(seconds, codes, np.nan)


def clock_text(seconds: Floats) -> Cells:
    codes, distinct = arrays.encoded(arrays.from_numpy(seconds, np.isnan(seconds)))
    return arrays.take(arrays.from_texts(list(map(dates.clock_text, distinct.to_pylist()))), codes)


def _halves(cells: Cells) -> tuple[Integers, list[str], Integers, list[str]]:
    """Each cell's index into the distinct days, those, and the same for the times."""
    # A cut at the first space is several times as quick, and is the same one if it leaves only days before it.
    for pattern in ("^(?P<day>[^ ]*)(?P<time>.*)$", dates.DAY_AND_TIME):
        halves = pc.extract_regex(cells, pattern)
        day_codes, days = arrays.encoded(pc.struct_field(halves, "day"))
        if all(map(dates.written_day, texts := days.to_pylist())):
            break
    time_codes, times = arrays.encoded(pc.struct_field(halves, "time"))
    return day_codes, texts, time_codes, times.to_pylist()


def _doubtful_years(years: Integers) -> Mask:
    """Due dates lie a few years ahead. Further on, or beside the last century's, a year may as well be one of birth."""
    has_last_century = ((years > 0) & (years < 2000)).any()
    return years > date.today().year + (0 if has_last_century else YEARS_AHEAD)


def iso_text(days: Floats) -> Cells:
    """Dates alone if all are at midnight, and otherwise with seconds or milliseconds."""
    gaps = np.isnan(days)
    moments = np.rint(np.where(gaps, 0, days) * DAY).astype(np.int64)
    if not (moments % DAY).any():
        return arrays.from_numpy((moments // DAY).astype(np.int32), gaps).view(pa.date32()).cast(pa.string())
    unit, step = ("ms", 1) if (moments % 1000).any() else ("s", 1000)
    text = arrays.from_numpy(moments // step, gaps).view(pa.timestamp(unit)).cast(pa.string())
    return pc.replace_substring(text, " ", "T")


def _span(days: Floats) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def _iso_dates(cells: Cells, local_time: bool) -> Dates | None:
    """Arrow reads a column of ISO 8601 many times as quickly."""
    head = cells[:1000].drop_null()
    if not len(head) or not dates.looks_like_date(example := head[0].as_py()):
        return None
    zone = re.search(rf":\d\d(?:\.\d+)?({_ZONE})$", example)
    if zone and local_time:
        size = len(zone[1])
        if not arrays.matches(pc.utf8_slice_codeunits(cells, -size).unique().drop_null(), f"^({_ZONE})$").all():
            return None
        head, cells = (pc.utf8_slice_codeunits(text, 0, -size) for text in (head, cells))
    kind = pa.timestamp("us", "UTC" if zone and not local_time else None)
    try:
        head.cast(kind)  # a cast that fails is slow, so try a few cells first
        microseconds = cells.cast(kind).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    days = arrays.to_numpy(microseconds, np.int64, 0) // 1000 / DAY
    return Dates(np.where(arrays.present(cells), days, np.nan), dates.format_of(example, "ymd"))
