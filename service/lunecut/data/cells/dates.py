"""A date is a number of days since 1970, and a clock a number of seconds. This is the one parser of their text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from math import isnan, nan
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lunecut.core.records import Floats, Mask

DatePart: TypeAlias = Literal["weekday", "month", "hour"]
PARTS: dict[DatePart, tuple[int, float]] = {"weekday": (7, 7), "month": (12, 365.25), "hour": (24, 1)}
"""How many values each part has, and after how many days they come round again."""
Order: TypeAlias = Literal["dmy", "mdy", "ymd"]
Clock: TypeAlias = Literal["h:mm", "m:ss"]
"""What a clock of two parts means. One of three parts is always hours, minutes and seconds."""

DAY_SECONDS = 86_400
DAY = 1000 * DAY_SECONDS  # in milliseconds, the finest step that days in a float64 hold in every year
HALF_MILLISECOND = 0.5 / DAY  # so that a full hour is not rounded into the one before
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ISO_FORMAT = "%Y-%m-%d"
LATEST_YEAR = 2068  # the latest that two digits mean to strptime
YEARS_AHEAD = 10
FIRST_DAY, END_OF_DAYS = -719_162, 2_932_897  # the years 1 to 9999
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_NAIVE_EPOCH, _ONE_DAY = EPOCH.replace(tzinfo=None), timedelta(days=1)
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(MONTHS, 1) for size in (3, 9)} | {"sept": 9}
_MONTH = "|".join(sorted(_MONTH_NUMBERS, key=lambda name: (-len(name), name)))
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? +)?"
_SHAPES = [
    rf"{_WEEKDAY}(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/. 年]+(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?"
    rf"[-/., 月]+(?P<c>\d{{4}}|\d\d?)[.日]?",
    rf"(?P<a>\d\d)(?P<b>{_MONTH})(?P<c>\d{{4}}|\d\d)",  # 31JAN2024
    r"(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)",  # 20240131T120000
    rf"(?P<a>(?:1[5-9]|20)\d\d)[-/](?P<b>\d\d|{_MONTH})",  # a month stands for its first day
    rf"(?P<b>\d\d|{_MONTH})[-/ ](?P<c>(?:1[5-9]|20)\d\d)",
]
_FLAGS = re.ASCII | re.IGNORECASE
_DAYS = [re.compile(shape, _FLAGS) for shape in _SHAPES]
_TIME = re.compile(
    r"(?:T|,? +|_)(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?",
    _FLAGS,
)
DAY_AND_TIME = "(?i)^(?P<day>" + re.sub(r"\?P<\w+>", "?:", "|".join(_SHAPES)) + ")(?P<time>(?:[T,_ ].*)?)$"
"""Cuts a date in two. A file has far fewer different days and times than moments, so it reads each of those once."""
_DAY_AND_TIME = re.compile(DAY_AND_TIME, re.ASCII)
_NO_DATE = re.compile(r"\d+\.\d+\.\d|\d\.\d+\.\d\d|\d\d\.\d\.\d\d|\d+ \d+ \d\d?|\d+")  # versions, and plain numbers
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?|(?P<minus>-))?(?P<a>\d{1,5}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?"
    r"(?:[.,](?P<fraction>\d{1,9}))? ?(?:(?P<half>[ap])\.?m\.?)?",
    _FLAGS,
)


class WrittenDay(NamedTuple):
    """The three parts of a day, as they are written. A month alone lacks the first or the last."""

    a: str
    b: str
    c: str

    @property
    def order(self) -> Order | None:
        """None if the text leaves it open."""
        if len(self.a) == 4 and self.a.isdigit():
            return "ymd"
        return "mdy" if self.a.isalpha() else "dmy" if self.b.isalpha() or not self.a else None

    def short_year(self, order: Order, latest_year: int) -> int:
        """What a year of two digits stands for, and 0 for any other year."""
        year = self.a if (self.order or order) == "ymd" else self.c
        return latest_year - (latest_year - int(year)) % 100 if len(year) <= 2 else 0

    def days(self, order: Order, latest_year: int) -> float:
        """NaN if there is no such day."""
        parts = dict(zip(self.order or order, self, strict=True))
        if len(self.c) == 1 and self.order != "ymd":  # 1.2.3
            return nan
        with suppress(ValueError):
            month = _MONTH_NUMBERS.get(parts["m"].lower()) or int(parts["m"])
            return days_of(date(self.short_year(order, latest_year) or int(parts["y"]), month, int(parts["d"] or 1)))
        return nan


def written_day(text: str) -> WrittenDay | None:
    match = _match_day(text)
    return match and WrittenDay(*(match.groupdict().get(name, "") for name in "abc"))


class Days(NamedTuple):
    """A column's different days, read in the order that fits most of them."""

    values: Floats
    """NaN for a text that is no day."""
    order: Order
    is_open: Mask
    """The text leaves the order open."""
    is_swappable: Mask
    """Day and month could be swapped throughout, and that would change this one."""
    is_future: Mask
    """Its two-digit year was read as one to come, and may well lie a century earlier."""


