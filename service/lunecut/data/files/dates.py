"""Dates, in the ways they are written, become days since 1970. A time with an offset counts in UTC."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.dates import ISO_FORMAT, LATEST_YEAR
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells

DAY = 86_400_000  # milliseconds, the finest step that days in a float64 hold in every year

YEARS_AHEAD = 10
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(MONTHS, 1) for size in (3, 9)} | {"sept": 9}
_MONTH = "|".join(sorted(_MONTH_NUMBERS, key=lambda name: (-len(name), name)))
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? +)?"
_TIME = (
    r"(?:(?:T|,? +|_)(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_SHAPES = [
    rf"(?i)^{_WEEKDAY}(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/. 年]+(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?"
    rf"[-/., 月]+(?P<c>\d{{4}}|\d\d?)[.日]?{_TIME}$",
    rf"(?i)^(?P<a>\d\d)(?P<b>{_MONTH})(?P<c>\d{{4}}|\d\d){_TIME}$",  # 31JAN2024
    rf"(?i)^(?P<a>\d{{4}})(?P<b>\d\d)(?P<c>\d\d){_TIME[:-1]}$",  # 20240131T120000
    rf"(?i)^(?P<a>(?:1[5-9]|20)\d\d)[-/](?P<b>\d\d|{_MONTH})$",  # a month stands for its first day
    rf"(?i)^(?P<b>\d\d|{_MONTH})[-/ ](?P<c>(?:1[5-9]|20)\d\d)$",
]
_COMPILED = [re.compile(shape, re.ASCII) for shape in _SHAPES]
_DIGIT = re.compile(r"\d")
_VERSION = re.compile(r"\d+\.\d+\.\d|\d\.\d+\.\d\d|\d\d\.\d\.\d\d|\d+ \d+ \d\d?")


@dataclass(frozen=True)
class Dates:
    values: Floats
    """NaN where the cell is empty or no date."""
    date_format: str
    swappable: int | None = None
    """If day and month could be swapped throughout: a row that this would change."""
    future: int | None = None
    """A row whose two-digit year was read as one to come, and may well lie a century earlier."""


def looks_like_date(text: str) -> bool:
    return (
        _DIGIT.search(text) is not None
        and any(shape.match(text) for shape in _COMPILED)
        and not _VERSION.fullmatch(text)
    )


def is_day_first(date_format: str) -> bool | None:
    """None for a format that leaves no doubt."""
    if "%m" not in date_format or "%d" not in date_format or date_format.startswith("%Y"):
        return None
    return date_format.index("%d") < date_format.index("%m")


def read_dates(
    cells: Cells, day_first: bool | None = None, known_format: str | None = None, latest_year: int | None = None
) -> Dates:
    """Trimmed text as dates. The order of day and month is the given one, or else the one that fits most cells."""
    if (quick := _iso_dates(cells)) is not None:
        return quick
    codes, distinct = arrays.encoded(cells)
    fields = _Fields(distinct, latest_year or LATEST_YEAR)
    if day_first is not None:
        orders = ["dmy" if day_first else "mdy"]
    elif known_format and known_format.startswith("%y"):
        orders = ["ymd"]
    elif known_format and (known := is_day_first(known_format)) is not None:
        orders = ["dmy" if known else "mdy"]
    else:
        orders = ["dmy", "mdy", "ymd"]
    readings = {order: fields.days(order) for order in orders}
    fits = {order: np.count_nonzero(~np.isnan(days)) for order, days in readings.items()}
    order = max(orders, key=fits.__getitem__)
    if order != "ymd" and fits.get("ymd") == fits[order] > 10 and 3 * _span(readings["ymd"]) < _span(readings[order]):
        order = "ymd"  # 21-03-14: read from the wrong end, the days of a month would be thirty years
    days = readings[order]
    if not fits[order]:
        return Dates(np.full(len(cells), np.nan), ISO_FORMAT)
    usable = ~np.isnan(days)
    example = distinct[int((usable & fields.open_order if (usable & fields.open_order).any() else usable).argmax())]
    date_format = _format_of(example.as_py(), order)
    swappable = None
    # Nobody puts the month first between points.
    if order == "dmy" and fits.get("mdy") == fits["dmy"] and "%d.%m" not in date_format:
        changed = arrays.per_row(usable & (days != readings["mdy"]), codes, False)
        swappable = int(changed.argmax()) if changed.any() else None
    future = arrays.per_row(_doubtful_years(np.where(usable, fields.short_years(order), 0)), codes, False)
    doubt = int(future.argmax()) if future.any() and latest_year is None else None
    return Dates(arrays.per_row(days, codes, np.nan), date_format, swappable, doubt)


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


def _iso_dates(cells: Cells) -> Dates | None:
    head = cells[:1000].drop_null()
    if not len(head) or not looks_like_date(example := head[0].as_py()):
        return None
    kind = pa.timestamp("us", "UTC" if re.search(r":.*[Z+-]", example) else None)
    try:
        head.cast(kind)  # a cast that fails is slow, so try a few cells first
        microseconds = cells.cast(kind).cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    days = arrays.to_numpy(microseconds, np.int64, 0) // 1000 / DAY
    return Dates(np.where(arrays.present(cells), days, np.nan), _format_of(example, "ymd"))


class _Fields:
    """The three parts of each date, a, b and c as they are written, and its time of day."""

    def __init__(self, cells: Cells, latest_year: int) -> None:
        self.size, self.latest_year = len(cells), latest_year
        self.found: list[tuple[Integers, Cells]] = []
        left = np.arange(self.size)
        for shape in _SHAPES:
            if len(left):
                parts = pc.extract_regex(arrays.take(cells, left), shape)
                matched = arrays.present(parts)
                if matched.any():
                    self.found.append((left[matched], parts.drop_null()))
                left = left[~matched]
        (self.a, a_size), (self.b, b_size), (self.c, self.c_size) = map(self._part, "abc")
        self.year_first = a_size == 4
        self.a_named, self.b_named = a_size < 0, b_size < 0
        self.a[a_size == 0] = 1
        self.c[self.year_first & (self.c_size == 0)] = 1
        self.open_order: Mask = (a_size > 0) & (b_size > 0) & ~self.year_first
        self.time = self._time()

    def days(self, order: str) -> Floats:
        year_first = self.year_first | (self.open_order & (order == "ymd"))
        month_first = self.a_named | (self.open_order & (order == "mdy"))
        year = np.maximum(np.where(year_first, self.a, self.c), self.short_years(order))
        month = np.where(month_first, self.a, self.b)
        day = np.where(year_first, self.c, np.where(month_first, self.b, self.a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1))
        valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        valid &= ~(self.a_named & self.b_named) & (self.year_first | (self.c_size > 1))
        return np.where(valid, ((first + day - 1) * DAY + self.time) / DAY, np.nan)

    def short_years(self, order: str) -> Integers:
        """What each two-digit year stands for, and 0 for other years."""
        year = np.where(self.open_order & (order == "ymd"), self.a, self.c)
        return np.where(~self.year_first & (year < 100), self.latest_year - (self.latest_year - year) % 100, 0)

    def _part(self, name: str) -> tuple[Integers, Integers]:
        """Each part's number, and its count of digits: -1 for a month's name."""
        numbers = self._field(name, lambda text: _MONTH_NUMBERS.get(text.casefold()) or int(text))
        return numbers, self._field(name, lambda text: len(text) if text.isdigit() else -1)

    def _time(self) -> Floats:
        hour, minute, second = (self._field(name, int) for name in ("hour", "minute", "second"))
        half = self._field("half", lambda text: 1 + (text.lower() == "pm"))
        valid = (hour <= np.where(half, 12, 24)) & (minute < 60) & (second <= 60)
        hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
        seconds = (hour * 60 + minute - self._field("zone", _offset_minutes)) * 60 + second
        return np.where(valid, seconds * 1000 + self._field("fraction", lambda text: int(f"{text}00"[:3])), np.nan)

    def _field(self, name: str, convert: Callable[[str], int]) -> Integers:
        numbers = np.zeros(self.size, np.int64)
        for rows, parts in self.found:
            if name in parts.type.names:
                codes, distinct = arrays.encoded(parts.field(name))
                numbers[rows] = np.array([convert(text) if text else 0 for text in distinct.to_pylist()])[codes]
        return numbers


def _offset_minutes(zone: str) -> int:
    digits = zone[1:].replace(":", "")
    return int(zone[0] + "1") * (int(digits[:2]) * 60 + int(digits[2:] or 0)) if zone[0] in "+-" else 0


def _format_of(example: str, order: str) -> str:
    """The example with each of its parts replaced by the directive for `strptime`."""
    match = next(filter(None, (shape.match(example) for shape in _COMPILED)), None)
    if match is None:
        return ISO_FORMAT
    parts = {name: text for name, text in match.groupdict().items() if text}
    a, b = parts.get("a", ""), parts["b"]
    order = "mdy" if a.isalpha() else "ymd" if len(a) == 4 else "dmy" if b.isalpha() or not a else order
    directives = {"minute": "%M", "second": "%S", "fraction": "%f", "half": "%p"}
    directives["hour"] = "%I" if "half" in parts else "%H"
    directives["zone"] = "%Z" if parts.get("zone", "").upper() in ("UTC", "GMT") else "%z"
    directives["weekday"] = "%a" if len(parts.get("weekday", "")) == 3 else "%A"
    for name, role in zip("abc", order, strict=True):
        text = parts.get(name, "")
        if text.isalpha():
            directives[name] = "%b" if len(text) <= 3 else "%B"
        else:
            directives[name] = "%Y" if len(text) == 4 else f"%{role}"
    for name in sorted(parts, key=match.start, reverse=True):
        example = example[: match.start(name)] + directives[name] + example[match.end(name) :]
    return example
