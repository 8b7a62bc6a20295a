"""A prediction request, from its path and body to the reply."""

import re
from functools import lru_cache
from typing import IO, Annotated, NamedTuple, Self
from urllib.parse import parse_qsl

from pydantic import Field, model_validator
from starlette.types import Receive

from lunecut.api.bodies import receive_body
from lunecut.api.downloads import while_connected
from lunecut.api.service import Service
from lunecut.errors import InvalidInput, NotFound
from lunecut.options.reading import ReadOptions
from lunecut.serving.inference import answer_tensors
from lunecut.serving.loaded import LoadedVersion, Reply, TooMuchWork
from lunecut.serving.rows import Extras, answer_rows, holds_rows
from lunecut.wire.aliases import VersionNumber
from lunecut.wire.names import ALIAS_NAME, MODEL_NAME, PRODUCTION

INLINE_BYTES = 2**20  # a larger body would hold the event loop for more than a few milliseconds
PREDICT, INFER = "/api/v1/models/{name}/predict", "/v2/models/{name}/infer"
INFER_VERSION = "/v2/models/{name}/versions/{version}/infer"
PATHS = {
    route: re.compile(route.format(name="([^/]+)", version="([^/]+)")) for route in (PREDICT, INFER, INFER_VERSION)
}


class PredictQuery(ReadOptions):
    """The reading options apply to a file. Without them it is read as the version's training file was."""

    alias: Annotated[str, Field(pattern=f"^{ALIAS_NAME}$")] | None = None
    """`production`, unless this or `version` is given."""
    version: VersionNumber | None = None
    probabilities: bool = False
    explain: bool = False
    reasons_for: Annotated[str, Field(max_length=1000)] | None = None
    """Explain what speaks for this class, whatever the label is."""

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        if self.alias and self.version:
            raise ValueError("Give alias or version, not both")
        return self


class Call(NamedTuple):
    route: str
    model: str
    version: str = PRODUCTION


class Wishes(NamedTuple):
    selector: str | int
    extras: Extras
    reading: ReadOptions


@lru_cache(maxsize=1024)
def match_prediction(path: str) -> Call | None:
    for route, pattern in PATHS.items():
        if match := pattern.fullmatch(path):
            return Call(route, *match.groups())
    return None


async def predict(service: Service, call: Call, query: bytes, headers: dict[bytes, bytes], receive: Receive) -> Reply:
    wishes = _wishes(call, query)
    version = await service.catalog.find(call.model, wishes.selector)
    limit = service.settings.max_upload_bytes
    body = await receive_body(receive, headers, INLINE_BYTES, limit, "LUNECUT_MAX_UPLOAD_BYTES")
    if not isinstance(body, bytes):
        with body:
            return await while_connected(receive, _delegate(service, version, call, wishes, headers, body))
    try:
        if reply := answer_in_memory(version, call, wishes, headers, body):
            return reply
    except TooMuchWork:
        pass
    return await while_connected(receive, _delegate(service, version, call, wishes, headers, body))


def answer_in_memory(
    version: LoadedVersion, call: Call, wishes: Wishes, headers: dict[bytes, bytes], body: bytes
) -> Reply | None:
    """None if the body is a table file."""
    if call.route != PREDICT:
        length = headers.get(b"inference-header-content-length")
        if length is not None and not (length.isdigit() and len(length) < 20):
            raise InvalidInput("Inference-Header-Content-Length must be a count of bytes.")
        return answer_tensors(version, body, None if length is None else int(length))
    is_json = headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"
    if holds_rows(version, body, is_json):
        return answer_rows(version, body, wishes.extras)
    return None


def selector_of(model: str, version: str) -> str | int:
    """A path's version is a number or an alias."""
    if not re.fullmatch(MODEL_NAME, model):
        raise NotFound(f"There is no model {model[:100]!r}.")
    if not re.fullmatch(f"{ALIAS_NAME}|[0-9]{{1,9}}", version):
        raise NotFound(f"The model {model!r} has no version {version[:100]!r}.")
    return int(version) if version.isdigit() else version


@lru_cache(maxsize=1024)
def _wishes(call: Call, query: bytes) -> Wishes:
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if call.route == PREDICT else []
    # An option with no value counts as unset, but its name must still be one.
    asked = PredictQuery.from_pairs(pair for pair in pairs if pair[1] or pair[0] not in PredictQuery.model_fields)
    selector = selector_of(call.model, call.version)
    extras = Extras(asked.probabilities, asked.explain or asked.reasons_for is not None, asked.reasons_for)
    return Wishes(asked.version or asked.alias or selector, extras, asked.part(ReadOptions))


async def _delegate(
    service: Service,
    version: LoadedVersion,
    call: Call,
    wishes: Wishes,
    headers: dict[bytes, bytes],
    body: bytes | IO[bytes],
) -> Reply:
    (reply, counts), output = await service.delegate_writing(
        "predictions:answer", version.stored, call, wishes, headers, body, needs_database=False
    )
    version.traffic.counts += counts
    return Reply(output, reply.content_type, reply.headers)
