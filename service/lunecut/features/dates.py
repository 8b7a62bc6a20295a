"""A date is a number: days since 1970."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def days_since_epoch(text: str, date_format: str) -> float:
    """Read ISO 8601 or the given format, as UTC unless the text has an offset. Raises ValueError."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = datetime.strptime(text.strip(), date_format)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)
