"""Lunecut's own format: `{"rows": [...]}` in, labels out."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import IO, Any

import msgspec
import numpy as np

from lunecut.core.records import Floats
from lunecut.data.cells.meaning import RefusedRow
from lunecut.errors import InvalidInput
from lunecut.serving.answers import Answerer, Answers, Batch
from lunecut.serving.formats.blocks import JsonArray, Limits, ReplyColumns, block_starts
from lunecut.serving.loaded import LoadedVersion
from lunecut.serving.readers.documents import BULK_BYTES, NOT_JSON, not_json, refuse_keys, to_json
from lunecut.serving.readers.json_cells import read_json_cells
from lunecut.serving.readers.named_rows import ABSENT, NamedRows
from lunecut.wire.predictions import Rows

EXPECTED = 'Send {"rows": [...]}, each row an object keyed by feature name or an array in the order of the features.'
ROWS_FIRST = re.compile(rb'\s*\{\s*"rows"\s*:\s*(\[)\s*([\[{\]])')
TABLE_START = re.compile(rb"\[\s*[\[{\]]")
OBJECT_START = re.compile(rb"\s*\{")


class UnreadRows(msgspec.Struct):
    rows: msgspec.Raw = msgspec.Raw()


decode_rows = msgspec.json.Decoder(Rows).decode
decode_unread = msgspec.json.Decoder(UnreadRows).decode
decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
decode_table = msgspec.json.Decoder(list[Any]).decode


def holds_rows(version: LoadedVersion, body: bytes, is_json: bool) -> bool:
    """Whether the body is in this format and no table file, wherever its `rows` stands among its keys."""
    if ROWS_FIRST.match(body) or (is_json and OBJECT_START.match(body)):
        return True
    if not OBJECT_START.match(body) or b'"rows"' not in body:
        return False
    try:
        rows = memoryview(decode_unread(body).rows)
    except NOT_JSON:  # such as JSON Lines
        return False
    return len(rows) > 0 and ("rows" not in version.names or bool(TABLE_START.match(rows)))


class RowsBatch:
    def __init__(self, body: bytes, limits: Limits) -> None:
        self.body, self.limits = body, limits
        self.rows: list[Any] | None = None
        self.named: tuple[NamedRows, list[Any]] | None = None

    def raw(self, version: LoadedVersion) -> Floats:
        if self.rows is None and (start := ROWS_FIRST.match(self.body)):
            if start[2] == b"{" and (named := self._named(version)) is not None:
                return _read_named(version, named)
            if start[2] == b"[" and len(self.body) > BULK_BYTES and (raw := self._arrays(version, start)) is not None:
                return raw
        width, pick = len(version.names), version.pick
        cells: list[Any] = []
        for row in self.rows or self._decoded(version):
            if type(row) is dict:
                try:
                    cells += pick(row)
                except KeyError:
                    if (name := version.lacking(row)) is not None:
                        fault = f" has no column {name!r}. Send null if it is missing."
                        raise RefusedRow.at(len(cells) // width, fault) from None
                    cells += map(row.get, version.names)
            elif type(row) is not list:
                raise RefusedRow.at(len(cells) // width, f" is neither an object nor an array. {EXPECTED}")
            elif len(row) == width:
                cells += row
            else:
                raise RefusedRow.at(len(cells) // width, f" has {len(row)} values, but the model has {width} features.")
        return version.cells.read(cells)

    def column(self, version: LoadedVersion, name: str) -> list[Any] | None:
        place = version.places.get(name)
        if self.named:
            reader, named = self.named
            cells = reader.column(named, name) if name in reader.places else None
            if cells is not None and (place is not None or None not in cells):
                return cells
            if not version.omitted and self.body.count(b":") == 1 + len(named) * len(version.names):
                return cells  # the rows have no other key
        if place is None and self.rows is None and self.body.find(b"{", self.body.find(b"[")) < 0:
            return None  # arrays hold only features, and need not be decoded to learn that
        rows = self.rows or self._decoded(version)
        try:
            return [row[name] for row in rows]
        except (KeyError, TypeError):
            keys = version.spellings_of(name, set().union(*(row for row in rows if type(row) is dict)))
        return [_cell(row, keys, place) for row in rows] if keys or place is not None else None

    def _named(self, version: LoadedVersion) -> list[Any] | None:
        """The cells, if all rows are objects, and nothing calls for the general reader."""
        body, reader = self.body, version.named_rows
        is_narrow = len(body) < self.limits.columns or body.count(b":", 0, body.find(b"}")) <= self.limits.columns
        if not (reader and is_narrow) or _may_repeat_rows(body) or (rows := reader.decode(body)) is None:
            return None
        self.named = reader, rows
        return reader.cells(rows)

    def _arrays(self, version: LoadedVersion, start: re.Match[bytes]) -> Floats | None:
        body, end = self.body, self.body.rfind(b"]") + 1
        if version.cells.has_texts:
            return None
        if (cells := read_json_cells(body[start.start(1) : end], len(version.names))) is None:
            return None
        if body[end:].strip() != b"}":
            RowsBatch(b'{"rows":[]' + body[end:], self.limits)._decoded(version)  # which refuses what is wrong there
        return version.cells.read_json(cells, by_column=False)

    def _decoded(self, version: LoadedVersion) -> list[Any]:
        body = self.body
        try:
            rows = self.rows = _decode(version, body)
            if _may_repeat_rows(body):
                _refuse_second_rows(body)
        except InvalidInput:
            raise
        except msgspec.ValidationError as error:
            raise InvalidInput(f"{error}. {EXPECTED}") from None
        except NOT_JSON as error:
            raise not_json(error) from None
        if rows and type(rows[0]) is dict and len(rows[0]) > self.limits.columns:
            self.limits.check_columns(len(rows[0]))
        return rows


def answer_rows(answerer: Answerer, body: bytes, limits: Limits) -> bytes:
    answers = answerer.answer(RowsBatch(body, limits))
    prediction = _head(answerer, answers.unseen)
    _add_columns(prediction, answerer, answers)
    if answers.versions is not None and answerer.sole_version():
        del prediction["versions"]
    return to_json(prediction)


def stream_rows(answerer: Answerer, body: bytes, limits: Limits, output: IO[bytes]) -> None:
    """The same for a body of any size."""
    try:
        text = memoryview(decode_unread(body).rows)
    except NOT_JSON as error:
        raise not_json(error) from None
    is_array = bytes(text[:1]) == b"["
    rest = body.replace(text, b"[]") if is_array else body
    limits.check_other(len(rest), "What the body holds beside its rows")
    RowsBatch(rest, limits).raw(answerer.version)  # which refuses what is wrong with the keys
    array = JsonArray(text, 1, limits.rows)
    limits.check_rows(array.count)
    limits.check_other(array.longest_row(), "A row")
    starts = block_starts(array.count, len(text), answerer.block_rows())
    blocks = (RowsBatch(b'{"rows":%b}' % array.rows(start, start + starts.step), limits) for start in starts)
    stream_json(answerer, blocks, array.count, limits, output)


def stream_json(answerer: Answerer, blocks: Iterable[Batch], rows: int, limits: Limits, output: IO[bytes]) -> None:
    unseen, done = Counter[str](), 0
    with ReplyColumns() as reply:
        for answers in answerer.answer_blocks(blocks):
            columns: dict[str, Any] = {}
            _add_columns(columns, answerer, answers)
            for name, values in columns.items():
                reply.add_json(name, values)
            unseen.update(answers.unseen)
            done += len(answers.steps)
            limits.check_reply(reply.total(), done, rows)
        names = [name for name in reply.files if name != "versions" or not answerer.sole_version()]
        reply.write_object(_head(answerer, unseen), {name: name for name in names}, output)


def _head(answerer: Answerer, unseen: dict[str, int]) -> dict[str, Any]:
    version = answerer.version
    head: dict[str, Any] = {"model": version.model, "version": answerer.sole_version() or version.version}
    if unseen:
        head["unseen"] = unseen
    if answerer.extras.probabilities:
        head["classes"] = answerer.classes
    return head


def _add_columns(reply: dict[str, Any], answerer: Answerer, answers: Answers) -> None:
    reply["labels"] = answerer.labels.take(answers.codes).tolist()
    reply["confidence"] = answers.confidence
    reply["steps"] = answers.steps
    if answers.versions is not None:
        reply["versions"] = answers.versions
    if answers.probabilities is not None:
        reply["probabilities"] = answers.probabilities
    if answers.scores is not None:
        reply["scores"] = answers.scores
    if answers.reasons is not None:
        reply["reasons"] = answers.reasons
    if answers.explanations is not None:
        reply["explanations"] = answers.explanations


def _read_named(version: LoadedVersion, cells: list[Any]) -> Floats:
    """Notes which features some row left out. Only a column with gaps needs a look at its cells."""
    raw, width = version.cells.read(cells), len(version.names)
    if version.cells.optional and (len(raw) > 1 or ABSENT in cells):
        gapped = np.flatnonzero(np.isnan(np.asarray(raw)).any(axis=0)).tolist()
        version.omitted.update(version.names[place] for place in gapped if ABSENT in cells[place::width])
    return raw


def _cell(row: Any, keys: list[str], place: int | None) -> Any:
    if type(row) is dict:
        return next((row[key] for key in keys if key in row), None)
    return row[place] if place is not None and type(row) is list and place < len(row) else None


def _decode(version: LoadedVersion, body: bytes) -> list[Any]:
    try:
        return decode_rows(body).rows
    except msgspec.ValidationError:
        fields = decode_keys(body)
        if (rows := fields.pop("rows", None)) is None or not fields:
            raise
    refuse_keys({key: msgspec.json.decode(value) for key, value in fields.items()}, version.features)
    return decode_table(rows)


def _may_repeat_rows(body: bytes) -> bool:
    # A search for one byte is far quicker, and a body with a single array has lost no rows.
    return body.find(b"[") != body.rfind(b"[") and body.count(b'"rows"') > 1


def _refuse_second_rows(body: bytes) -> None:
    """msgspec would keep the last of them without a word."""
    if [key for key, _ in json.loads(body, object_pairs_hook=list, parse_int=str)].count("rows") > 1:
        raise InvalidInput("The body has the key 'rows' twice. Put all rows in one array.")
