"""A prediction request, from its path and body to the reply."""

import re
from contextlib import nullcontext, suppress
from functools import lru_cache
from random import random
from tempfile import TemporaryFile
from typing import IO, Annotated, NamedTuple, Self
from urllib.parse import parse_qsl

import numpy as np
from pydantic import Field, model_validator
from starlette.types import Receive

from lunecut.api.bodies import receive_body
from lunecut.api.downloads import while_connected
from lunecut.api.helpers import tasks
from lunecut.api.service import Service
from lunecut.errors import InvalidInput, LunecutError, NotFound
from lunecut.options.reading import ReadOptions
from lunecut.serving.answers import Answerer, Extras, Split, SplitAnswerer, Witness
from lunecut.serving.blocks import Limits
from lunecut.serving.inference import answer_tensors
from lunecut.serving.loaded import LoadedVersion, Reply, StoredVersion
from lunecut.serving.rows import answer_rows, holds_rows
from lunecut.serving.spool import Recording, Spool
from lunecut.wire.aliases import VersionNumber
from lunecut.wire.names import ALIAS_NAME, MODEL_NAME, PRODUCTION

INLINE_BYTES = 2**20  # a larger body would hold the event loop for more than a few milliseconds
INLINE_WORK = 750_000  # about as many array cells as numpy gets through in 4 ms
INLINE_WEIGHTS = 100_000  # a version's first explanation lays all of them out
FIRST_SIZE = re.compile(rb'"shape"\s*:\s*\[\s*(\d{1,15})')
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


class Order(NamedTuple):
    """What a helper needs to answer in this process's place."""

    versions: list[StoredVersion]
    """The alias's own, and any canary that is chosen by id."""
    split: tuple[float, bool] | None
    call: Call
    wishes: Wishes
    headers: dict[bytes, bytes]
    recording: Recording | None


@lru_cache(maxsize=1024)
def match_prediction(path: str) -> Call | None:
    for route, pattern in PATHS.items():
        if match := pattern.fullmatch(path):
            return Call(route, *match.groups())
    return None


async def predict(
    service: Service,
    call: Call,
    query: bytes,
    headers: dict[bytes, bytes],
    receive: Receive,
    sees_all: bool,
    request_id: bytes,
) -> Reply:
    wishes, catalog, limits = _wishes(call, query, sees_all), service.catalog, service.limits
    selector, route = wishes.selector, None
    if isinstance(selector, str):
        route = catalog.routes.get((call.model, selector)) or await catalog.route(call.model, selector)
        selector = route.version
    version = await catalog.find(call.model, selector)
    split = shadow = streams = None
    if route and route.canary_version and route.canary_share:
        canary, is_drawn = await catalog.find(call.model, route.canary_version), random() < route.canary_share
        if version.id_column or canary.id_column:
            split = Split(canary, route.canary_share, is_drawn)
        elif is_drawn:
            version = canary
    if route and route.shadow_version:
        with suppress(LunecutError):  # no shadow is worth a caller's answer
            shadow = await catalog.find(call.model, route.shadow_version)
    if (is_logged := catalog.logs.get(call.model, False)) or shadow:
        streams = service.keeper.streams([version, split.canary] if split else [version], shadow, is_logged)

    body = await receive_body(receive, headers, INLINE_BYTES, limits.body_bytes, "LUNECUT_MAX_UPLOAD_BYTES")
    if isinstance(body, bytes):
        witness = service.keeper.witness(streams, request_id) if streams else None
        answerer = new_answerer(version, split, wishes.extras, witness)
        if call.route != PREDICT:
            length = header_length(headers)
            if _is_light(answerer, body, length, limits, is_infer=True):
                return answer_tensors(answerer, body, length, limits)
        elif _is_light(answerer, body, None, limits, False) and holds_rows(version, body, is_json(headers)):
            return answer_rows(answerer, body, limits)
    versions = [version, split.canary] if split else [version]
    recording = service.keeper.recording(streams, request_id) if streams else None
    order = Order([each.stored for each in versions], split[1:] if split else None, call, wishes, headers, recording)
    with nullcontext() if isinstance(body, bytes) else body:
        return await while_connected(receive, _delegate(service, versions, order, body))


def new_answerer(version: LoadedVersion, split: Split | None, extras: Extras, witness: Witness | None) -> Answerer:
    return SplitAnswerer(version, extras, witness, split) if split else Answerer(version, extras, witness)


def header_length(headers: dict[bytes, bytes]) -> int | None:
    if (length := headers.get(b"inference-header-content-length")) is None:
        return None
    if not (length.isdigit() and len(length) < 20):
        raise InvalidInput("Inference-Header-Content-Length must be a count of bytes.")
    return int(length)


def is_json(headers: dict[bytes, bytes]) -> bool:
    return headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"


def _is_light(answerer: Answerer, body: bytes, json_bytes: int | None, limits: Limits, is_infer: bool) -> bool:
    """Whether the event loop may answer, judged without parsing. An inference request may want probabilities."""
    version = answerer.version
    rows = len(body) // len(version.names)  # at most, since a cell takes a byte
    if answerer.extras.explain:
        if version.walker.weights.size > INLINE_WEIGHTS:
            return False
    elif rows <= limits.rows and rows * version.most_work <= INLINE_WORK // 2:  # half, for a canary
        return True
    if json_bytes is None:  # a comma follows each cell
        rows = (int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord(","))) + 1) // len(version.names)
    else:
        rows = max(map(int, FIRST_SIZE.findall(body, 0, json_bytes)), default=rows)
    work = answerer.row_work() + is_infer * (version.most_work - version.walk_work)
    return rows <= limits.rows and (rows <= 1 or rows * work <= INLINE_WORK)


def selector_of(model: str, version: str) -> str | int:
    """A path's version is a number or an alias."""
    if not re.fullmatch(MODEL_NAME, model):
        raise NotFound(f"There is no model {model[:100]!r}.")
    if not re.fullmatch(f"{ALIAS_NAME}|[0-9]{{1,9}}", version):
        raise NotFound(f"The model {model!r} has no version {version[:100]!r}.")
    return int(version) if version.isdigit() else version


@lru_cache(maxsize=1024)
def _wishes(call: Call, query: bytes, sees_all: bool) -> Wishes:
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if call.route == PREDICT else []
    # An option with no value counts as unset, but its name must still be one.
    asked = PredictQuery.from_pairs(pair for pair in pairs if pair[1] or pair[0] not in PredictQuery.model_fields)
    selector = selector_of(call.model, call.version)
    extras = Extras(asked.probabilities, asked.explain or asked.reasons_for is not None, asked.reasons_for, sees_all)
    return Wishes(asked.version or asked.alias or selector, extras, asked.part(ReadOptions))


async def _delegate(service: Service, versions: list[LoadedVersion], order: Order, body: bytes | IO[bytes]) -> Reply:
    spool = Spool(TemporaryFile() if order.recording else None)  # noqa: SIM115
    try:
        (reply, counts, recorded), output = await service.delegate_writing(
            tasks.predictions.answer, order, body, spool.file, needs_database=False
        )
    except BaseException:
        spool.close()
        raise
    for each, own in zip(versions, counts, strict=True):
        each.traffic.merge(own)
    service.keeper.adopt(spool, recorded)
    return Reply(output, reply.content_type, reply.headers)
