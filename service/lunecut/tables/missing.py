"""How people write that a cell is missing."""

from collections.abc import Iterable

import pyarrow.compute as pc

from lunecut.tables import arrays
from lunecut.tables.arrays import Cells

_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"]

ANYWHERE = frozenset(["?", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "NaT", *_ERRORS])
"""In any column. `None` and `-` are not here, since they make good categories."""

AMONG_NUMBERS = frozenset(marker.lower() for marker in ANYWHERE) | {
    *("none", "nil", "n.a.", "n.a", "n.d.", "n/d", "-nan", "(null)", "(blank)", "#na", "??", "???"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "$-", "$ -", "0000-00-00", "0000-00-00 00:00:00"),
}
"""In a column of numbers or dates, in any letter case."""

_AMONG_NUMBERS = arrays.from_texts(sorted(AMONG_NUMBERS))


def without_markers(cells: Cells) -> Cells:
    return arrays.blanked(cells, arrays.to_mask(pc.is_in(pc.ascii_lower(cells), value_set=_AMONG_NUMBERS)))


def without(cells: Cells, markers: Iterable[str]) -> Cells:
    """Also -999.0 where the marker is -999."""
    spellings = [spelling for marker in markers for spelling in (marker.strip(), f"{marker}.0", f"{marker}.00")]
    return arrays.blanked(cells, arrays.to_mask(pc.is_in(cells, value_set=arrays.from_texts(spellings))))
