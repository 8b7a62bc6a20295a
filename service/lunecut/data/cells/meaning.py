"""What a cell means to a feature. Every door asks here, and the SQL and ONNX exports are generated from it.

A cell's meaning is its entry in the raw matrix: a number, a date's days, a category's index or UNSEEN, a text's place
among the bags of words, and NaN for a missing cell. A new kind of feature is a new `Meaning`, named in `meaning_of`.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from math import hypot, inf, isnan, nan
from numbers import Real
from sys import float_info
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import category_text
from lunecut.data.cells.dates import DAY_SECONDS, END_OF_DAYS, FIRST_DAY, clock_seconds, days_of, days_since_epoch
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.spelling import (
    MISSING_AMONG_NUMBERS,
    MISSING_ANYWHERE,
    SPACES,
    Spellings,
    plain_spelling,
    written_number,
)
from lunecut.data.cells.words import Bags, with_bags
from lunecut.errors import InvalidInput

UNSEEN = -1.0
UNREADABLE = (TypeError, ValueError, ArithmeticError, struct.error, re.error)
LARGEST_VALUE = 1e99  # beyond this, a square or a sum could overflow
FEW_CELLS = 64  # are checked more quickly without numpy
REMEMBERED_CELLS, REMEMBERED_LENGTH = 512, 64  # room for a caller's habits, and under 100 kB a feature
REMEMBERED_DATES = 2048  # the days of five years, in under 300 kB

_MAY_BE_A_VALUE = re.compile(r"(?![<>≤≥~]).*\d", re.DOTALL)


class RefusedRow(InvalidInput):
    """Names a row by its number, which whoever reads in blocks must correct."""

    row: int
    fault: str

    @classmethod
    def at(cls, row: int, fault: str) -> Self:
        refusal = cls(f"Row {row}{fault}")
        refusal.row, refusal.fault = row, fault
        return refusal

    def after(self, earlier_rows: int) -> Self:
        return self.at(self.row + earlier_rows, self.fault)


class Meaning:
    wanted: str
    cell: Callable[[Any], float]
    """Reads one cell of any type. Raises one of UNREADABLE."""

    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        usual = MISSING_ANYWHERE if feature.missing_words != "none" else ()
        self.missing_texts = {"", *map(str.strip, feature.missing), *usual}.difference(feature.categories)

    def column(self, values: NDArray[Any], codes: Integers | None = None) -> Floats:
        """Reads an array of any type. With `codes`, the rows index it, and -1 is a missing cell."""
        raw = self._array(values)
        if codes is not None:
            raw = np.append(raw, nan)[codes]
        if (refused := np.isinf(raw)).any():
            row = int(refused.argmax())
            raise self.refusal(row, values[row if codes is None else codes[row]])
        return raw

    def dates(self, days: Floats) -> Floats:
        """Reads cells that are known to be dates."""
        return self.column(days)

    def try_cell(self, cell: Any) -> float:
        """Infinity for a cell that is refused."""
        try:
            return self.cell(cell)
        except UNREADABLE:
            return inf

    def refusal(self, row: int, cell: Any) -> InvalidInput:
        cell = cell.item() if isinstance(cell, np.generic) else cell
        if isinstance(cell, int | float) and abs(cell) > LARGEST_VALUE:
            found = f"a number that is infinite or beyond ±{LARGEST_VALUE:g}"
        else:
            found = "an array" if type(cell) is list else "an object" if type(cell) is dict else repr(cell)[:40]
        return RefusedRow.at(
            row, f", column {self.feature.name!r} holds {found}. Send {self.wanted}, or null if it is missing."
        )

    def _array(self, values: NDArray[Any]) -> Floats:
        """Infinity for each cell that is refused."""
        cells = values.tolist()
        try:
            return np.fromiter(map(self.cell, cells), np.float64, len(cells))
        except UNREADABLE:
            return np.fromiter(map(self.try_cell, cells), np.float64, len(cells))


class NumberMeaning(Meaning):
    """A duration counts in seconds, and a boolean as 1 or 0. Text is never taken for a number."""

    wanted = "a number"

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.markers = {plain_spelling(marker) for marker in feature.missing}
        self.missing_numbers = sorted(
            {n for n in map(written_number, feature.missing) if n is not None and abs(n) < inf}
        )

    def cell(self, cell: Any) -> float:
        if isinstance(cell, str):
            return self._word(cell)
        number = number_of(cell)
        return nan if number in self.missing_numbers else number

    def _word(self, text: str) -> float:
        word, words = text.strip(SPACES).lower(), self.feature.missing_words
        if not word or (words != "none" and word in MISSING_AMONG_NUMBERS) or self._is_marker(word):
            return nan
        if words == "any" and not _MAY_BE_A_VALUE.match(word):
            return nan
        if word in ("true", "false") and 0 <= self.feature.low <= self.feature.high <= 1:  # a flag saved as 1 and 0
            return self.cell(word == "true")
        raise ValueError(text)

    def _is_marker(self, text: str) -> bool:
        return bool(self.markers) and plain_spelling(text) in self.markers

    def _array(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind == "M":
            return self.dates(days_in(values))
        if values.dtype.kind == "m":
            values = values / np.timedelta64(1, "s")
        elif values.dtype == object and set(map(type, values)) <= {int, float, type(None)}:
            with suppress(OverflowError):
                values = values.astype(np.float64)
        return self._numbers(values) if values.dtype.kind in "biuf" else super()._array(values)

    def _numbers(self, values: NDArray[Any]) -> Floats:
        numbers = values.astype(np.float64, copy=False)
        for marker in self.missing_numbers:
            if values.dtype.kind != "f" or abs(marker) <= float(np.finfo(values.dtype).max):
                numbers = np.where(values == marker, nan, numbers)  # at their own precision, so -99.9 in float32 too
        return numbers


class ClockMeaning(NumberMeaning):
    """Text is a clock, and a number counts seconds."""

    wanted = "a time such as 13:45:00, or its seconds"

    def cell(self, cell: Any) -> float:
        if isinstance(cell, str) and self.feature.clock and not self._is_marker(cell):
            seconds = clock_seconds(cell.strip(SPACES), self.feature.clock)
            return self._word(cell) if isnan(seconds) else seconds
        if is_date(cell) and not is_missing(cell):
            raise TypeError(cell)
        return super().cell(cell)


class DateMeaning(NumberMeaning):
    """Text is written as in any file, with the feature's order of day and month. A number counts days since 1970."""

    wanted = "a date such as 2024-01-31, or its days since 1970"

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.date_format, self.local_time = feature.written_date or "", feature.local_time
        self.latest_year = feature.latest_year or 1970 + int((feature.low / 2 + feature.high / 2) // 365.2425) + 50
        self.missing_days: list[float] = []
        self.cell = _Remembered(self._read, (), REMEMBERED_DATES).__getitem__  # type: ignore[assignment]
        for marker in feature.missing:
            with suppress(*UNREADABLE):
                self.missing_days.append(days_since_epoch(marker, self.date_format, self.latest_year, self.local_time))

    def _read(self, cell: Any) -> float:
        if isinstance(cell, str):
            try:
                days = days_since_epoch(cell.strip(SPACES), self.date_format, self.latest_year, self.local_time)
            except ValueError:
                return self._word(cell)
        elif isinstance(cell, bool | np.bool_ | time | timedelta | np.timedelta64):
            raise TypeError(cell)
        else:
            days = number_of(cell, self.local_time)
            if days in self.missing_numbers and not is_date(cell):
                return nan
            if days < FIRST_DAY or days >= END_OF_DAYS:
                raise ValueError(cell)
        return nan if days in self.missing_days else days

    def dates(self, days: Floats) -> Floats:
        return np.where(np.isin(days, self.missing_days), nan, days) if self.missing_days else days

    def _array(self, values: NDArray[Any]) -> Floats:
        return np.full(len(values), inf) if values.dtype.kind in "bm" else super()._array(values)

    def _numbers(self, values: NDArray[Any]) -> Floats:
        days = super()._numbers(values)
        return self.dates(np.where((days < FIRST_DAY) | (days >= END_OF_DAYS), inf, days))


class CategoryMeaning(Meaning):
    """A category as training spelled it comes first, then a marker for missing, then any other spelling of either."""

    wanted = "a category"

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.categories, self.markers = Spellings(feature.categories), Spellings(feature.missing)
        self.cell = _Remembered(self._read, feature.categories, REMEMBERED_CELLS).__getitem__

    def listed(self, codes: Iterable[int]) -> dict[str, float]:
        """The common spellings of these categories and of a missing cell, for an export that can only look text up."""
        texts = [text for code in codes for text in self.categories.variants(code)]
        texts += [text for place in range(len(self.markers.known)) for text in self.markers.variants(place)]
        return {text: self._read(text) for text in [*texts, *sorted(self.missing_texts)]}

    def _read(self, cell: Any) -> float:
        if type(cell) is not str and is_missing(cell):
            return nan
        text = category_text(cell)
        if text not in self.categories.exact and text.strip(SPACES) in self.missing_texts:
            return nan
        if (code := self.categories.find(text)) is not None:
            return float(code)
        return nan if self.feature.missing and self.markers.find(text) is not None else UNSEEN

    def _array(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind not in "biufmM":
            return super()._array(values)
        distinct, codes = np.unique(values, return_inverse=True)
        # As numpy's own scalars, a float32 is spelled 0.1 and a date is not a count of nanoseconds.
        cells = distinct.tolist() if values.dtype.kind in "biu" or values.dtype == np.float64 else distinct
        return np.fromiter(map(self.cell, cells), np.float64, len(cells))[codes]


class TextMeaning(Meaning):
    """`cell` says only whether a text is there. `with_texts` reads its words, or finds it UNSEEN."""

    wanted = "text"

    def __init__(self, feature: Feature) -> None:
        super().__init__(feature)
        self.known = {word: place for place, word in enumerate(feature.words)}

    def cell(self, cell: Any) -> float:
        if type(cell) is not str:
            if isinstance(cell, list | dict):
                raise TypeError(cell)
            cell = "" if is_missing(cell) else category_text(cell)
        return nan if cell.strip(SPACES) in self.missing_texts else 0.0


class _Remembered(dict[Any, float]):
    """Makes a cell that has been met before cost one lookup, with no call into Python."""

    def __init__(self, read: Callable[[Any], float], categories: Sequence[str], room: int) -> None:
        super().__init__({category: float(code) for code, category in enumerate(categories)})
        self.read, self.lasting, self.room = read, len(self), room

    def __missing__(self, cell: Any) -> float:
        code = self.read(cell)
        if type(cell) is str:
            keeps = len(cell) <= REMEMBERED_LENGTH
        elif type(cell) in (int, float, bool) and cell == cell and self.lasting:
            # Only among categories. To a dict True is 1, but training may have told them apart.
            keeps = abs(cell) < 2**64 and (cell not in (0, 1) or self.read(bool(cell)) == self.read(int(cell)))
        else:
            keeps = cell is None or cell is np.nan  # pandas' gap, which a dict finds by identity
        if keeps:
            if len(self) >= 2 * self.lasting + self.room:
                for key in list(self)[self.lasting :]:
                    self.pop(key, None)
            self[cell] = code
        return code


def meaning_of(feature: Feature) -> Meaning:
    if feature.kind == "categorical":
        return CategoryMeaning(feature)
    if feature.kind == "text":
        return TextMeaning(feature)
    if feature.written_date:
        return DateMeaning(feature)
    return ClockMeaning(feature) if feature.clock else NumberMeaning(feature)


class Distances:
    """The features that count as time before another. A meaning reads one cell, so this stage follows it."""

    def __init__(self, meanings: Sequence[Meaning]) -> None:
        features = [meaning.feature for meaning in meanings]
        places = {feature.name: index for index, feature in enumerate(features)}
        self.pairs = [
            (index, places[feature.before.column], feature.clock is not None)
            for index, feature in enumerate(features)
            if feature.before and feature.before.column in places
        ]

    def taken(self, raw: Floats) -> Floats:
        raw = raw.copy("K") if self.pairs else raw
        for own, later, is_clock in self.pairs:
            distance = raw[:, later] - raw[:, own]
            raw[:, own] = distance + DAY_SECONDS * (distance < 0) if is_clock else distance  # a night's end is tomorrow
        return raw


def with_texts(meanings: Sequence[Meaning], raw: Floats, cells_of: Callable[[int], tuple[Any, Any]]) -> Floats:
    """The last stage of reading rows. `cells_of` gives the values and codes that a feature's column was read from."""
    bags = {}
    for index, meaning in enumerate(meanings):
        if isinstance(meaning, TextMeaning):
            raw, (values, codes) = raw if raw.flags.writeable else raw.copy(), cells_of(index)
            rows = np.flatnonzero(raw[:, index] == 0)
            texts = [category_text(values[code]) for code in (rows if codes is None else codes[rows]).tolist()]
            distinct = sorted(set(texts))
            bags[index] = own = Bags(distinct, meaning.known, meaning.feature.cutting)
            places = {text: UNSEEN if own.is_unseen[place] else place for place, text in enumerate(distinct)}
            raw[rows, index] = [places[text] for text in texts]
    return with_bags(raw, bags)


def largest_value(feature: Feature) -> float:
    """In a row to predict. A feature that was as large in training takes any finite number."""
    return LARGEST_VALUE if max(-feature.low, feature.high) <= LARGEST_VALUE else float_info.max


def refuse_huge_values(features: Sequence[Feature], raw: Floats) -> None:
    if len(raw) == 1 and raw.size < FEW_CELLS and hypot(*raw.tolist()[0]) < LARGEST_VALUE:
        return
    flat = raw.ravel("K")
    if np.vdot(flat, flat) < LARGEST_VALUE or not max(np.fmax.reduce(flat), -np.fmin.reduce(flat)) > LARGEST_VALUE:
        return
    if (huge := np.abs(raw) > list(map(largest_value, features))).any():
        row, index = np.argwhere(huge)[0]
        raise meaning_of(features[index]).refusal(row, raw[row, index])


def is_missing(cell: Any) -> bool:
    """None, any library's NaN or NaT, and pandas' NA, which will not say whether it equals itself."""
    if cell is None or cell is np.ma.masked:
        return True
    try:
        return not isinstance(cell, np.ndarray) and bool(cell != cell)
    except (TypeError, ArithmeticError):
        return True


def is_date(cell: Any) -> bool:
    return isinstance(cell, date | np.datetime64) or hasattr(cell, "start_time")  # the last is a period of pandas


def number_of(cell: Any, local_time: bool = False) -> float:
    """Raises TypeError for a cell that is no number, date, time of day or duration."""
    if type(cell) in (float, int):
        return float(cell)
    if is_missing(cell):
        return nan
    if isinstance(cell, np.datetime64):
        return float(days_in(np.asarray(cell)))
    if is_date(cell):
        return days_of(getattr(cell, "start_time", cell), local_time)
    if isinstance(cell, time):
        return (cell.hour * 60 + cell.minute) * 60 + cell.second + cell.microsecond / 1e6
    if isinstance(cell, timedelta | np.timedelta64):
        return cell.total_seconds() if isinstance(cell, timedelta) else float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    raise TypeError(cell)


def days_in(moments: NDArray[np.datetime64]) -> Floats:
    return np.asarray((moments - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
