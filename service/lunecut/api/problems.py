"""Errors as HTTP replies: RFC 9457 problems, or the Open Inference Protocol's form under /v2."""

import json
from http import HTTPStatus

from lunecut import errors
from lunecut.records import Record
from lunecut.serving.loaded import Reply

PROBLEM_TYPE = "application/problem+json"
STATUSES = {
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
}
HEADERS = {401: ((b"www-authenticate", b"Bearer"),), 429: ((b"retry-after", b"5"),), 503: ((b"retry-after", b"2"),)}
MAX_DETAIL = 1000


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the remedy."""


class InferenceError(Record):
    error: str


def status_of(error: Exception) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500)


def problem(path: str, status: int, detail: str) -> Reply:
    detail = detail[:MAX_DETAIL].encode(errors="replace").decode()
    headers = HEADERS.get(status, ())
    if path.split("/")[1:2] == ["v2"]:
        return Reply(json.dumps({"error": detail}).encode(), headers=headers, status=status)
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail).model_dump_json()
    return Reply(body.encode(), PROBLEM_TYPE.encode(), headers, status)
