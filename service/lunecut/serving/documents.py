"""simdjson, which reads an array of numbers without making a Python object for each."""

import re
from typing import Any

import numpy as np
import simdjson

from lunecut.errors import InvalidInput
from lunecut.records import Floats

BULK_BYTES = 4096  # below this, msgspec is quicker
# simdjson's quick path takes only numbers, so a null is rewritten as one that is too large to be accepted as a value.
GAP_TEXT = b" -7e307 "
GAP = float(GAP_TEXT)
LAST_ARRAY = re.compile(rb'"\s*:\s*\[')


class DocumentParser:
    """Keeps one parser's buffers from request to request."""

    def __init__(self) -> None:
        self.parser = simdjson.Parser()

    def parse(self, body: bytes) -> Any:
        body = _with_gaps_as_numbers(body)
        try:
            try:
                return self.parser.parse(body)
            except RuntimeError:  # a traceback still holds a part of the last document
                self.parser = simdjson.Parser()
                return self.parser.parse(body)
        except (ValueError, RuntimeError) as error:
            raise not_json(error) from None


def not_json(error: Exception) -> InvalidInput:
    return InvalidInput(f"The body is not valid JSON ({str(error).rstrip('.')}). Send null for a missing value.")


def flat_numbers(array: Any) -> Floats | None:
    """The numbers of a possibly nested array, or None if it holds anything else."""
    try:
        numbers = np.frombuffer(array.as_buffer(of_type="d"))
    except (TypeError, ValueError):
        return None
    return np.where(numbers == GAP, np.nan, numbers) if numbers.min(initial=0) <= GAP else numbers


def _with_gaps_as_numbers(body: bytes) -> bytes:
    """Only in an array after the last quote, where nothing can be text, and only if it holds no true or false."""
    tail = max(0, body.rfind(b'"'))
    if body.find(b"n", tail) < 0 or not LAST_ARRAY.match(body, tail):
        return body
    if body.find(b"t", tail) >= 0 or body.find(b"f", tail) >= 0:
        return body
    return body[:tail] + body[tail:].replace(b"null", GAP_TEXT)


parse_document = DocumentParser().parse
