"""A date is a number: days since 1970."""

from datetime import UTC, date, datetime, timedelta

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
