"""JSON bodies: their keys, and simdjson, which reads an array of numbers without making a Python object for each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import simdjson

from lunecut.errors import InvalidInput
from lunecut.features.schema import Feature
from lunecut.features.spelling import folded
from lunecut.records import Floats

BULK_BYTES = 4096  # below this, msgspec is quicker
# simdjson's quick path takes only numbers, so a null is overwritten with one that no caller should send.
NULL, GAP_TEXT = np.frombuffer(b"null", np.uint8), np.frombuffer(b"9e99", np.uint8)
GAP = float(GAP_TEXT.tobytes())
LAST_ARRAY = re.compile(rb'"\s*:\s*\[')
# Whoever sends one of these expects it to count: for the layout of the cells, their meaning, or who answers.
WEIGHTY_KEYS = {
    *("columns", "column_names", "features", "feature_names", "names", "fields", "header", "headers", "schema"),
    *("order", "orient", "transposed", "data", "instances", "records"),
    *("missing", "decimal", "day_first", "date_format", "numeric", "categorical", "version", "alias"),
}


class DocumentParser:
    """Keeps one parser's buffers from request to request."""

    def __init__(self) -> None:
        self.parser = simdjson.Parser()

    def parse(self, body: bytes) -> tuple[Any, int]:
        """The document, and how many of its nulls were overwritten with GAP."""
        marked, gaps = _with_gaps_as_numbers(body)
        try:
            try:
                return self.parser.parse(marked), gaps
            except RuntimeError:  # a traceback still holds a part of the last document
                self.parser = simdjson.Parser()
                return self.parser.parse(marked), gaps
        except (ValueError, RuntimeError) as error:
            raise not_json(error) from None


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


def plain(value: Any) -> Any:
    kind = type(value)
    return value.as_list() if kind is simdjson.Array else value.as_dict() if kind is simdjson.Object else value


def flat_numbers(array: Any) -> Floats | None:
    """The numbers of a possibly nested array, or None if it holds anything else."""
    try:
        return np.frombuffer(array.as_buffer(of_type="d"))
    except (TypeError, ValueError):
        return None


def restore_gaps(arrays: Sequence[Floats], gaps: int) -> bool:
    """Puts NaN where the nulls were. False if they cannot be told from a GAP that was sent as a number."""
    for numbers in arrays if gaps else ():
        places = (numbers == GAP).nonzero()[0]
        numbers[places] = np.nan
        gaps -= len(places)
    return not gaps


def are_exact(numbers: Floats) -> bool:
    """False if a long whole number may have lost digits, which a category must not."""
    return not (np.abs(numbers) >= 2**53).any()


def _with_gaps_as_numbers(body: bytes) -> tuple[bytes, int]:
    """Only in an array after the last quote, where nothing can be text, and only if it holds no true or false."""
    tail = max(0, body.rfind(b'"'))
    if body.find(b"n", tail) < 0 or not LAST_ARRAY.match(body, tail):
        return body, 0
    if body.find(b"t", tail) >= 0 or body.find(b"f", tail) >= 0:
        return body, 0
    marked = np.frombuffer(body + b"   ", np.uint8).copy()
    words = np.flatnonzero(marked[tail:] == NULL[0])[:, None] + np.arange(tail, tail + len(NULL))
    if (marked[words] != NULL).any():
        return body, 0
    marked[words] = GAP_TEXT
    return marked.tobytes(), len(words)


parse_document = DocumentParser().parse
