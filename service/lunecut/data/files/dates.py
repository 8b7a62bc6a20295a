"""A file's column of dates or clocks, read in the way that fits most of its cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.records import Floats, Integers
from lunecut.data.cells import dates
from lunecut.data.cells.dates import DAY, LATEST_YEAR, Clock, Order
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.numbers import Quantities, first_rows

_ZONE = r"Z|[+-]\d\d(?::?\d\d)?"


def read_dates(
    cells: Cells, order: Order | None = None, latest_year: int | None = None, local_time: bool = True
) -> Quantities:
    """Trimmed text as dates. The order of day and month is the given one, or else the one that fits most cells."""
    if (quick := _iso_dates(cells, local_time)) is not None:
        return quick
    codes, distinct = arrays.encoded(cells)
    day_codes, day_texts, time_codes, time_texts = _halves(distinct)
    days = dates.read_days(day_texts, order, latest_year or LATEST_YEAR)
    times = np.array([dates.time_of_day(text, local_time) for text in time_texts], float)
    moments = (arrays.per_row(days.values, day_codes, np.nan) * DAY + arrays.per_row(times, time_codes, np.nan)) / DAY
    is_open, is_swappable, is_future = (~np.isnan(moments) & arrays.per_row(own, day_codes, False) for own in days[2:])
    examples = np.flatnonzero(is_open if is_open.any() else ~np.isnan(moments))
    return Quantities(
        arrays.per_row(moments, codes, np.nan),
        date_format=dates.format_of(distinct[examples[0].item()].as_py() if len(examples) else "", days.order),
        local_time=local_time,
        doubts=first_rows(
            day_first=arrays.per_row(is_swappable, codes, False),
            latest_year=arrays.per_row(is_future & (latest_year is None), codes, False),
        ),
    )


def read_clocks(cells: Cells, clock: Clock) -> Floats:
    """Trimmed text as seconds, and NaN where it is no clock."""
    codes, distinct = arrays.encoded(cells)
    seconds = np.array([dates.clock_seconds(text, clock) for text in distinct.to_pylist()], float)
    return arrays.per_row(seconds, codes, np.nan)


def clock_text(seconds: Floats) -> Cells:
    codes, distinct = arrays.encoded(arrays.from_column(seconds))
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


def iso_text(days: Floats) -> Cells:
    """Dates alone if all are at midnight, and otherwise with seconds or milliseconds."""
    gaps = np.isnan(days)
    moments = np.rint(np.where(gaps, 0, days) * DAY).astype(np.int64)
    if not (moments % DAY).any():
        return arrays.from_numpy((moments // DAY).astype(np.int32), gaps).view(pa.date32()).cast(pa.string())
    unit, step = ("ms", 1) if (moments % 1000).any() else ("s", 1000)
    text = arrays.from_numpy(moments // step, gaps).view(pa.timestamp(unit)).cast(pa.string())
    return pc.replace_substring(text, " ", "T")


def _iso_dates(cells: Cells, local_time: bool) -> Quantities | None:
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
    days = np.where(arrays.present(cells), arrays.to_numpy(microseconds, np.int64, 0) // 1000 / DAY, np.nan)
    return Quantities(days, date_format=dates.format_of(example, "ymd"), local_time=local_time)
