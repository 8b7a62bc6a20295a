"""A date is a number: days since 1970."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal, TypeAlias

import numpy as np

from lunecut.core.records import Floats

DatePart: TypeAlias = Literal["weekday", "month", "hour"]
PARTS: dict[DatePart, tuple[int, float]] = {"weekday": (7, 7), "month": (12, 365.25), "hour": (24, 1)}
"""How many values each part has, and after how many days they come round again."""
HALF_MILLISECOND = 0.5 / 86_400_000  # so that a full hour is not rounded into the one before

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ISO_FORMAT = "%Y-%m-%d"
LATEST_YEAR = 2068  # the latest that two digits mean to strptime
FIRST_DAY, END_OF_DAYS = -719_162, 2_932_897  # the years 1 to 9999
_NAIVE_EPOCH, _DAY = EPOCH.replace(tzinfo=None), timedelta(days=1)


def days_of(moment: date) -> float:
    """In UTC, unless the moment has a time zone."""
    if not isinstance(moment, datetime):
        return float((moment - EPOCH.date()).days)
    return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) / _DAY


def days_since_epoch(text: str, date_format: str, latest_year: int = LATEST_YEAR) -> float:
    """Read ISO 8601 or the given format, in which two digits mean no year after `latest_year`. Raises ValueError."""
    try:
        return days_of(datetime.fromisoformat(text.strip()))
    except ValueError:
        moment = datetime.strptime(text.strip(), date_format)
    if "%y" in date_format:
        moment = moment.replace(year=latest_year - (latest_year - moment.year) % 100)
    return days_of(moment)


def date_part(days: Floats, part: DatePart) -> Floats:
    """In UTC, counting from 0: Monday, January or midnight. NaN stays NaN."""
    days = days.clip(FIRST_DAY, END_OF_DAYS) + HALF_MILLISECOND
    if part == "month":
        months = np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)
        return np.asarray(months % 12 + 0 * days)
    return np.asarray(np.floor(days + 3) % 7 if part == "weekday" else np.floor(days * 24) % 24)