def read_days(texts: Sequence[str], order: Order | None = None, latest_year: int = LATEST_YEAR) -> Days:
    written, orders = list(map(written_day, texts)), [order] if order else list[Order](["dmy", "mdy", "ymd"])
    readings = {own: np.array([day.days(own, latest_year) if day else nan for day in written]) for own in orders}
    known = {own: days[~np.isnan(days)] for own, days in readings.items()}
    order = max(orders, key=lambda own: len(known[own]))
    rivals = [own for own in orders if own != order and len(known[own]) == len(known[order])]
    if "ymd" in rivals and len(known[order]) > 10 and 3 * np.ptp(known["ymd"]) < np.ptp(known[order]):
        order = "ymd"  # 21-03-14: read from the wrong end, the days of a month would be thirty years
    days, is_day = readings[order], ~np.isnan(readings[order])
    is_open = is_day & np.array([not (day and day.order) for day in written], bool)
    is_tied = order == "dmy" and "mdy" in rivals and is_open.any()
    is_tied = is_tied and "%d.%m" not in format_of(texts[is_open.argmax()], order)  # points never have the month first
    years = is_day * np.array([day.short_year(order, latest_year) if day else 0 for day in written], int)
    # Due dates lie a few years ahead. Further on, or beside the last century's, a year may as well be one of birth.
    last = date.today().year + (0 if ((years > 0) & (years < 2000)).any() else YEARS_AHEAD)
    return Days(days, order, is_open, is_open & (days != readings["mdy" if is_tied else order]), years > last)


def time_of_day(text: str, local_time: bool) -> float:
    """The milliseconds that the text after a day adds to it, or NaN. In `local_time`, an offset changes nothing."""
    if not (match := _TIME.fullmatch(text)):
        return nan if text else 0
    hour, minute, second, fraction, half, zone = match.groups("")
    hours, seconds = _hours(int(hour), half), int(second or 0)
    if hours > 24 or int(minute) >= 60 or seconds > 60:
        return nan
    minutes = hours * 60 + int(minute)
    if zone[:1] in ("+", "-") and not local_time:
        digits = zone[1:].replace(":", "")
        minutes -= int(zone[0] + "1") * (int(digits[:2]) * 60 + int(digits[2:] or 0))
    return (minutes * 60 + seconds) * 1000 + int(f"{fraction}000"[:3])


def day_in(text: str) -> str | None:
    """The day's part of a text that looks like a date."""
    match = _DAY_AND_TIME.match(text)
    is_whole = match and (not match["time"] or _TIME.fullmatch(match["time"])) and not _NO_DATE.fullmatch(text)
    return match["day"] if match and is_whole else None


def looks_like_date(text: str) -> bool:
    return day_in(text) is not None


def days_since_epoch(text: str, date_format: str, latest_year: int = LATEST_YEAR, local_time: bool = False) -> float:
    """Where the text leaves the order of day and month open, the format must settle it. Raises ValueError."""
    text = text.strip()
    with suppress(ValueError):
        return days_of(datetime.fromisoformat(text), local_time)
    match = _DAY_AND_TIME.match(text)
    if match and (day := written_day(match["day"])) and (order := day.order or order_of(date_format)):
        days = (day.days(order, latest_year) * DAY + time_of_day(match["time"], local_time)) / DAY
        if not isnan(days):
            return days
    raise ValueError(text)


