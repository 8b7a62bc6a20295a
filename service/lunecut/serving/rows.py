"""Lunecut's own format: `{"rows": [...]}` in, labels out."""

import json
import re
from typing import Any, NamedTuple

import msgspec

from lunecut.errors import InvalidInput
from lunecut.model.explain import explain
from lunecut.records import Floats
from lunecut.serving.bulk import read_bulk
from lunecut.serving.documents import BULK_BYTES, not_json, refuse_keys
from lunecut.serving.loaded import LoadedVersion, Reply

EXPECTED = 'Send {"rows": [...]}, each row an object keyed by feature name or an array in the order of the features.'
ROWS_FIRST = re.compile(rb'\s*\{\s*"rows"\s*:\s*\[\s*[\[{\]]')
OBJECT_START = re.compile(rb"\s*\{")


class Extras(NamedTuple):
    probabilities: bool = False
    explain: bool = False
    reasons_for: str | None = None


class Rows(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[dict[str, Any] | list[Any]]


decode_rows = msgspec.json.Decoder(Rows).decode
decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
decode_table = msgspec.json.Decoder(Rows.__annotations__["rows"]).decode


def holds_rows(version: LoadedVersion, body: bytes, is_json: bool) -> bool:
    """Whether the body is in this format and no table file, wherever its `rows` stands among its keys."""
    if ROWS_FIRST.match(body) or (is_json and OBJECT_START.match(body)):
        return True
    if not OBJECT_START.match(body) or b'"rows"' not in body:
        return False
    try:
        rows = decode_keys(body).get("rows")
    except (ValueError, msgspec.DecodeError, RecursionError):  # such as JSON Lines
        return False
    return rows is not None and ("rows" not in version.names or bool(ROWS_FIRST.match(b'{"rows":' + bytes(rows))))


def answer_rows(version: LoadedVersion, body: bytes, extras: Extras) -> Reply:
    raw = read_bulk(version.cells, body) if len(body) > BULK_BYTES else None
    return reply_with_json(version, _read_rows(version, body) if raw is None else raw, extras)


def reply_with_json(version: LoadedVersion, raw: Floats, extras: Extras) -> Reply:
    margins, steps = version.walk(raw, extras.probabilities, extras.explain)
    calibrator = version.walker.calibrator
    prediction = {
        "model": version.model,
        "version": version.version,
        "labels": version.labels[steps].tolist(),
        "confidence": calibrator.confidence(margins, steps).tolist(),
        "steps": steps.tolist(),
    }
    if unseen := version.cells.unseen(raw):
        prediction["unseen"] = unseen
    if extras.probabilities:
        prediction |= {"classes": version.classes, "probabilities": calibrator.probabilities(margins, steps).tolist()}
    if extras.explain:
        prediction["explanations"] = explain(version.walker, raw, extras.reasons_for)
    return Reply(msgspec.json.encode(prediction))


def _decode(version: LoadedVersion, body: bytes) -> list[Any]:
    try:
        return decode_rows(body).rows
    except msgspec.ValidationError:
        fields = decode_keys(body)
        if (rows := fields.pop("rows", None)) is None or not fields:
            raise
    refuse_keys({key: msgspec.json.decode(value) for key, value in fields.items()}, version.features)
    return list(decode_table(rows))


def _read_rows(version: LoadedVersion, body: bytes) -> Floats:
    try:
        rows = _decode(version, body)
        # A search for one byte is far quicker, and a body with a single array has lost no rows.
        if (len(body) <= BULK_BYTES or body.find(b"[") != body.rfind(b"[")) and body.count(b'"rows"') > 1:
            _refuse_second_rows(body)
    except InvalidInput:
        raise
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}. {EXPECTED}") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None
    width, pick = len(version.names), version.pick
    cells: list[Any] = []
    for row in rows:
        if isinstance(row, dict):
            try:
                cells += pick(row)
            except KeyError as error:
                number = len(cells) // width
                raise InvalidInput(
                    f"Row {number} has no column {error.args[0]!r}. Send null if it is missing."
                ) from None
        elif len(row) == width:
            cells += row
        else:
            raise InvalidInput(f"Row {len(cells) // width} has {len(row)} values, but the model has {width} features.")
    return version.cells.read(cells)


def _refuse_second_rows(body: bytes) -> None:
    """msgspec would keep the last of them without a word."""
    if [key for key, _ in json.loads(body, object_pairs_hook=list, parse_int=str)].count("rows") > 1:
        raise InvalidInput("The body has the key 'rows' twice. Put all rows in one array.")
