"""The OpenAPI document: FastAPI's, plus the gateway's routes, the real errors, the key, and a curl for each route."""

import json
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Path, Query
from fastapi.openapi.utils import get_openapi

from lunecut.core.options.strict import StrictOptions
from lunecut.data.example import EXAMPLE_ROW
from lunecut.server.access import OPEN
from lunecut.server.prediction_request import INFER, INFER_VERSION, PREDICT, PredictQuery
from lunecut.server.problems import PROBLEM_TYPE
from lunecut.server.routing import ModelName
from lunecut.wire.inference import InferenceReply, InferenceRequest
from lunecut.wire.names import CSV, PARQUET
from lunecut.wire.predictions import Prediction, Rows
from lunecut.wire.problems import InferenceError, Problem

ERRORS = {"4XX": "The request is refused, with the cause.", "503": "The database is down. See `Retry-After`."}
UNROUTED_SCHEMAS = Problem, InferenceError, StrictOptions  # by the last, the console groups its fields

# For the bodies that do not pass through FastAPI's own parsing.
BINARY = {"schema": {"type": "string", "format": "binary"}}
TEXT = {"schema": {"type": "string"}}
FORM = {"schema": {"type": "object", "required": ["file"], "properties": {"file": BINARY["schema"]}}}
FILE_CONTENT = {"application/octet-stream": BINARY, "multipart/form-data": FORM}
FILE_BODY = {"required": True, "content": FILE_CONTENT}
EXPORTED = {"schema": {"type": "object", "description": "A version's JSON export."}}
IMPORT_BODY = {"required": True, "content": {"application/json": EXPORTED, "multipart/form-data": FORM}}
ALSO_CSV: dict[int | str, Any] = {200: {"content": {CSV: TEXT}}}
ALSO_CSV_OR_PARQUET: dict[int | str, Any] = {200: {"content": {CSV: TEXT, PARQUET: BINARY}}}
EXPORTS: dict[int | str, Any] = {
    200: {"content": {"application/json": EXPORTED, "text/plain": TEXT, "application/octet-stream": BINARY}}
}


TENSORS = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [cell]}
    for name, cell in EXAMPLE_ROW.items()
]
(ROWS, INPUTS, OUTPUTS), GATEWAY_SCHEMAS = msgspec.json.schema_components(
    (Rows, InferenceRequest, InferenceReply), ref_template="#/components/schemas/{name}"
)
for schema in GATEWAY_SCHEMAS.values():
    schema.pop("additionalProperties", None)  # most unknown keys are passed over
ROWS_OR_FILE = {"application/json": {"schema": ROWS | {"examples": [{"rows": [EXAMPLE_ROW]}]}}, **FILE_CONTENT}
INPUTS_CONTENT = {"application/json": {"schema": INPUTS | {"examples": [{"inputs": TENSORS}]}}}
INFERENCE: dict[str, Any] = {
    "tags": ["Open Inference Protocol"],
    "responses": {200: {"content": {"application/json": {"schema": OUTPUTS}, "application/octet-stream": BINARY}}},
    "openapi_extra": {"requestBody": {"required": True, "content": INPUTS_CONTENT}},
}
gateway_routes = APIRouter()  # only to be documented


@gateway_routes.post(
    PREDICT,
    tags=["Predictions"],
    response_model=Prediction,
    responses=ALSO_CSV,
    openapi_extra={"requestBody": {"required": True, "content": ROWS_OR_FILE}},
)
def predict(name: ModelName, query: Annotated[PredictQuery, Query()]) -> None:
    """Send rows as JSON, or a table file. For a file, `Accept: text/csv` gives a CSV that keeps its identifiers."""


@gateway_routes.post(INFER, **INFERENCE)
def infer(name: ModelName) -> None:
    """One [rows, features] tensor, or one tensor for each feature, as JSON or as binary tensors."""


@gateway_routes.post(INFER_VERSION, **INFERENCE)
def infer_with_version(name: ModelName, version: Annotated[str, Path(examples=["1"])]) -> None:
    """The same, from a version given by number or by alias."""


def openapi_document(app: FastAPI) -> dict[str, Any]:
    routes = [*app.routes, *gateway_routes.routes]
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=routes)
    document["servers"] = [{"url": "."}]  # wherever a proxy serves this document
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas |= GATEWAY_SCHEMAS | {model.__name__: model.model_json_schema() for model in UNROUTED_SCHEMAS}
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        media_type, schema = (
            ("application/json", "InferenceError") if path.startswith("/v2") else (PROBLEM_TYPE, "Problem")
        )
        content = {media_type: {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                status: {"description": text, "content": content} for status, text in ERRORS.items()
            }
            operation["description"] += f"\n\n```\n{_curl(method.upper(), path, operation)}\n```"
            if not OPEN.fullmatch(f"{method.upper()} {path}"):
                operation["security"] = [{"key": []}, {}]
    return document


def _curl(method: str, path: str, operation: dict[str, Any]) -> str:
    parameters = [parameter for parameter in operation.get("parameters", []) if parameter["in"] == "path"]
    path = path.format_map({parameter["name"]: parameter["schema"]["examples"][0] for parameter in parameters})
    command = f"curl -X {method} http://127.0.0.1:8000{path}"
    content = operation.get("requestBody", {}).get("content", {})
    as_json = content.get("application/json")
    if as_json and (examples := as_json["schema"].get("examples")):
        as_json["example"] = examples[0]
        return f"{command} -d '{json.dumps(examples[0])}'"
    return f"{command} --data-binary @{'model.json' if as_json else 'table.csv'}" if content else command
