"""What both JSON formats share: how a body is refused, and how a reply is written."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import orjson

from lunecut.data.cells.feature import Feature
from lunecut.data.cells.spelling import folded
from lunecut.errors import InvalidInput

BULK_BYTES = 2**13  # below this, a Python object for each cell costs less than the calls to numpy that spare them
NOT_JSON = (ValueError, msgspec.DecodeError, RecursionError)
# Whoever sends one of these expects it to count: for the layout of the cells, their meaning, or who answers.
WEIGHTY_KEYS = {
    *("columns", "column_names", "features", "feature_names", "names", "fields", "header", "headers", "schema"),
    *("order", "orient", "transposed", "data", "instances", "records"),
    *("missing", "decimal", "day_first", "date_format", "numeric", "categorical", "version", "alias"),
}


def to_json(value: Any) -> bytes:
    """orjson writes an array of numbers as it is, in half the time that a list of them takes."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def not_json(error: Exception) -> InvalidInput:
    return InvalidInput(f"The body is not valid JSON ({str(error).rstrip('.')}). Send null for a missing value.")


def refuse_keys(unknown: Mapping[str, Any], features: Sequence[Feature]) -> None:
    """An unknown key, such as a caller's own id, is passed over unless its sender would expect it to count."""
    names = {folded(feature.name) for feature in features} if unknown else set()
    for key, value in unknown.items():
        if value is not None and (key.lower() in WEIGHTY_KEYS or _lists_any(value, names)):
            raise InvalidInput(
                f"The key {key[:40]!r} is not read, so the answer would not be the one you mean. Leave it out, name "
                "the features in each row or tensor, and put options in the query string."
            )


def _lists_any(value: Any, names: set[str]) -> bool:
    containers = [value] if isinstance(value, list | dict) else []
    while containers:
        container = containers.pop()
        for item in [*container, *container.values()] if isinstance(container, dict) else container:
            if isinstance(item, list | dict):
                containers.append(item)
            elif isinstance(item, str) and folded(item) in names:
                return True
    return False
