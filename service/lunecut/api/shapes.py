"""For the OpenAPI document: the bodies and routes that do not pass through FastAPI's own parsing."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Path, Query
from pydantic import BaseModel

from lunecut.api.predictions import INFER, INFER_VERSION, PREDICT, PredictQuery
from lunecut.api.routing import ModelName
from lunecut.example import EXAMPLE_ROW
from lunecut.wire.predictions import Prediction

Cell = float | str | bool | None
BINARY = {"schema": {"type": "string", "format": "binary"}}
TEXT = {"schema": {"type": "string"}}
FORM = {"schema": {"type": "object", "required": ["file"], "properties": {"file": BINARY["schema"]}}}
FILE_BODY = {"required": True, "content": {"application/octet-stream": BINARY, "multipart/form-data": FORM}}
EXPORTED = {"schema": {"type": "object", "description": "A version's JSON export."}}
IMPORT_BODY = {"required": True, "content": {"application/json": EXPORTED, "multipart/form-data": FORM}}
ALSO_CSV: dict[int | str, Any] = {200: {"content": {"text/csv": TEXT}}}
ALSO_BINARY: dict[int | str, Any] = {200: {"content": {"application/octet-stream": BINARY}}}
EXPORTS: dict[int | str, Any] = {
    200: {"content": {"application/json": EXPORTED, "text/plain": TEXT, "application/octet-stream": BINARY}}
}


class Rows(BaseModel, use_attribute_docstrings=True):
    rows: list[dict[str, Any] | list[Cell]]
    """Each an object keyed by feature name, or an array in the order of `features`. Null is a missing value."""


class Tensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[Cell | list[Cell]] | None = None
    parameters: dict[str, Any] | None = None


class RequestedOutput(BaseModel):
    name: str
    parameters: dict[str, Any] | None = None


class InferenceRequest(BaseModel):
    inputs: list[Tensor]
    outputs: list[RequestedOutput] | None = None
    id: str | None = None
    parameters: dict[str, Any] | None = None


class InferenceReply(BaseModel):
    model_name: str
    model_version: str
    outputs: list[Tensor]
    id: str | None = None


TENSORS = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [cell]}
    for name, cell in EXAMPLE_ROW.items()
]
Inputs = Annotated[InferenceRequest, Body(examples=[{"inputs": TENSORS}])]
gateway_routes = APIRouter()


@gateway_routes.post(
    PREDICT,
    tags=["Predictions"],
    response_model=Prediction,
    responses=ALSO_CSV,
    openapi_extra={"requestBody": FILE_BODY},
)
def predict(
    name: ModelName,
    query: Annotated[PredictQuery, Query()],
    rows: Annotated[Rows, Body(examples=[{"rows": [EXAMPLE_ROW]}])],
) -> None:
    """Send rows as JSON, or a table file. For a file, `Accept: text/csv` gives a CSV that keeps its identifiers."""


@gateway_routes.post(INFER, tags=["Open Inference Protocol"], response_model=InferenceReply, responses=ALSO_BINARY)
def infer(name: ModelName, inputs: Inputs) -> None:
    """One [rows, features] tensor, or one tensor for each feature, as JSON or as binary tensors."""


@gateway_routes.post(
    INFER_VERSION, tags=["Open Inference Protocol"], response_model=InferenceReply, responses=ALSO_BINARY
)
def infer_with_version(name: ModelName, version: Annotated[str, Path(examples=["1"])], inputs: Inputs) -> None:
    """The same, from a version given by number or by alias."""
