"""What a prediction's path, query and headers ask for. The event loop and the helpers both read it from here."""

import re
from functools import lru_cache
from typing import Annotated, NamedTuple, Self
from urllib.parse import parse_qsl

from pydantic import Field, model_validator

from lunecut.app.prediction_log.spool import Recording
from lunecut.core.options.exporting import ReasonOptions
from lunecut.core.options.reading import ReadOptions
from lunecut.errors import Forbidden, InvalidInput, NotFound
from lunecut.server.bodies import Reply
from lunecut.serving.answers import Extras
from lunecut.wire.aliases import VersionNumber
from lunecut.wire.names import ALIAS_NAME, MODEL_NAME, PRODUCTION

PREDICT, INFER = "/api/v1/models/{name}/predict", "/v2/models/{name}/infer"
INFER_VERSION = "/v2/models/{name}/versions/{version}/infer"
PATHS = {
    route: re.compile(route.format(name="([^/]+)", version="([^/]+)")) for route in (PREDICT, INFER, INFER_VERSION)
}
JSON_BYTES = b"inference-header-content-length"


class PredictQuery(ReasonOptions, ReadOptions):
    """The reading options apply to a file. Without them it is read as the version's training file was."""

    alias: Annotated[str, Field(pattern=f"^{ALIAS_NAME}$")] | None = None
    """`production`, unless this or `version` is given."""
    version: VersionNumber | None = None
    probabilities: bool = False
    explain: bool = False
    log: bool = True
    """False for a trial, which is kept from the prediction log and the shadow. A predict key cannot ask for that."""

    @model_validator(mode="after")
    def _one_selector(self) -> Self:
        if self.alias and self.version:
            raise ValueError("Give alias or version, not both")
        return self


class PredictionPath(NamedTuple):
    route: str
    model: str
    version: str = PRODUCTION


class Question(NamedTuple):
    model: str
    selector: str | int
    is_infer: bool
    extras: Extras
    reading: ReadOptions
    is_recorded: bool


class Delegated(NamedTuple):
    """What a helper needs to answer in the event loop's place."""

    parcels: list[bytes]
    """Of the alias's own version, and of any canary that is chosen by id."""
    split: tuple[float, bool] | None
    question: Question
    headers: dict[bytes, bytes]
    recording: Recording | None


@lru_cache(maxsize=1024)
def match_prediction(path: str) -> PredictionPath | None:
    for route, pattern in PATHS.items():
        if match := pattern.fullmatch(path):
            return PredictionPath(route, *match.groups())
    return None


@lru_cache(maxsize=1024)
def question_of(path: PredictionPath, query: bytes, sees_all: bool) -> Question:
    is_infer = path.route != PREDICT
    pairs = [] if is_infer else parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    # An option with no value counts as unset, but its name must still be one.
    asked = PredictQuery.from_pairs(pair for pair in pairs if pair[1] or pair[0] not in PredictQuery.model_fields)
    if not (asked.log or sees_all):
        raise Forbidden("A predict key cannot keep its requests from the log. Leave out log=false.")
    selector = selector_of(path.model, path.version)
    explains = asked.explain or (asked.reasons_for is not None and asked.reasons is None)
    extras = Extras(asked.probabilities, explains, asked.reasons_for, sees_all, asked.reasons or 0)
    return Question(
        path.model, asked.version or asked.alias or selector, is_infer, extras, asked.part(ReadOptions), asked.log
    )


def selector_of(model: str, version: str) -> str | int:
    """A path's version is a number or an alias."""
    if not re.fullmatch(MODEL_NAME, model):
        raise NotFound(f"There is no model {model[:100]!r}.")
    if not re.fullmatch(f"{ALIAS_NAME}|[0-9]{{1,9}}", version):
        raise NotFound(f"The model {model!r} has no version {version[:100]!r}.")
    return int(version) if version.isdigit() else version


def is_sent_as_json(headers: dict[bytes, bytes]) -> bool:
    return headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"


def json_bytes_of(headers: dict[bytes, bytes]) -> int | None:
    """How much of an inference request is JSON, if binary tensors follow."""
    if (length := headers.get(JSON_BYTES)) is None:
        return None
    if not (length.isdigit() and len(length) < 20):
        raise InvalidInput("Inference-Header-Content-Length must be a count of bytes.")
    return int(length)


def inference_reply(body: bytes, json_bytes: int | None) -> Reply:
    if json_bytes is None:
        return Reply(body)
    return Reply(body, b"application/octet-stream", ((JSON_BYTES, b"%d" % json_bytes),))
