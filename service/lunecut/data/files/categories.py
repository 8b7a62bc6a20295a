"""Text becomes categories."""

import unicodedata
from collections.abc import Collection, Iterable

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import SPACES, folded, plain_spelling
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.formulas import unescaped_text


def read_categories(cells: Cells, markers: Collection[str]) -> Categories:
    """The cells as they are written, without padding. Those in `markers` are missing."""
    codes, distinct = arrays.encoded(cells)
    texts = (text.strip(SPACES) for text in arrays.as_text(distinct).to_pylist())
    values = [unescaped_text(text if text.isascii() else unicodedata.normalize("NFC", text)) for text in texts]
    return arrays.renamed(codes, [None if not text or text in markers else text for text in values])


def spellings(column: Categories) -> list[list[str]]:
    """Groups of values with one plain spelling, each with its commonest first."""
    groups: dict[str, list[str]] = {}
    for value in column.values:
        groups.setdefault(plain_spelling(value), []).append(value)
    if len(groups) == len(column.values):
        return []
    counts = dict(zip(column.values, arrays.counts_of(column).tolist(), strict=True))
    shared = (group for group in groups.values() if len(group) > 1)
    return [sorted(group, key=lambda value: (-counts[value], len(value), value.isupper())) for group in shared]


def merged(column: Categories, groups: Iterable[list[str]]) -> Categories:
    firsts = {value: group[0] for group in groups for value in group}
    return arrays.renamed(column.codes, [firsts.get(value, value) for value in column.values]) if firsts else column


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
