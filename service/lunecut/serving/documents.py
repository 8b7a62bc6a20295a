"""simdjson, which reads an array of numbers without making a Python object for each."""

from typing import Any

import numpy as np
import simdjson

from lunecut.errors import InvalidInput
from lunecut.records import Floats


class DocumentParser:
    """Keeps one parser's buffers from request to request."""

    def __init__(self) -> None:
        self.parser = simdjson.Parser()

    def parse(self, body: bytes) -> Any:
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
        return np.frombuffer(array.as_buffer(of_type="d"))
    except (TypeError, ValueError):
        return None


parse_document = DocumentParser().parse
