"""The front door: request id, access, errors, metrics and the log, once for every route.

Predictions are answered from here, because FastAPI's work for each request costs more than the walk does.
"""

import logging
import os
import re
from itertools import count
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lunecut.api.downloads import Download
from lunecut.api.predictions import match_prediction, predict
from lunecut.api.problems import diagnose, problem
from lunecut.api.proxies import own_path, public_location, sub_path
from lunecut.api.service import Service
from lunecut.logs import log
from lunecut.serving.loaded import Reply
from lunecut.store.actor import acting_as

METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
GIVEN_ID = re.compile(rb"[\w.:-]{1,128}")
PROBES = {"/healthz", "/readyz", "/metrics", "/v2/health/live", "/v2/health/ready"}
CLIENT_LEFT = 499


class Gateway:
    def __init__(self, service: Service, app: ASGIApp) -> None:
        self.service, self.app = service, app
        self.access = service.access
        self.root_path = service.settings.root_path
        self.id_form, self.numbers = os.urandom(6).hex().encode() + b"-%x", count(1)
        self.logs_predictions = service.settings.log_level == "DEBUG"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, method, path, headers = perf_counter(), scope["method"], scope["path"], dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and GIVEN_ID.fullmatch(request_id)):
            request_id = self.id_form % next(self.numbers)
        prefix = self.root_path
        if b"x-forwarded-prefix" in headers:
            prefix = sub_path(headers[b"x-forwarded-prefix"], prefix)
        if prefix:
            path = scope["path"] = own_path(path, prefix)
        call = match_prediction(path) if method == "POST" else None
        fault = None
        try:
            caller = self.access.check(method, path, headers)
            if call:
                reply = await predict(
                    self.service, call, scope["query_string"], headers, receive, caller.sees_all, request_id
                )
                status = await _send_reply(scope, receive, send, reply, request_id)
            else:
                scope["sees_all"] = caller.sees_all
                with acting_as(caller.making(method, path, request_id.decode())):
                    status = await self._pass_on(scope, receive, send, request_id, prefix)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            status, detail = diagnose(error)
            if status == 500:
                fault, detail = error, f"Lunecut failed. Its log has the cause, under request {request_id.decode()}."
            if "status" not in scope:
                await _send_reply(scope, receive, send, problem(path, status, detail, error), request_id)

        seconds = perf_counter() - started
        # Only a route's template becomes a label, never what the caller typed.
        route = call.route if call else getattr(scope.get("route"), "path", "other")
        self.service.meter.record(route, method if method in METHODS else "OTHER", status, seconds)
        if status != 200 or not call or self.logs_predictions:
            routine = status == 200 and (call or route in PROBES)
            level = logging.ERROR if fault else logging.DEBUG if routine else logging.INFO
            facts = {"method": method, "path": path[:300], "status": status, "seconds": round(seconds, 6)}
            log("Request", level=level, error=fault, request_id=request_id.decode(), **facts)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, request_id: bytes, prefix: str) -> int:
        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope["status"] = message["status"]
                added = (b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")
                message["headers"] = [
                    (name, public_location(value, prefix) if name == b"location" else value)
                    for name, value in (*message["headers"], *added)
                ]
            await send(message)

        await self.app(scope, receive, send_with_id)
        return int(scope["status"])


async def _send_reply(scope: Scope, receive: Receive, send: Send, reply: Reply, request_id: bytes) -> int:
    body, content_type, extra_headers, status = reply
    headers = [(b"content-type", content_type), (b"x-request-id", request_id), *extra_headers]
    if isinstance(body, bytes):
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
    else:
        await Download(body, {name.decode(): value.decode() for name, value in headers})(scope, receive, send)
    return status
