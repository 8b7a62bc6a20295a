"""Errors as HTTP replies: RFC 9457 problems, or the Open Inference Protocol's form under /v2."""

import errno
from http import HTTPStatus

from lunecut import errors
from lunecut.server.bodies import Reply
from lunecut.wire.problems import STATUSES, InferenceError, Problem

PROBLEM_TYPE = "application/problem+json"
HEADERS = {401: ((b"www-authenticate", b"Bearer"),), 429: ((b"retry-after", b"5"),), 503: ((b"retry-after", b"2"),)}
MAX_DETAIL = 1000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TMPDIR_FULL = "The temporary folder, which holds large bodies, is full. Free disk space there, or set TMPDIR."


def diagnose(error: Exception) -> tuple[int, str]:
    """The status and the detail. A 500's detail is not for the caller."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:  # a request writes no other files
        return 503, TMPDIR_FULL
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500), str(error)


def problem(path: str, status: int, detail: str, error: Exception | None = None) -> Reply:
    detail = _printable(detail)
    headers = HEADERS.get(status, ())
    if path.split("/")[1:2] == ["v2"]:
        return Reply(InferenceError(error=detail).model_dump_json().encode(), headers=headers, status=status)
    code = error.code if isinstance(error, errors.LunecutError) else None
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code)
    if isinstance(error, errors.LunecutError) and error.options:
        options = {_printable(name): list(map(_printable, values)) for name, values in error.options.items()}
        body = body.model_copy(update={"cause": _printable(error.cause), "options": options})
    return Reply(body.model_dump_json(exclude_none=True).encode(), PROBLEM_TYPE.encode(), headers, status)


def _printable(text: str) -> str:
    return text[:MAX_DETAIL].encode(errors="replace").decode()
