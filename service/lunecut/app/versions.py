"""Describe, export and import a version."""

import json
from collections import Counter
from hashlib import sha256
from typing import IO, Any

import numpy as np
from pydantic_core import from_json, to_json

from lunecut.app.releases.models import add_version
from lunecut.core.settings import Settings
from lunecut.errors import InvalidInput, TooLarge
from lunecut.model.decision_list import DecisionList
from lunecut.model.loading import Model, parse_model
from lunecut.store import versions
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.store.versions import About
from lunecut.wire.models import ExportQuery

MAX_CURVE_TERMS = 1000  # of one feature. Drawing and explaining its curve take time quadratic in them
FOREIGN = (
    "Another tool's model cannot be imported. To compare with it, put its scores in a column of a labelled dataset, "
    "and name that as champion_column."
)
ALTERED = "The export was altered, so it keeps no metrics and no counts. Make a copy with a dataset_id to measure it."
UNSEALED = "The export has no digest to tell whether it was altered. If so, these metrics are another model's."


def export(settings: Settings, name: str, version: int, asked: ExportQuery, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        definition = versions.read_definition(session, name, version)
        about = versions.read_about(session, name, version)
    model = Model(definition)
    if asked.format == "json":
        document = from_json(to_json({**dict(definition), "about": about}))
        document["about"]["digest"] = _digest(document)
        output.write(to_json(document))
    elif asked.format == "onnx":
        output.write(model.to_onnx())
    elif asked.format == "sql":
        from lunecut.model.export.sql.query import to_sql  # a helper that only predicts has no use for sqlglot

        output.write(to_sql(definition, asked, version).encode())
    else:
        output.write(model.to_text().encode())


def describe(settings: Settings, name: str, version: int, output: IO[bytes]) -> None:
    output.write(to_json(shared_database(settings).read(versions.get_version, name, version), by_alias=True))


def import_(settings: Settings, name: str, document: bytes, key: str | None) -> int:
    try:
        definition = parse_model(document)
    except InvalidInput as error:
        if b'"terms"' in document:
            raise
        raise InvalidInput(f"{error} {FOREIGN}") from None
    _check_limits(definition, settings)
    definition, about = _as_far_as_true(definition, from_json(document.removeprefix(b"\xef\xbb\xbf")))
    with shared_database(settings).writing() as session:
        idempotency = idempotency_of(key, "import", name, document)
        return int(once(session, idempotency, lambda: str(add_version(session, name, definition, about))))


def _as_far_as_true(definition: DecisionList, document: Any) -> tuple[DecisionList, About]:
    """An export's model and what it says of itself, less all that was measured if the model is no longer the same."""
    said = document.get("about", {})
    digest = said.pop("digest", None) if isinstance(said, dict) else None
    about = About.checked(said).model_copy(update={"imported": True})
    if digest is None:
        return definition, about.model_copy(update={"warnings": [UNSEALED] * bool(about.metrics) + about.warnings})
    if digest == _digest(document):
        return definition, about
    nothing = np.zeros(0, np.intp)
    altered = About(lineage=about.lineage, reading=about.reading, warnings=[ALTERED], imported=True)
    return definition.counting(nothing, nothing), altered


def _digest(document: Any) -> str:
    """Of an export's model and metrics, however a tool has since ordered its keys or written its numbers."""
    sealed = document | {"about": document["about"].get("metrics")}
    plain = json.loads(json.dumps(sealed), parse_int=float, parse_float=lambda text: float(text) + 0.0)  # -0 is 0
    return sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _check_limits(definition: DecisionList, settings: Settings) -> None:
    """Those of a file, since no training here could have gone past them."""
    if len(definition.features) > settings.max_columns:
        raise TooLarge(f"The model has more than {settings.max_columns:,} features. Raise LUNECUT_MAX_COLUMNS.")
    if len(definition.classes) > settings.max_classes:
        raise TooLarge(f"The model has more than {settings.max_classes:,} classes. Raise LUNECUT_MAX_CLASSES.")
    curved = Counter(term.feature for term in definition.terms if term.kind in ("value", "square"))
    if max(curved.values(), default=0) > MAX_CURVE_TERMS:
        raise TooLarge(f"A numeric feature of the model has over {MAX_CURVE_TERMS:,} terms. Train a smaller one.")
