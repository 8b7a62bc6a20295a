"""Text becomes categories."""

import unicodedata
from collections.abc import Collection, Iterable

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import folded, plain_spelling
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.formulas import unescaped
from lunecut.data.files.grid import trimmed


def read_categories(cells: Cells, markers: Collection[str], kind: type[Categories] = Categories) -> Categories:
    """The cells as they are written, without padding. Those in `markers` are missing."""
    codes, distinct = arrays.encoded(cells)
    texts = unescaped(trimmed(distinct)).to_pylist()
    if kind is Categories:  # free text keeps its Unicode form too
        texts = [text and unicodedata.normalize("NFC", text) for text in texts]
    return kind.of([None if text in markers else text for text in texts], codes)


def spellings(column: Categories) -> list[list[str]]:
    """Groups of values with one plain spelling, each with its commonest first."""
    if len(set(plain := list(map(plain_spelling, column.values)))) == len(plain):
        return []
    groups: dict[str, list[str]] = {}
    for spelling, value in zip(plain, column.values, strict=True):
        groups.setdefault(spelling, []).append(value)
    counts = dict(zip(column.values, column.counts().tolist(), strict=True))
    shared = (group for group in groups.values() if len(group) > 1)
    return [sorted(group, key=lambda value: (-counts[value], len(value), value.isupper())) for group in shared]


def merged(column: Categories, groups: Iterable[list[str]]) -> Categories:
    firsts = {value: group[0] for group in groups for value in group}
    return column.of([firsts.get(value, value) for value in column.values], column.codes) if firsts else column


def retyped_words(column: Categories) -> list[list[str]]:
    """Groups such as `Paris`, `paris` and `PARIS.`. In codes such as `Aa` or `AaBb`, the case may carry meaning."""

    def is_word(text: str) -> bool:
        is_long = len(text.rstrip(".")) > 2 or folded(text) in ("no", "no.")
        return (
            is_long
            and text != text.swapcase()
            and text in (text.lower(), text.upper(), text.title(), text.capitalize())
        )

    return [group for group in spellings(column) if all(map(is_word, group))]
