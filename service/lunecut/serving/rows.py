"""Lunecut's own format: `{"rows": [...]}` in, labels out."""

from typing import Any, NamedTuple

import msgspec

from lunecut.errors import InvalidInput
from lunecut.model.explain import explain
from lunecut.records import Floats
from lunecut.serving.bulk import read_bulk
from lunecut.serving.documents import BULK_BYTES, not_json
from lunecut.serving.loaded import LoadedVersion, Reply

EXPECTED = 'Send {"rows": [...]}, each row an object keyed by feature name or an array in the order of the features.'


class Extras(NamedTuple):
    probabilities: bool = False
    explain: bool = False


class Rows(msgspec.Struct):
    rows: list[dict[str, Any] | list[Any]]


decode_rows = msgspec.json.Decoder(Rows).decode


def answer_rows(version: LoadedVersion, body: bytes, extras: Extras) -> Reply:
    raw = read_bulk(version.cells, body) if len(body) > BULK_BYTES else None
    return reply_with_json(version, _read_rows(version, body) if raw is None else raw, extras)


def reply_with_json(version: LoadedVersion, raw: Floats, extras: Extras) -> Reply:
    margins, steps = version.walk(raw, *extras)
    calibrator = version.walker.calibrator
    prediction = {
        "model": version.model,
        "version": version.version,
        "labels": version.labels[steps].tolist(),
        "confidence": calibrator.confidence(margins, steps).tolist(),
        "steps": steps.tolist(),
    }
    if extras.probabilities:
        prediction |= {"classes": version.classes, "probabilities": calibrator.probabilities(margins, steps).tolist()}
    if extras.explain:
        prediction["explanations"] = explain(version.walker, raw)
    return Reply(msgspec.json.encode(prediction))


def _read_rows(version: LoadedVersion, body: bytes) -> Floats:
    try:
        rows = decode_rows(body).rows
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
