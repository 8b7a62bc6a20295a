"""The input tensors of a request become the raw matrix: one that holds all features, or one for each."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lunecut.core.records import Floats
from lunecut.errors import InvalidInput
from lunecut.serving.formats.blocks import Limits, block_starts
from lunecut.serving.formats.tensors import NESTED, tensor_blocks, tensor_values, text_tokens
from lunecut.serving.loaded import LoadedVersion
from lunecut.serving.readers.bulk import BulkReader
from lunecut.serving.readers.documents import BULK_BYTES
from lunecut.serving.readers.json_cells import read_json_cells
from lunecut.wire.inference import Tensor


class TensorBatch:
    def __init__(self, by_name: dict[str, Tensor]) -> None:
        self.by_name = by_name

    def raw(self, version: LoadedVersion) -> Floats:
        matrix, cells = self._matrix(version), version.cells
        tensors = [matrix] if matrix else self._columns(version)
        if len(self.by_name) > len(tensors):
            for tensor in self.by_name.values():  # an input that is no feature must be sound too
                if tensor is not matrix and tensor.name not in version.places:
                    tensor_values(tensor)
        if matrix is None:
            if len(tensors) == len(version.names):
                return _from_columns(cells, tensors)
            given = {tensor.name: tensor_values(tensor) for tensor in tensors}
            gaps = np.full(tensors[0].shape[0], np.nan)
            return cells.read_columns([given.get(name, gaps) for name in version.names])
        if type(matrix.data) is bytes and (raw := _from_json_matrix(cells, matrix)) is not None:
            return raw
        values = tensor_values(matrix)
        return cells.read(values) if type(values) is list else cells.read_numbers(np.asarray(values))

    def column(self, version: LoadedVersion, name: str) -> Any:
        matrix, width = self._matrix(version), len(version.names)
        if matrix and name in version.places:
            return tensor_values(matrix)[version.places[name] :: width]
        tensor = next((self.by_name[key] for key in version.spellings_of(name, self.by_name.keys())), None)
        if tensor is None or tensor is matrix:
            return None
        return tensor_values(tensor) if math.prod(tensor.shape) == self._rows(version, matrix) else None

    def blocks(
        self, version: LoadedVersion, size: int, most: int, limits: Limits
    ) -> tuple[int, Iterator["TensorBatch"]]:
        """The number of rows, and the rows in blocks of at `most` so many. Together they take `size` bytes."""
        matrix = self._matrix(version)
        rows = self._rows(version, matrix)
        limits.check_rows(rows)
        if matrix:
            matrix.shape = [rows, len(version.names)]
        starts = block_starts(rows, size, most)
        runs = [
            tensor_blocks(tensor, starts)
            for tensor in self.by_name.values()
            if tensor is matrix or tensor.shape in ([rows], [rows, 1])
        ]
        return rows, (TensorBatch({tensor.name: tensor for tensor in part}) for part in zip(*runs, strict=True))

    def _matrix(self, version: LoadedVersion) -> Tensor | None:
        """The one tensor that holds all features, perhaps beside the ids. None if each has its own."""
        by_name, id_column = self.by_name, version.id_column
        if len(by_name) == 1:
            (tensor,) = by_name.values()
        elif len(by_name) == 2 and id_column in by_name and id_column not in version.places:
            (tensor,) = (each for each in by_name.values() if each.name != id_column)
        else:
            return None
        shape, width = tensor.shape, len(version.names)
        if tensor.name in version.places and shape[1:] != [width]:
            return None
        if shape[-1] != width and not (width == 1 == len(shape)):
            raise InvalidInput(f"Input {tensor.name!r} has shape {shape}. Send [rows, {width}], or one per feature.")
        return tensor

    def _columns(self, version: LoadedVersion) -> Sequence[Tensor]:
        """Those of the features that were sent."""
        try:
            tensors: Sequence[Tensor] = version.pick(self.by_name)
        except KeyError:
            tensors = [self.by_name[name] for name in version.names if name in self.by_name]
            if (name := version.lacking(self.by_name) if tensors else version.names[0]) is not None:
                raise InvalidInput(
                    f"There is no input {name!r}. Send one for each feature, or one [rows, features] tensor."
                ) from None
        shapes = [tensors[0].shape[0]], [tensors[0].shape[0], 1]
        for tensor in tensors:
            if tensor.shape not in shapes:
                raise InvalidInput(
                    f"Input {tensor.name!r} has shape {tensor.shape}. Each feature needs one value for every row."
                )
        return tensors

    def _rows(self, version: LoadedVersion, matrix: Tensor | None) -> int:
        return math.prod(matrix.shape) // len(version.names) if matrix else self._columns(version)[0].shape[0]


def _from_json_matrix(reader: BulkReader, tensor: Tensor) -> Floats | None:
    count, width = math.prod(tensor.shape), len(reader.features)
    if reader.has_texts or not count:
        return None
    cells = read_json_cells(tensor.data, width if NESTED.match(tensor.data) else None)
    return reader.read_json(cells, by_column=False) if cells and len(cells.numbers) == count else None


def _from_columns(reader: BulkReader, tensors: Sequence[Tensor]) -> Floats:
    rows, forms = tensors[0].shape[0], {type(tensor.data) for tensor in tensors}
    if rows == 1 and forms == {list}:  # one row is quicker to read whole
        cells = [tensor.data[0] for tensor in tensors if len(tensor.data) == 1]
        if len(cells) == len(tensors) and list not in map(type, cells):
            return reader.read(cells)
    if rows and not reader.has_texts:
        if forms == {bytes} and (raw := _from_json_columns(reader, tensors, rows)) is not None:
            return raw
        if forms == {memoryview} and (raw := _from_binary_columns(reader, tensors, rows)) is not None:
            return raw
    return reader.read_columns([tensor_values(tensor) for tensor in tensors])


def _from_json_columns(reader: BulkReader, tensors: Sequence[Tensor], rows: int) -> Floats | None:
    pieces = [b","] * (2 * len(tensors) + 1)
    pieces[0], pieces[1::2], pieces[-1] = b"[", [tensor.data for tensor in tensors], b"]"
    cells = read_json_cells(b"".join(pieces), rows)
    return reader.read_json(cells, by_column=True) if cells and len(cells.numbers) == rows * len(tensors) else None


def _from_binary_columns(reader: BulkReader, tensors: Sequence[Tensor], rows: int) -> Floats | None:
    texts = [index for index, tensor in enumerate(tensors) if tensor.datatype == "BYTES"]
    binaries, read = [tensors[index].data for index in texts], {}
    if sum(map(len, binaries)) >= max(4 * rows * len(texts), BULK_BYTES // 8):
        tokens = text_tokens(binaries, rows)
        if (values := tokens and reader.read_tokens(tokens, np.repeat(texts, rows))) is None:
            return None
        read = dict(zip(texts, values.reshape(-1, rows), strict=True))
    columns = [tensor.data for tensor in tensors]
    for index, tensor in enumerate(tensors):
        if index in read:
            columns[index] = read[index]
        elif tensor.datatype != "FP64" or len(tensor.data) != 8 * rows or index in reader.converters:
            columns[index] = reader.read_column(index, tensor_values(tensor)).ravel()
    raw = reader.without_markers(np.frombuffer(bytearray().join(columns)).reshape(-1, rows).T)
    return reader.distances.taken(raw)
