"""Numbers, in the ways they are written: 1,234.5 and 1.234,5 and 1 234,5, $12, 12 %, (12), 12 kg."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.dates import Clock
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells

NUMBER = "finite number"
PROBE_ROWS = 64
SAMPLE_CELLS = 30_000
OTHER_MARK = {".": ",", ",": "."}

_CURRENCY = r"(?:US|R|A|C)?[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|INR|Rs\.?"
_UNIT = (
    r"%|‰|°[CF]?|[kmµμn]?g|lbs?|oz|[kcmµμn]?m[23]?|ft|mi|ml|mL|km/h|m/s|mph|kmpl|[mµμ]?s|sec|min|h|hrs?|[kMG]?Hz"
    r"|k?Wh?|[KMGT]B|mAh|cc|CC|bhp|hp|[hk]Pa|mmHg|bpm|ppm|kcal|(?:day|week|month|year|yr|hour|minute)s?"
)
_WITH_UNITS = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<inner>[-(])?(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?"
    rf"(?:[eE][-+]?\d+)?)(?P<minus>-)? ?(?:(?P<money>{_CURRENCY})|(?P<unit>{_UNIT}))?(?P<close>\))?$"
)


def _spelling(decimal: str) -> str:
    group = f"[{OTHER_MARK[decimal]}' ]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"  # the last: 1,23,456
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_SPELLINGS = {mark: _spelling(mark) for mark in ".,"}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Quantities:
    """A column that was read as numbers, dates or clocks, and how they were written."""

    values: Floats
    """NaN where the cell is empty or none of these."""
    decimal: str | None = None
    """The mark that the cells were read with, if it mattered."""
    thousands: str | None = None
    unit: str | None = None
    date_format: str | None = None
    local_time: bool = False
    clock: Clock | None = None
    doubts: Mapping[str, int] = field(default_factory=dict)
    """A row that can be read in two ways, by the option that settles it."""
    strays: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose text is no number or date."""

    @property
    def sort(self) -> str:
        return "date" if self.date_format else "time" if self.clock else NUMBER


def first_rows(**masks: Mask) -> dict[str, int]:
    return {option: int(rows.argmax()) for option, rows in masks.items() if rows.any()}


def plain_numbers(cells: Cells) -> Floats | None:
    """The numbers, if every cell is empty or a finite number as programs write them."""
    try:
        if len(cells) > PROBE_ROWS:
            cells[:PROBE_ROWS].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
        numbers = arrays.to_floats(cells)
    except pa.ArrowInvalid:
        return None
    return numbers if np.count_nonzero(np.isfinite(numbers)) == len(cells) - cells.null_count else None


