"""Names, numbers and dates as a reader wants to see them."""

import json
import math
from datetime import timedelta

from lunecut.data.cells.dates import DAY_SECONDS, EPOCH
from lunecut.data.cells.feature import Feature

DIGITS = 4


def json_quoted(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def name_text(name: str) -> str:
    return name if name.isidentifier() and name.isprintable() else json_quoted(name)


def rounded(number: float, spread: float = math.inf) -> float:
    """To four digits of the number, or of `spread` if that is finer."""
    size = min(abs(number), spread) or abs(number)
    if not 1e-300 < size < 1e300:
        return number
    return round(float(number), DIGITS - 1 - math.floor(math.log10(size)))


def number_text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def date_text(days: float) -> str | None:
    """ISO 8601 to the second, or None beyond the calendar."""
    try:
        moment = EPOCH + timedelta(seconds=round(days * DAY_SECONDS))
    except (OverflowError, ValueError):
        return None
    return moment.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")


def unit_text(feature: Feature) -> str | None:
    """What the feature's numbers count, where its cells do not show that."""
    unit = "seconds" if feature.clock else None
    return f"{unit or 'days'} before {name_text(feature.before.column)}" if feature.before else unit


def quantity_text(feature: Feature) -> str:
    """What stands for the feature's number in a formula."""
    name = name_text(feature.name)
    name = f"{name_text(feature.before.column)} - {name}" if feature.before else name
    return f"seconds({name})" if feature.clock else f"days({name})" if feature.before else name


def value_text(feature: Feature, value: float) -> str:
    return (date_text(value) if feature.date_format else None) or number_text(value)
