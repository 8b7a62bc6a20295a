"""The OpenAPI document: FastAPI's, plus the gateway's routes, the real errors, the key, and a curl for each route."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from lunecut.api.access import OPEN
from lunecut.api.problems import PROBLEM_TYPE, InferenceError
from lunecut.api.shapes import GATEWAY_SCHEMAS, gateway_routes
from lunecut.wire.problems import Problem

ERRORS = {"4XX": "The request is refused, with the cause.", "503": "The database is down. See `Retry-After`."}


def describe(app: FastAPI) -> dict[str, Any]:
    routes = [*app.routes, *gateway_routes.routes]
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=routes)
    document["servers"] = [{"url": "."}]  # wherever a proxy serves this document
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas |= GATEWAY_SCHEMAS | {model.__name__: model.model_json_schema() for model in (Problem, InferenceError)}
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
