"""Where the table starts: titles above it, its header, and units below that. Told from the first rows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from statistics import median_high

from lunecut.tables.dates import looks_like_date
from lunecut.tables.grid import SPACES, Request
from lunecut.tables.missing import AMONG_NUMBERS
from lunecut.tables.names import is_positional, loose

HEAD_ROWS = 200
HEAD_CELLS = 20_000
END_COLUMNS = 50
MOST_ROWS_BELOW_HEADER = 3

_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]? ?-?(\d([\d.,']|[ \xa0\u202f]\d{3}(?!\d))*|[.,]\d+)([eE][-+]?\d+)?[ \xa0]?[%$€£)-]?"
)
_DASHES = re.compile(r"[-=:+ ]*[-=–][-=:+ ]*")
_RULE = re.compile(r"[-=:+| ]*[-=]{3}[-=:+| ]*")


@dataclass(frozen=True)
class Layout:
    names: list[str] | None
    first_row: int
    """The first data row, among the rows that were looked at."""
    width: int
    skipped: int


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return len(cell) < 100 and (_NUMBER.fullmatch(cell) is not None or (len(cell) > 5 and looks_like_date(cell)))


def find_layout(rows: list[list[str]], request: Request) -> Layout:
    stripped = ((index, [cell.strip(SPACES) for cell in row]) for index, row in enumerate(rows))
    filled = {index: row for index, row in stripped if any(row)}
    if not filled:
        return Layout(None, len(rows), 1, 0)
    positions, head = list(filled), _Head(list(filled.values()), request)
    header, first = head.split()
    first_row = positions[first] if first < len(positions) else len(rows)
    if header is None:
        return Layout(None, first_row, head.width, first)
    names = head.names(header, first)
    if head.has_row_names(names, first):
        names = ["", *names]
    # Unnamed columns belong to the table only if most rows have them.
    width = max(_used_width(names), head.width if first < len(positions) else 1)
    return Layout([*names, *[""] * width][:width], first_row, width, first - 1)


def _used_width(row: list[str]) -> int:
    return next((len(row) - index for index, cell in enumerate(reversed(row)) if cell), 0)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


class _Head:
    """The first rows that are not empty. The later half of them stands for the table's body."""

    def __init__(self, rows: list[list[str]], request: Request) -> None:
        self.rows, self.request = rows, request
        body = rows[len(rows) // 2 :] if len(rows) > 8 else rows[1:] or rows
        self.body = [row for row in body if _filled(row) > 1] or body
        widths = Counter(map(len, self.body))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.usual_filled = median_high(map(_filled, self.body))
        self.known = {loose(name) for name in request.names}

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of numbers or dates. Of a wide table, those at its two ends are enough to go by."""
        step = max(1, len(self.body) // 16)
        sample = [row for row in self.body[::-step] if len(row) == self.width]
        ends = [index for index in range(self.width) if min(index, self.width - 1 - index) < END_COLUMNS]
        columns = {index: [row[index] for row in sample if _is_given(row[index])] for index in ends}
        return [index for index, cells in columns.items() if sum(map(is_value, cells)) > 0.6 * len(cells)]

    def split(self) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first data row."""
        options = self.request.options
        if options.skip_rows is not None:
            top = 0
        else:
            top = next((index for index, row in enumerate(self.rows) if self._spans_table(row)), 0)
        if options.header is not False:
            header = self._named_row() if options.skip_rows is None else None
            if header is None:
                header = top if options.skip_rows is not None else self._likeliest_header(top)
                if not (options.header or self._is_named(self.rows[header]) or self._is_header(header)):
                    header = None
            if header is not None:
                return header, self._below_units(header)
        if options.skip_rows is None:
            top = next((index for index in range(top) if not self._is_title(self.rows[index])), top)
        return None, top

    def names(self, header: int, first: int) -> list[str]:
        """The header's names. Where it spans two rows, as merged cells do, each column takes the lower name."""
        names = self.rows[header]
        if names[0] == "#" and len(names) == self.width + 1:  # NumPy writes the header as a comment
            return names[1:]
        names = [re.sub(r"^# (?!of\b)", "", names[0]), *names[1:]]
        if first > header + 1 and _fills_gaps(self.rows[header + 1], names):
            return _two_row_names(names, self.rows[header + 1])
        if header and len(self.rows[header - 1]) == len(names) and _filled(self.rows[header - 1]) > 1:
            return _two_row_names(self.rows[header - 1], names)
        return names

    def has_row_names(self, names: list[str], first: int) -> bool:
        """R gives its column of row names no cell in the header."""
        rows = [row for row in self.rows[first:] if len(row) == self.width]
        if len(names) != self.width - 1 or not names[-1] or not rows or not all(row[-1] for row in rows):
            return False
        starts = [row[0] for row in rows]
        distinct = len(set(starts)) == len(starts) and all(cell.isdigit() or not is_value(cell) for cell in starts)
        return distinct or "column_1" in self.request.names

    def _spans_table(self, row: list[str]) -> bool:
        if row[0].startswith(("#", "%", "//")) and len(row) - (row[0] == "#") != self.width != len(row):
            return False
        return _filled(row) > self.usual_filled / 2 and not _RULE.fullmatch("".join(row))

    def _is_title(self, row: list[str]) -> bool:
        return not self._is_data(row) and (len(row) != self.width or _filled(row) == 1)

    def _over_numbers(self, row: list[str]) -> tuple[int, int]:
        """How many numbers, and how many words, the row has in the numeric columns."""
        cells = [row[index] for index in self.numeric if index < len(row) and _is_given(row[index])]
        numbers = sum(map(is_value, cells))
        return numbers, len(cells) - numbers

    def _is_data(self, row: list[str]) -> bool:
        numbers, words = self._over_numbers(row)
        return numbers > 0 and numbers >= words and len(row) >= self.width - 1

    def _is_named(self, row: list[str]) -> bool:
        found = len(self.known.intersection(map(loose, row))) if self.known else 0
        return found > min(len(self.known), _filled(row)) / 2

    def _named_row(self) -> int | None:
        """The row with the names that the request expects."""
        data_rows = 0
        for index, row in enumerate(self.rows[:50] if self.known else ()):
            if self._spans_table(row):
                is_data = self._is_data(row) and _filled(row) >= self.usual_filled
                if self._is_named(row) and not (index and is_data) and not self._recurring(index):
                    return index
                data_rows += is_data
                if data_rows > (3 if self.width <= 3 else 0):  # details above a narrow table can pass for data
                    break
        return None

    def _likeliest_header(self, top: int) -> int:
        """The fullest of the rows above the data: group names above it and units below it have gaps."""
        if not self.numeric:
            return top
        above = []
        for index in range(top, min(top + 50, len(self.rows))):
            row = self.rows[index]
            if self._spans_table(row):
                if self._is_data(row) or self._recurring(index):
                    break
                above.append(index)
        above = [index for index in above if not self.rows[index][0].startswith("# ")] or above[-1:]
        return max(above, key=lambda index: min(sum(map(_is_given, self.rows[index])), self.width), default=top)

    def _recurring(self, index: int) -> int:
        """How many of the row's words come again further down their columns, as categories do."""
        row = self.rows[index]
        spelling = "".join(row).lower()
        words = list(islice(((at, cell) for at, cell in enumerate(row) if _is_given(cell) and not is_value(cell)), 50))
        below = [other for other in self.rows[index + 1 :] if len(other) == len(row)]
        below = [other for other in below if other[0] != row[0] or "".join(other).lower() != spelling]
        count = sum(any(other[place] == cell for other in below) for place, cell in words)
        return count if count >= len(words) / 2 else 0

    def _is_header(self, index: int) -> bool:
        row = self.rows[index]
        numbers, words = self._over_numbers(row)
        if words > numbers:
            return not self._recurring(index) or (words > 1 and not numbers)
        if self._recurring(index) or (self.known and all(map(is_positional, self.request.names))):
            return False
        if numbers:
            return _are_numeric_names(row, words)
        if len(self.rows) == 1 and any(map(is_value, row)):
            return False
        return self.request.earlier.header and "?" not in row

    def _below_units(self, header: int) -> int:
        first = header + 1
        while first < min(len(self.rows) - 1, header + 1 + MOST_ROWS_BELOW_HEADER) and self._is_units(first):
            first += 1
        return first

    def _is_units(self, index: int) -> bool:
        row = self.rows[index]
        if (
            self.width > 1 and all(_DASHES.fullmatch(cell) for cell in row if cell) and not self._dashes_are_data()
        ):  # a rule, or "no unit" throughout
            return True
        numbers, words = self._over_numbers(row)
        if numbers or not words or self._recurring(index):
            return False
        # With one numeric column, only the gaps elsewhere tell a unit from a stray word in a data row.
        given = [cell for cell in row if _is_given(cell)]
        return words > 1 or len(given) == 1 < self.width or all(cell[0] in "([" for cell in given)

    def _dashes_are_data(self) -> bool:
        return not self.numeric and any("-" in row for row in self.body)


def _fills_gaps(lower: list[str], upper: list[str]) -> bool:
    return any(_is_given(below) and not above for above, below in zip(upper[1:], lower[1:], strict=False))


def _two_row_names(groups: list[str], names: list[str]) -> list[str]:
    """A name that several groups share gets its group's in front."""
    counts, group, joined = Counter(names), "", []
    for upper, lower in zip_longest(groups, names, fillvalue=""):
        group = upper or group
        joined.append(f"{group} {lower}".strip() if lower and counts[lower] > 1 else lower or upper)
    return joined


def _is_given(cell: str) -> bool:
    return bool(cell) and cell.lower() not in AMONG_NUMBERS


def _are_numeric_names(row: list[str], words_over_numbers: int) -> bool:
    """Names such as 0, 1, 2, or years, or wavelengths, come in order, as a row of measurements would not."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"-?\d{1,9}(\.\d+)?", cell)]
    steps = {round(right - left, 6) for left, right in pairwise(numbers)}
    if not steps or min(steps) <= 0 <= max(steps):
        return words_over_numbers > 1 or (words_over_numbers == 1 and len(numbers) < 2)
    counted = steps == {1} and (numbers[0] == 0 or 1900 <= numbers[0] <= 2100)
    return words_over_numbers > 0 or (counted and len(numbers) > 2) or (len(steps) == 1 and len(numbers) > 5)