def days_of(moment: date, local_time: bool = False) -> float:
    if not isinstance(moment, datetime):
        return float((moment - EPOCH.date()).days)
    if local_time and moment.tzinfo:
        moment = moment.replace(tzinfo=None)
    return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) / _ONE_DAY


def order_of(date_format: str) -> Order | None:
    """How a format orders three numbers that could be read in another order. None if it has no such numbers."""
    letters = "".join(re.findall(r"%([dmyY])", date_format))
    orders: dict[str, Order] = {"dmy": "dmy", "dmY": "dmy", "mdy": "mdy", "mdY": "mdy", "ymd": "ymd"}
    return orders.get(letters)


def format_of(example: str, order: Order) -> str:
    """The example with each of its parts replaced by the directive for `strptime`."""
    if not (cut := _DAY_AND_TIME.match(example)) or not (day := written_day(cut["day"])):
        return ISO_FORMAT
    matches = filter(None, [_match_day(cut["day"]), _TIME.fullmatch(example, cut.end("day"))])
    parts = {name: (match.span(name), text) for match in matches for name, text in match.groupdict().items() if text}
    directives = {"hour": "%I" if "half" in parts else "%H", "minute": "%M", "second": "%S", "fraction": "%f"}
    directives |= {"half": "%p", **{name: f"%{role}" for name, role in zip("abc", day.order or order, strict=True)}}
    for name, ((start, end), text) in reversed(parts.items()):
        if name == "zone":
            directives[name] = "%Z" if text.upper() in ("UTC", "GMT") else "%z"
        elif name == "weekday":
            directives[name] = "%a" if len(text) == 3 else "%A"
        elif name in day._fields and text.isalpha():
            directives[name] = "%b" if len(text) <= 3 else "%B"
        elif name in day._fields and len(text) == 4:
            directives[name] = "%Y"
        example = example[:start] + directives[name] + example[end:]
    return example


def clock_seconds(text: str, clock: Clock) -> float:
    """A time of day such as `1:05 PM`, or a duration such as `2 days 01:30:00`. NaN for other text."""
    if not (match := _CLOCK.fullmatch(text)):
        return nan
    days, minus, a, b, c, fraction, half = match.groups("")
    if not (c or half) and (clock == "m:ss" or fraction):
        a, b, c = "0", a, b
    seconds = (_hours(int(a), half) * 60 + int(b)) * 60 + float(f"0{c}.{fraction}")
    return -seconds if minus else int(days or 0) * DAY_SECONDS + seconds


def clock_of(texts: list[str]) -> Clock | None:
    """How these are written, if most are clocks. Two parts are minutes and seconds where hours make no sense."""
    matches = [match for match in map(_CLOCK.fullmatch, texts) if match]
    if len(matches) <= len(texts) / 2:
        return None
    short = [int(match["a"]) for match in matches if not (match["c"] or match["half"])]
    is_mixed = len(matches) / 2 < len(short) < len(matches)  # as 45:12 and 1:02:03 are in a list of films
    is_minutes = short and (is_mixed or max(short) > 24) and max(short) < 60
    return "m:ss" if is_minutes else "h:mm"


def clock_text(seconds: float) -> str:
    minutes, milliseconds = divmod(round(abs(seconds) * 1000), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
    return "-" + text if seconds < 0 else text


def are_numbered_times(numbers: Floats) -> bool:
    """Dates written as 20240131, or seconds to nanoseconds since 1970, between 1990 and 2100."""
    spans = [(1990e4, 2100e4), *((6.3e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]
    return any(low <= numbers.min() and numbers.max() <= high for low, high in spans)


def date_part(days: Floats, part: DatePart) -> Floats:
    """In UTC, counting from 0: Monday, January or midnight. NaN stays NaN."""
    days = days.clip(FIRST_DAY, END_OF_DAYS) + HALF_MILLISECOND
    if part == "month":
        months = np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)
        return np.asarray(months % 12 + 0 * days)
    return np.asarray(np.floor(days + 3) % 7 if part == "weekday" else np.floor(days * 24) % 24)


def _match_day(text: str) -> re.Match[str] | None:
    return next(filter(None, (shape.fullmatch(text) for shape in _DAYS)), None)


def _hours(hour: int, half: str) -> float:
    """NaN for 13 PM."""
    return hour if not half else hour % 12 + 12 * (half[0] in "pP") if hour <= 12 else nan
