"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read back without it."""

import pyarrow.compute as pc

from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells

# Text that already has such an apostrophe gets one more, so that reading can always take one away.
_FORMULA = r"^'*[=+\-@\t\r]"
_HARMLESS = r"^[+\-]((\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?)?$"


def escaped(cells: Cells) -> Cells:
    risky = arrays.matches(cells, _FORMULA)
    if not risky.any():
        return cells
    risky &= ~arrays.matches(cells, _HARMLESS)
    return pc.if_else(arrays.from_numpy(risky), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescaped(cells: Cells) -> Cells:
    if not arrays.to_mask(pc.starts_with(cells, "'")).any():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA[1:]})", r"\1", max_replacements=1)
