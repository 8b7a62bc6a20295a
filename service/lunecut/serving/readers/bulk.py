"""Cells that were read in bulk, as numbers and tokens, become the raw matrix."""

from collections.abc import Collection, Sequence

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import EXACT_INTEGERS
from lunecut.data.cells.meaning import Meaning
from lunecut.data.cells.raw import CellReader
from lunecut.serving.readers.documents import NOT_JSON
from lunecut.serving.readers.json_cells import JsonCells
from lunecut.serving.readers.tokens import Tokens, TokenTable


class BulkReader(CellReader):
    def __init__(self, meanings: Sequence[Meaning], needed: Collection[str] | None = None) -> None:
        super().__init__(meanings, needed)
        self.tables: dict[int, TokenTable] = {}

    def read_json(self, cells: JsonCells, by_column: bool) -> Floats | None:
        """None if a list of the cells is needed, if only to name a fault."""
        flat, width = cells.numbers, len(self.meanings)
        rows = len(flat) // width
        raw = flat.reshape(width, rows).T if by_column else flat.reshape(rows, width)
        if cells.gaps is not None:
            flat[cells.gaps] = np.nan
        for markers in self.markers:
            raw[raw == markers] = np.nan
        read, counts = [], np.zeros(width, np.intp)
        for tokens, places in cells.tokens:
            features = places // rows if by_column else places - places // width * width  # twice as quick as %
            if (values := self.read_tokens(tokens, features)) is None:
                return None
            read.append((places, values))
            counts += np.bincount(features, minlength=width)
        if self.converters and cells.gaps is not None:
            counts += np.bincount(cells.gaps // rows if by_column else cells.gaps % width, minlength=width)
        for index in self.converters:
            if counts[index] < rows:  # some of its categories or dates came as numbers
                if (np.abs(raw[:, index]) >= EXACT_INTEGERS).any():
                    return None
                raw[:, index] = self.meanings[index].column(raw[:, index])
        for places, values in read:
            flat[places] = values
        return self.distances.taken(raw)

    def read_tokens(self, tokens: Tokens, features: Integers) -> Floats | None:
        """Each as a cell of its feature. None if one is refused, or is not what its format allows."""
        if (table := self.tables.get(words := tokens.keys.shape[1])) is None:
            table = self.tables[words] = TokenTable(self.meanings, words)
        try:
            values = table.read(tokens, features)
        except NOT_JSON:
            return None
        return None if np.isinf(values).any() else values
