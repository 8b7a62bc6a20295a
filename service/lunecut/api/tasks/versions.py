"""Export, import and evaluate a version."""

from typing import IO

from pydantic_core import from_json, to_json

from lunecut.api.tasks.forms import unwrap
from lunecut.evaluation.metrics import Metrics
from lunecut.evaluation.scoring import evaluate_on
from lunecut.model.loading import Model, parse_model
from lunecut.settings import Settings
from lunecut.store import models, versions
from lunecut.store.database import shared_database
from lunecut.store.idempotency import attempt_of, once
from lunecut.store.tables import load_table, require_like


def export(settings: Settings, name: str, version: int, form: str, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        definition, about = (
            versions.read_definition(session, name, version),
            versions.read_about(session, name, version),
        )
    model = Model(definition)
    if form == "json":
        output.write(to_json({**dict(definition), "about": about}))
    elif form == "onnx":
        output.write(model.to_onnx())
    else:
        output.write((model.to_sql() if form == "sql" else model.to_text()).encode())


def import_(settings: Settings, name: str, content_type: bytes, key: str | None, body: bytes | IO[bytes]) -> int:
    document = unwrap(body, content_type).data
    definition = parse_model(document)
    about = versions.About.checked(from_json(document.removeprefix(b"\xef\xbb\xbf")).get("about", {}))
    about = about.model_copy(update={"imported": True})
    with shared_database(settings).writing() as session:
        attempt = attempt_of(key, "import", name, document)
        return int(once(session, attempt, lambda: str(models.add_version(session, name, definition, about))))


def evaluate(settings: Settings, name: str, version: int, dataset_id: str) -> Metrics:
    with shared_database(settings).reading() as session:
        definition, table = versions.read_definition(session, name, version), load_table(session, dataset_id)
    require_like(table, definition.features)
    return evaluate_on(definition, table)
