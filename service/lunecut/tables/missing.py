"""Cells that are written as missing become null."""

from collections.abc import Iterable

import pyarrow.compute as pc

from lunecut.features.spelling import MISSING_AMONG_NUMBERS
from lunecut.tables import arrays
from lunecut.tables.arrays import Cells

_AMONG_NUMBERS = arrays.from_texts(sorted(MISSING_AMONG_NUMBERS))


def without_markers(cells: Cells) -> Cells:
    return arrays.blanked(cells, arrays.to_mask(pc.is_in(pc.ascii_lower(cells), value_set=_AMONG_NUMBERS)))


def spelled_out(markers: Iterable[str]) -> set[str]:
    """Also -999.0 where the marker is -999."""
    return {spelling for marker in markers for spelling in (marker.strip(), f"{marker}.0", f"{marker}.00")}


def without(cells: Cells, markers: Iterable[str]) -> Cells:
    spellings = arrays.from_texts(list(spelled_out(markers)))
    return arrays.blanked(cells, arrays.to_mask(pc.is_in(cells, value_set=spellings)))
