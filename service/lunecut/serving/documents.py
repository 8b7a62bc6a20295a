"""simdjson, which reads an array of numbers without making a Python object for each."""

import re
from typing import Any

import numpy as np
import simdjson

from lunecut.errors import InvalidInput
from lunecut.records import Floats

BULK_BYTES = 4096  # below this, msgspec is quicker
# simdjson's quick path takes only numbers, so a null is overwritten with one that is too large to be a value.
NULL, GAP_TEXT = np.frombuffer(b"null", np.uint8), np.frombuffer(b"9e99", np.uint8)
GAP = float(GAP_TEXT.tobytes())
LAST_ARRAY = re.compile(rb'"\s*:\s*\[')


class DocumentParser:
    """Keeps one parser's buffers from request to request."""

    def __init__(self) -> None:
        self.parser = simdjson.Parser()

    def parse(self, body: bytes) -> Any:
        marked = _with_gaps_as_numbers(body)
        try:
            try:
                return self.parser.parse(marked)
            except RuntimeError:  # a traceback still holds a part of the last document
                self.parser = simdjson.Parser()
                return self.parser.parse(marked)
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
    numbers[(numbers == GAP).nonzero()] = np.nan
    return numbers


def _with_gaps_as_numbers(body: bytes) -> bytes:
    """Only in an array after the last quote, where nothing can be text, and only if it holds no true or false."""
    tail = max(0, body.rfind(b'"'))
    if body.find(b"n", tail) < 0 or not LAST_ARRAY.match(body, tail):
        return body
    if body.find(b"t", tail) >= 0 or body.find(b"f", tail) >= 0:
        return body
    marked = np.frombuffer(body + b"   ", np.uint8).copy()
    words = np.flatnonzero(marked[tail:] == NULL[0])[:, None] + np.arange(tail, tail + len(NULL))
    if (marked[words] != NULL).any():
        return body
    marked[words] = GAP_TEXT
    return marked.tobytes()


parse_document = DocumentParser().parse
