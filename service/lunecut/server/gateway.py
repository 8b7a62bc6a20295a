"""The front door: request id, access, errors, metrics and the log, once for every route.

Predictions are answered from here, because FastAPI's work for each request costs more than the walk does.
"""

import logging
import os
import re
from collections.abc import Iterable
from itertools import count
from time import perf_counter

import msgspec
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lunecut.core.logs import log
from lunecut.errors import LunecutError
from lunecut.server.bodies import Download, Reply
from lunecut.server.prediction_request import PredictionPath, Question, match_prediction, question_of
from lunecut.server.predictions import INLINE_BYTES, is_light, predict, predict_now
from lunecut.server.problems import diagnose, problem
from lunecut.server.proxies import own_path, public_location, sub_path
from lunecut.server.service import Service
from lunecut.serving.catalog import Lineup
from lunecut.store.actor import acting_as
from lunecut.wire.names import REQUEST_PREFIX

METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
GIVEN_ID = re.compile(rb"[\w.:-]{1,128}")
PROBES = {"/healthz", "/readyz", "/metrics", "/v2/health/live", "/v2/health/ready"}
CLIENT_LEFT = 499
BAD_BODY = {400, 413, 415, 422}


class Head(msgspec.Struct):
    """What a request's line and headers say."""

    started: float
    method: str
    path: str
    prefix: str
    headers: dict[bytes, bytes]
    request_id: bytes
    prediction: PredictionPath | None
    fault: Exception | None = None
    """The service's own, if it failed."""


class Expected(msgspec.Struct):
    """A prediction that is allowed, and waits for nothing but a small body."""

    head: Head
    question: Question
    lineup: Lineup
    size: int
    body: bytes = b""


class Gateway:
    def __init__(self, service: Service, app: ASGIApp) -> None:
        self.service, self.app = service, app
        self.root_path = service.settings.root_path
        self.id_form, self.numbers = f"{REQUEST_PREFIX}{os.urandom(6).hex()}-%x".encode(), count(1)
        self.logs_predictions = service.settings.log_level == "DEBUG"
        self.small_bytes = min(INLINE_BYTES, service.limits.body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        head = self._head(scope["method"], scope["path"], scope["headers"])
        scope["path"] = head.path
        try:
            caller = self.service.access.check(head.method, head.path, head.headers)
            if head.prediction:
                question = question_of(head.prediction, scope["query_string"], caller.sees_all)
                reply = await predict(self.service, question, head.headers, receive, head.request_id)
                status = await _send_reply(scope, receive, send, reply, head.request_id)
            else:
                scope["caller"] = caller
                with acting_as(caller.making(head.method, head.path, head.request_id.decode())):
                    status = await self._pass_on(scope, receive, send, head)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            status = (reply := _refusal(head, error)).status
            if "status" not in scope:
                await _send_reply(scope, receive, send, reply, head.request_id)
        # Only a route's template becomes a label, never what the caller typed.
        self.record(head, status, getattr(scope.get("route"), "path", "other"))

    def expect(self, path: str, query: bytes, pairs: Iterable[tuple[bytes, bytes]]) -> Expected | None:
        """For a POST that may be answered without ASGI. None leaves it, and any refusal, to the usual way."""
        head = self._head("POST", path, pairs)
        headers = head.headers
        if not head.prediction or b"content-encoding" in headers or b"expect" in headers:
            return None
        if not 0 < (size := int(headers.get(b"content-length", 0))) <= self.small_bytes:
            return None
        try:
            question = question_of(
                head.prediction, query, self.service.access.check("POST", head.path, headers).sees_all
            )
        except LunecutError:
            return None
        lineup = self.service.catalog.known_lineup(question.model, question.selector)
        return Expected(head, question, lineup, size) if lineup else None

    def accepts(self, expected: Expected) -> bool:
        """Whether `answer` will do, now that the body is there."""
        try:
            return is_light(self.service, expected.question, expected.lineup, expected.head.headers, expected.body)
        except LunecutError:
            return False

    def answer(self, expected: Expected) -> Reply:
        head = expected.head
        try:
            reply = predict_now(
                self.service, expected.question, expected.lineup, head.headers, expected.body, head.request_id
            )
        except Exception as error:
            reply = _refusal(head, error)
        self.record(head, reply.status)
        return reply

    def record(self, head: Head, status: int, route: str = "") -> None:
        seconds, method, prediction = perf_counter() - head.started, head.method, head.prediction
        route = prediction.route if prediction else route
        self.service.meter.record(route, method if method in METHODS else "OTHER", status, seconds)
        if status != 200 or not prediction or self.logs_predictions:
            if prediction and status in BAD_BODY:
                self.service.meter.refuse(prediction.model)
            routine = status == 200 and (prediction or route in PROBES)
            level = logging.ERROR if head.fault else logging.DEBUG if routine else logging.INFO
            facts = {"method": method, "path": head.path[:300], "status": status, "seconds": round(seconds, 6)}
            log("Request", level=level, error=head.fault, request_id=head.request_id.decode(), **facts)

    def _head(self, method: str, path: str, pairs: Iterable[tuple[bytes, bytes]]) -> Head:
        started, headers, prefix = perf_counter(), dict(pairs), self.root_path
        request_id = headers.get(b"x-request-id")
        if not (request_id and GIVEN_ID.fullmatch(request_id)):
            request_id = self.id_form % next(self.numbers)
        if b"x-forwarded-prefix" in headers:
            prefix = sub_path(headers[b"x-forwarded-prefix"], prefix)
        if prefix:
            path = own_path(path, prefix)
        return Head(
            started, method, path, prefix, headers, request_id, match_prediction(path) if method == "POST" else None
        )

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, head: Head) -> int:
        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope["status"] = message["status"]
                added = (b"x-request-id", head.request_id), (b"x-content-type-options", b"nosniff")
                message["headers"] = [
                    (name, public_location(value, head.prefix) if name == b"location" else value)
                    for name, value in (*message["headers"], *added)
                ]
            await send(message)

        await self.app(scope, receive, send_with_id)
        return int(scope["status"])


def _refusal(head: Head, error: Exception) -> Reply:
    status, detail = diagnose(error)
    if status == 500:
        head.fault, detail = error, f"Lunecut failed. Its log has the cause, under request {head.request_id.decode()}."
    return problem(head.path, status, detail, error)


async def _send_reply(scope: Scope, receive: Receive, send: Send, reply: Reply, request_id: bytes) -> int:
    body, status = reply.body, reply.status
    headers = [(b"content-type", reply.content_type), (b"x-request-id", request_id), *reply.headers]
    if isinstance(body, bytes):
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
    else:
        await Download(body, {name.decode(): value.decode() for name, value in headers})(scope, receive, send)
    return status
