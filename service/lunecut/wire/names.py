"""What things are called, and what users may call them."""

from collections.abc import Mapping
from typing import Any

PRODUCTION = "production"
IDENTIFIER = r"[A-Za-z0-9_-]{1,64}"
MODEL_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
ALIAS_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,99}"  # never a number, so that /v2 can tell it from a version
MAX_VERSION = 999_999_999
REQUEST_PREFIX = "r"  # or an id in the log's CSV may look like a number, and one such as 9e3923690414 crashes pandas 2
IN_WORDS = {
    f"^{IDENTIFIER}$": "Use up to 64 letters, digits, dashes and underscores",
    f"^{MODEL_NAME}$": "Use up to 100 letters, digits, dots, dashes and underscores, and start with a letter or digit",
    f"^{ALIAS_NAME}$": "Use up to 100 letters, digits, dots, dashes and underscores, and start with a letter",
}
CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"


def beside(own: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Lunecut's columns and then the user's, of which one with the name of one of Lunecut's becomes `input_NAME`."""
    joined = dict(own)
    for name, column in inputs.items():
        free = name
        while free in joined or (free != name and free in inputs):
            free = f"input_{free}"
        joined[free] = column
    return joined
