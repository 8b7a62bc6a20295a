"""Describe, export, import and evaluate a version."""

from collections import Counter
from typing import IO

from pydantic_core import from_json, to_json

from lunecut.app.models import add_version
from lunecut.app.tables import load_table, require_like
from lunecut.core.settings import Settings
from lunecut.errors import TooLarge
from lunecut.model.decision_list import DecisionList
from lunecut.model.loading import Model, parse_model
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.metrics.scoring import evaluate_on
from lunecut.store import versions
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.wire.models import ExportFormat

MAX_CURVE_TERMS = 1000  # of one feature. Drawing and explaining its curve take time quadratic in them


def export(settings: Settings, name: str, version: int, form: ExportFormat, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        definition = versions.read_definition(session, name, version)
        about = versions.read_about(session, name, version)
    model = Model(definition)
    if form == "json":
        output.write(to_json({**dict(definition), "about": about}))
    elif form == "onnx":
        output.write(model.to_onnx())
    else:
        output.write((model.to_sql() if form == "sql" else model.to_text()).encode())


def describe(settings: Settings, name: str, version: int, output: IO[bytes]) -> None:
    output.write(to_json(shared_database(settings).read(versions.get_version, name, version), by_alias=True))


def import_(settings: Settings, name: str, document: bytes, key: str | None) -> int:
    definition = parse_model(document)
    _check_limits(definition, settings)
    about = versions.About.checked(from_json(document.removeprefix(b"\xef\xbb\xbf")).get("about", {}))
    about = about.model_copy(update={"imported": True})
    with shared_database(settings).writing() as session:
        idempotency = idempotency_of(key, "import", name, document)
        return int(once(session, idempotency, lambda: str(add_version(session, name, definition, about))))


def _check_limits(definition: DecisionList, settings: Settings) -> None:
    """Those of a file, since no training here could have gone past them."""
    if len(definition.features) > settings.max_columns:
        raise TooLarge(f"The model has more than {settings.max_columns:,} features. Raise LUNECUT_MAX_COLUMNS.")
    if len(definition.classes) > settings.max_classes:
        raise TooLarge(f"The model has more than {settings.max_classes:,} classes. Raise LUNECUT_MAX_CLASSES.")
    curved = Counter(term.feature for term in definition.terms if term.kind in ("value", "square"))
    if max(curved.values(), default=0) > MAX_CURVE_TERMS:
        raise TooLarge(f"A numeric feature of the model has over {MAX_CURVE_TERMS:,} terms. Train a smaller one.")


def evaluate(settings: Settings, name: str, version: int, dataset_id: str) -> Metrics:
    with shared_database(settings).reading() as session:
        definition, table = versions.read_definition(session, name, version), load_table(session, dataset_id)
    require_like(table, definition.features)
    return evaluate_on(definition, table)
