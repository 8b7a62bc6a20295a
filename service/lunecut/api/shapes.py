"""For the OpenAPI document: the bodies and routes that do not pass through FastAPI's own parsing."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query

from lunecut.api.prediction_request import INFER, INFER_VERSION, PREDICT, PredictQuery
from lunecut.api.routing import ModelName
from lunecut.example import EXAMPLE_ROW
from lunecut.wire.inference import InferenceReply, InferenceRequest
from lunecut.wire.predictions import Prediction, Rows

BINARY = {"schema": {"type": "string", "format": "binary"}}
TEXT = {"schema": {"type": "string"}}
FORM = {"schema": {"type": "object", "required": ["file"], "properties": {"file": BINARY["schema"]}}}
FILE_CONTENT = {"application/octet-stream": BINARY, "multipart/form-data": FORM}
FILE_BODY = {"required": True, "content": FILE_CONTENT}
EXPORTED = {"schema": {"type": "object", "description": "A version's JSON export."}}
IMPORT_BODY = {"required": True, "content": {"application/json": EXPORTED, "multipart/form-data": FORM}}
ALSO_CSV: dict[int | str, Any] = {200: {"content": {"text/csv": TEXT}}}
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
gateway_routes = APIRouter()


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
