"""Where the table starts: titles above it, its header, and units below that. Told from the first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from statistics import median_high
from typing import Any

from lunecut.data.cells.dates import looks_like_date
from lunecut.data.cells.naming import is_positional
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS, SPACES
from lunecut.data.files.description import Detected
from lunecut.data.files.grid import ReadContext
from lunecut.data.files.names import loose
from lunecut.errors import InvalidInput

HEAD_ROWS = 200
HEAD_CELLS = 20_000
END_COLUMNS = 50
MOST_ROWS_BELOW_HEADER = 3
NOTE_LETTERS = 60  # enough to know a note again

_NUMBER = re.compile(
    r"[-+−(]?[$€£¥]? ?-?(\d([\d.,']|[ \xa0\u202f]\d{3}(?!\d))*|[.,]\d+)([eE][-+]?\d+)?[ \xa0]?[%$€£)-]?"
)
_DASHES = re.compile(r"[-=:+ ]*[-=–][-=:+ ]*")
_RULE = re.compile(r"[-=:+| ]*[-=]{3}[-=:+| ]*")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """Empty text where the file gives none."""
    first_row: int
    """The first data row, among the rows that were looked at."""
    skipped: int = 0
    header: bool = False
    notes: Sequence[list[str]] = ()
    """The rows between the header and the data."""
    doubt: int | None = None
    """The first row with cells below those, if it may be one of them."""

    @property
    def width(self) -> int:
        return len(self.names)

    def detected(self, **form: Any) -> Detected:
        notes = dict.fromkeys(cell[:NOTE_LETTERS] for row in self.notes for cell in row if cell)
        return Detected(header=self.header, header_notes=list(notes), skipped_rows=self.skipped, **form)

    def refusal(self, place: str) -> InvalidInput:
        return InvalidInput(
            f"{place} may be data, or more of the header, such as units or a survey's questions.",
            f"Set note_rows={len(self.notes) + 1} to leave it out, or note_rows={len(self.notes)} if it is data.",
            note_rows=[str(len(self.notes) + 1), str(len(self.notes))],
        )


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return len(cell) < 100 and (_NUMBER.fullmatch(cell) is not None or (len(cell) > 5 and looks_like_date(cell)))


def is_word(cell: str) -> bool:
    return _is_given(cell) and not is_value(cell)


def find_layout(rows: list[list[str]], context: ReadContext) -> Layout:
    stripped = ((index, [cell.strip(SPACES) for cell in row]) for index, row in enumerate(rows))
    filled = {index: row for index, row in stripped if any(row)}
    if not filled:
        return Layout([""], len(rows))
    positions, head = list(filled), _Head(list(filled.values()), context)
    header, first = head.split()
    first_row = positions[first - 1] + 1 if first else 0
    if header is None:
        return Layout([""] * head.width, first_row, first)
    names = head.names(header, first)
    if head.has_row_names(names, first):
        names = ["", *names]
    # Unnamed columns belong to the table only if most rows have them.
    width = max(_used_width(names), head.width if first < len(positions) else 1)
    doubt = positions[first] if head.may_be_note(first) else None
    return Layout([*names, *[""] * width][:width], first_row, first - 1, True, head.rows[header + 1 : first], doubt)


def _used_width(row: list[str]) -> int:
    return next((len(row) - index for index, cell in enumerate(reversed(row)) if cell), 0)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


class _Head:
    """The first rows that are not empty. The later half of them stands for the table's body."""

    def __init__(self, rows: list[list[str]], context: ReadContext) -> None:
        self.rows, self.context = rows, context
        body = rows[len(rows) // 2 :] if len(rows) > 8 else rows[1:] or rows
        self.body = [row for row in body if _filled(row) > 1] or body
        widths = Counter(map(len, self.body))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.usual_filled = median_high(map(_filled, self.body))
        self.known = {loose(name) for name in context.names}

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
        options = self.context.options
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
                return header, self._below_notes(header)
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
        return distinct or "column_1" in self.context.names

    def _spans_table(self, row: list[str]) -> bool:
        if row[0].startswith(("#", "%", "//")) and len(row) - (row[0] == "#") != self.width != len(row):
            return False
        return _filled(row) > self.usual_filled / 2 and not _RULE.fullmatch("".join(row))

    def _is_title(self, row: list[str]) -> bool:
        if self.context.every_row:
            return len(row) != self.width and (len(row) == 1 or row[0][:1] in ("#", "%", "/")) and is_word(row[0])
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
        words = list(islice(((at, cell) for at, cell in enumerate(row) if is_word(cell)), 50))
        below = [other for other in self.rows[index + 1 :] if len(other) == len(row)]
        below = [other for other in below if other[0] != row[0] or "".join(other).lower() != spelling]
        count = sum(any(other[place] == cell for other in below) for place, cell in words)
        return count if count >= len(words) / 2 else 0

    def _is_header(self, index: int) -> bool:
        row = self.rows[index]
        numbers, words = self._over_numbers(row)
        if words > numbers:
            return not self._recurring(index) or (words > 1 and not numbers)
        if self._recurring(index) or (self.known and all(map(is_positional, self.context.names))):
            return False
        if numbers:
            return _are_numeric_names(row, words)
        if len(self.rows) == 1 and any(map(is_value, row)):
            return False
        return self.context.earlier.header and "?" not in row

    def _below_notes(self, header: int) -> int:
        first, count = header + 1, self.context.options.note_rows
        if count is not None:
            return min(first + count, len(self.rows))
        while first < len(self.rows) and self._is_note(first, first - header):
            first += 1
        return first

    def _is_note(self, index: int, depth: int) -> bool:
        """Where each row is owed an answer, it takes a rule, or what the earlier file had there."""
        row, notes = self.rows[index], set(self.context.earlier.header_notes)
        cells = {cell[:NOTE_LETTERS] for cell in row if cell}
        if cells <= notes and (cells == notes or any(is_word(c) and not self.context.knows(c) for c in cells)):
            return True
        if all(_RULE.fullmatch(cell) for cell in row if cell) and set(row) != {"---"}:
            return True
        return not self.context.every_row and depth <= MOST_ROWS_BELOW_HEADER and self._is_units(index)

    def _is_units(self, index: int) -> bool:
        row = self.rows[index]
        if index == len(self.rows) - 1 or self.width == 1:
            return False
        if all(_DASHES.fullmatch(cell) for cell in row if cell):  # "no unit" throughout
            return bool(self.numeric) or not any("-" in row for row in self.body)
        words = self._over_numbers(row)[1]
        # With one numeric column, only the gaps elsewhere tell a unit from a stray word in a data row.
        given = [cell for cell in row if _is_given(cell)]
        is_plain = words > 1 or (words == 1 and (len(given) == 1 or all(cell[0] in "([" for cell in given)))
        return is_plain and self._strange_cells(index) > 0

    def may_be_note(self, index: int) -> bool:
        if index == len(self.rows) or self.context.options.note_rows is not None:
            return False
        return self._strange_cells(index) > 1 or (self.context.every_row and self._is_units(index))

    def _strange_cells(self, index: int) -> int:
        """Words over numbers, and values of their own among categories. None count if any cell is as data would be."""
        row = self.rows[index]
        numbers, strange = self._over_numbers(row)
        if numbers:
            return 0
        below = [other for other in self.rows[index + 1 :] if len(other) == len(row)]
        for place, cell in islice(((place, cell) for place, cell in enumerate(row) if is_word(cell)), END_COLUMNS):
            values = Counter(other[place] for other in below if other[place])
            # A tick box has one value, which a survey's header repeats.
            if (cell in values and len(values) > 1) or self.context.knows(cell):
                return 0
            strange += place not in self.numeric and cell not in values and 0 < 4 * len(values) <= values.total()
        return strange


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
    return bool(cell) and cell.lower() not in MISSING_AMONG_NUMBERS


def _are_numeric_names(row: list[str], words_over_numbers: int) -> bool:
    """Names such as 0, 1, 2, or years, or wavelengths, come in order, as a row of measurements would not."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"-?\d{1,9}(\.\d+)?", cell)]
    steps = {round(right - left, 6) for left, right in pairwise(numbers)}
    if not steps or min(steps) <= 0 <= max(steps):
        return words_over_numbers > 1 or (words_over_numbers == 1 and len(numbers) < 2)
    counted = steps == {1} and (numbers[0] == 0 or 1900 <= numbers[0] <= 2100)
    return words_over_numbers > 0 or (counted and len(numbers) > 2) or (len(steps) == 1 and len(numbers) > 5)