def shown_decimal(columns: Sequence[Cells]) -> str | None:
    """The decimal mark that most columns of numbers show beyond doubt, in a sample of their rows."""
    texts = [cells for cells in columns if cells.type == pa.string() and len(cells)]
    if not texts:
        return None
    size = min(len(texts[0]), 300, max(8, SAMPLE_CELLS // len(texts)))
    sample = pc.utf8_trim(pa.concat_arrays([arrays.contiguous(cells[:size]) for cells in texts]), " $€£%")
    point, comma = (arrays.matches(sample, _SPELLINGS[mark]).reshape(-1, size) for mark in ".,")
    numeric = (point | comma).sum(1) >= 0.9 * arrays.matches(sample, r"\d").reshape(-1, size).sum(1)
    points, commas = (int((only.any(1) & numeric).sum()) for only in (point & ~comma, comma & ~point))
    return None if points == commas else "." if points > commas else ","


def read_numbers(cells: Cells, decimal: str | None = None, unit: str | None = None) -> Quantities:
    """Trimmed text as numbers. Without a decimal mark, the one that fits most cells, or else the point.

    With `unit`, cells may have that unit or none. Without, a unit must be written throughout.
    """
    if (quick := _without_units(cells, decimal)) is not None:
        return quick
    codes, distinct = arrays.encoded(cells)
    if not len(distinct):
        return Quantities(np.full(len(cells), np.nan))
    counts = np.bincount(codes + 1)[1:]
    parts = pc.extract_regex(_in_ascii(distinct), _WITH_UNITS)
    digits = pc.struct_field(parts, "digits")
    fits = {mark: arrays.matches(digits, spelling) for mark, spelling in _SPELLINGS.items()}
    points, commas = (int(counts[fits[mark] & ~fits[OTHER_MARK[mark]]].sum()) for mark in ".,")
    is_open = arrays.matches(digits, _EITHER_WAY) & (decimal is None and points == commas)
    mark = decimal or ("," if commas > points else ".")
    digits = arrays.blanked(digits, ~fits[mark])
    grouped = arrays.to_mask(pc.match_substring(digits, OTHER_MARK[mark])).any()
    for filler in f"{OTHER_MARK[mark]}' ":
        digits = pc.replace_substring(digits, filler, "")
    values = arrays.to_floats(pc.replace_substring(digits, ",", ".")) * _signs(parts)
    values[np.isinf(values)] = np.nan
    unit = _keep_one_unit(values, parts, counts, unit)
    return Quantities(
        arrays.per_row(values, codes, np.nan),
        decimal=mark if points or commas or grouped else None,
        thousands=OTHER_MARK[mark] if grouped else None,
        unit=unit or None,
        doubts=first_rows(decimal=arrays.per_row(is_open, codes, False)),
    )


def _without_units(cells: Cells, decimal: str | None) -> Quantities | None:
    """The quick way, for a column with one decimal mark and nothing else."""
    marks = [mark for mark in ".," if arrays.holds(cells, mark.encode())]
    if len(marks) > 1 or (marks and decimal and marks != [decimal]):
        return None
    values = plain_numbers(pc.replace_substring(cells, ",", ".") if marks == [","] else cells)
    if values is None or not marks:
        return None if values is None else Quantities(values)
    if decimal is None and not any(_shows(part, marks[0]) for part in (cells[:PROBE_ROWS], cells)):
        return None
    return Quantities(values, marks[0])


def _shows(cells: Cells, mark: str) -> bool:
    return bool((arrays.to_mask(pc.match_substring(cells, mark)) & ~arrays.matches(cells, _EITHER_WAY)).any())


def _in_ascii(cells: Cells) -> Cells:
    if bytes(arrays.text_bytes(cells)).isascii():
        return cells
    return pc.replace_substring(pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-"), "’", "'")


def _signs(parts: Cells) -> Floats:
    """-1 for a minus before or after the digits, or for brackets. NaN for more than one of these."""

    def has(part: str, text: str) -> Integers:
        return arrays.to_mask(pc.equal(pc.struct_field(parts, part), arrays.literal(text))).astype(np.int8)

    opened = has("open", "(") + has("inner", "(")
    minuses = opened + has("sign", "-") + has("inner", "-") + has("minus", "-")
    return np.where((minuses > 1) | (opened != has("close", ")")), np.nan, 1.0 - 2 * minuses)


def _keep_one_unit(values: Floats, parts: Cells, counts: Integers, unit: str | None) -> str | None:
    """The column's unit. Numbers in any other become NaN, since 5 kg and 5 lb are not the same."""
    fields = (pc.struct_field(parts, name) for name in ("currency", "money", "unit"))
    codes, distinct = arrays.encoded(pc.binary_join_element_wise(*fields, arrays.literal("")))
    units = [_singular(text) for text in distinct.to_pylist()]
    if not any(units):
        return unit
    of_cell = np.array([*units, ""])[codes]
    bare = of_cell == ""
    if unit is None:
        unit = max(filter(None, units), key=lambda text: int(counts[of_cell == text].sum()))
        is_money = (arrays.matches(pc.struct_field(parts, "unit"), "^$") & (of_cell == unit)).any()
        if not is_money and counts[bare & (np.abs(values) > 0)].sum() >= counts[of_cell == unit].sum():
            unit = None
        elif not is_money:
            bare &= values == 0
    values[~bare & (of_cell != (unit or ""))] = np.nan
    return unit


def _singular(unit: str) -> str:
    """`1 day` and `2 days` have one unit. The `s` of `ms` and `m/s` is a second."""
    return unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit
