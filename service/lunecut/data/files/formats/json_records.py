"""JSON: a list of records, JSON Lines, and the layouts that pandas writes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.data.cells.spelling import folded
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.description import Detected, Format
from lunecut.data.files.grid import NUMBER_BYTES, Grid, ReadContext, cells_of, joined, text_of, trimmed
from lunecut.data.files.names import quoted
from lunecut.errors import InvalidInput

BATCH_BYTES = 2**20
ODD_RECORDS = 0.1  # the share that may lack the label, or have a remark after it

_COMMENTS = re.compile(rb"(?:\s*+//[^\r\n]*+)*+")
_START = re.compile(_COMMENTS.pattern + rb'\s*(\{\s*("|\}\s*(\{|$))|\[\s*(\{|\[|\]\s*$))')
_BETWEEN_RECORDS = re.compile(rb"\}\s*,?\s*\{|\]\s*,\s*\[")
_NEXT_LINE = re.compile(rb"[}\]][ \t]*[\r\n]\s*[{\[]")
_NOT_JSON = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN|(-?Infinity)')


def is_json(data: bytes) -> bool:
    return _START.match(data) is not None


def read_json(data: bytes, context: ReadContext) -> Grid:
    data = _COMMENTS.sub(lambda comments: b"\n" * comments[0].count(b"\n"), data, count=1)
    most = context.limits.max_rows
    if len(data) > 3 * most and data.count(b"{") + data.count(b"[") > most:
        context.check_size(sum(1 for _ in islice(_BETWEEN_RECORDS.finditer(data), most)) + 1, 0)
    if b"NaN" in data or b"Infinity" in data:  # Python writes them, though JSON has neither
        data = _NOT_JSON.sub(lambda found: found[1] or (b'"%s"' % found[2] if found[2] else b"null"), data)
    try:
        if not re.match(rb"\s*\[\s*[{\[]", data) and _NEXT_LINE.search(data):
            return _from_records(_line_batches(data), "jsonl", context)
        return _from_document(data, context)
    except (msgspec.MsgspecError, RecursionError) as error:
        reason = re.sub(r"^JSON is malformed: | \(byte \d+\)$", "", str(error))
        raise InvalidInput(f"The JSON cannot be read{_where(data)}: {reason}. Correct it.") from None


def _where(data: bytes) -> str:
    """The line of the first fault."""
    try:
        msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
    except (msgspec.MsgspecError, RecursionError) as error:
        if offset := re.search(r"\(byte (\d+)\)", str(error)):
            return f" at line {len(data[: int(offset[1]) + 1].splitlines()):,}"
    return ""


def _line_batches(data: bytes) -> Iterator[list[Any]]:
    decoder, start = msgspec.json.Decoder(), 0
    while start < len(data):
        boundary = _NEXT_LINE.search(data, start + BATCH_BYTES)
        end = boundary.start() + 1 if boundary else len(data)
        yield decoder.decode_lines(memoryview(data)[start:end])
        start = end


def _list_batches(data: bytes | msgspec.Raw) -> Iterator[list[Any]]:
    """Records are decoded a batch at a time, since as Python objects they take many times their size."""
    records = msgspec.json.decode(data, type=list[msgspec.Raw])
    step = max(1, BATCH_BYTES * len(records) // len(data))
    for start in range(0, len(records), step):
        yield msgspec.json.decode(msgspec.json.encode(records[start : start + step]))


def _from_document(data: bytes, context: ReadContext) -> Grid:
    if re.match(rb"\s*\[", data):
        return _from_records(_list_batches(data), "json", context)
    fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    lists = [raw for raw in fields.values() if re.match(rb"\[\s*[{\[]", memoryview(raw))]
    if lists:
        rows = max(lists, key=len)
        names = msgspec.json.decode(fields.get("columns", b"null"))
        return _from_records(_list_batches(rows), "json", context, names if isinstance(names, list) else None)
    context.check_size(0, 0 if re.match(rb'\s*\{\s*"\d+"\s*:\s*\{', data) else len(fields))
    document = msgspec.json.decode(data)
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if all(key.isdigit() for key in document) and not all(key.isdigit() for key in values[0]):
            return _from_records([values], "json", context)
        keys = list(dict.fromkeys(chain.from_iterable(values)))
        context.check_size(len(keys), len(values), NUMBER_BYTES)
        values = [[column.get(key) for key in keys] for column in values]
    if values and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InvalidInput("The JSON's columns differ in length. Send a list of records.")
        return _grid(list(document), list(map(cells_of, values)), "json")
    return _from_records([[document]], "json", context)


def _from_records(
    batches: Iterable[list[Any]], form: Format, context: ReadContext, names: list[Any] | None = None
) -> Grid:
    pieces: dict[Any, list[Cells]] = {}
    rows, kinds, ends = 0, set(), Counter[str]()
    for batch in batches:
        kinds |= set(map(type, batch))
        if kinds == {list}:
            if len({len(pieces or names or batch[0]), *map(len, batch)}) > 1:
                raise InvalidInput("The JSON's rows differ in length. Give each the same cells.")
            context.check_size(rows + len(batch), len(batch[0]))
            columns = dict(enumerate(zip(*batch, strict=True)))
        elif kinds == {dict}:
            columns = _columns_of(batch, context)
            ends.update(next(reversed(record)) for record in batch if record)
        else:
            raise InvalidInput("The JSON holds something other than records. Send a list of objects, one for each row.")
        for key in columns:
            if key not in pieces:
                pieces[key] = [pa.nulls(rows, pa.float64())]
        context.check_size(rows + len(batch), len(pieces), NUMBER_BYTES if kinds == {dict} else 1)
        for key, column in pieces.items():
            column.append(cells_of(columns[key]) if key in columns else pa.nulls(len(batch), pa.float64()))
        rows += len(batch)
    if kinds != {list}:
        keys = _in_order(list(pieces), ends, context)
        return _grid(*_merged_spellings(keys, [joined(pieces[key]) for key in keys]), form)
    cells = list(map(joined, pieces.values()))
    if names is None:
        return _grid([""] * len(cells), cells, form).noting(header=False)
    return _grid([text_of(name) for name in names], cells, form)


def _in_order(keys: list[str], ends: Counter[str], context: ReadContext) -> list[str]:
    """The last column, which is the label unless one is named, is the key that records end with."""
    if not ends:
        return keys
    last = ends.most_common(1)[0][0]
    others = {key: count for key, count in ends.items() if folded(key) != folded(last)}
    if not context.names and sum(others.values()) > ODD_RECORDS * ends.total():
        raise InvalidInput(
            f"Some records end with {quoted(last)} and some with {quoted(next(iter(others)))}, "
            "so the last column is in doubt.",
            "Set label=.",
            label=keys,
        )
    is_nested = last not in keys
    return sorted(keys, key=lambda key: key.startswith(f"{last}.") if is_nested else folded(key) == folded(last))


def _columns_of(records: list[dict[str, Any]], context: ReadContext, prefix: str = "") -> dict[Any, Any]:
    """Nested objects become columns such as `address.city`."""
    fullest = max(records, key=len)  # it shows the keys' order
    keys = dict.fromkeys(chain(fullest, chain.from_iterable(records)))
    context.check_size(len(records), len(keys), NUMBER_BYTES)
    complete = min(map(len, records)) == len(keys)
    columns: dict[Any, Any] = {}
    for key in keys:
        values = list(map(itemgetter(key), records)) if complete else [record.get(key) for record in records]
        first = next((value for value in values if value is not None), None)
        if isinstance(first, dict) and all(value is None or isinstance(value, dict) for value in values):
            columns |= _columns_of([value or {} for value in values], context, f"{prefix}{key}.")
        else:
            columns[prefix + key] = values
    return columns


def _merged_spellings(names: list[str], columns: list[Cells]) -> tuple[list[str], list[Cells]]:
    """`Age` in some records and `age` in the others are one column."""
    merged: dict[str, Cells] = {}
    firsts: dict[str, str] = {}
    for name, cells in zip(names, columns, strict=True):
        first = firsts.setdefault(folded(name), name)
        if first != name:
            earlier, later = trimmed(merged[first]), trimmed(cells)
            if not (arrays.present(earlier) & arrays.present(later)).any():
                merged[first] = pc.coalesce(earlier, later)
                continue
        merged[name] = cells
    return list(merged), list(merged.values())


def _grid(names: list[str], columns: list[Cells], form: Format) -> Grid:
    return Grid(names, columns, Detected(format=form), lambda row: f"Record {row + 1:,}")
