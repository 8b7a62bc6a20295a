"""Requests to the service: the key, safe retries, and problems as Lunecut's own errors."""

import os
import random
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from datetime import date
from importlib import import_module
from io import BytesIO
from itertools import count
from typing import IO, Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from lunecut.client.network import Certificates, address_of, connect, lasting_refusal
from lunecut.core.records import Record
from lunecut.errors import InvalidInput, LunecutError, Unavailable
from lunecut.wire.names import PARQUET, REQUEST_PREFIX
from lunecut.wire.paging import MAX_PAGE, Page
from lunecut.wire.problems import STATUSES, Problem

Shape = TypeVar("Shape", bound=BaseModel)
ERRORS = {status: kind for kind, status in STATUSES.items()} | {502: Unavailable, 504: Unavailable}
NOT_DONE, PERHAPS_DONE = (408, 429), (502, 503, 504)
PAGE_TITLE = re.compile(r"<title>(?:\d{3} )?([\w ,:-]{1,100})</title>", re.IGNORECASE)
FIRST_CONTACT_SECONDS = 2  # a service that has never answered is more likely absent than restarting


class Transport:
    def __init__(
        self, url: str | None, key: str | None, timeout: float, retry_seconds: float, certificates: Certificates
    ) -> None:
        key = (os.environ.get("LUNECUT_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The key holds a character that no key has. Copy it again.")
        address = address_of(url)
        self.url, self.http = str(address), connect(address, timeout, certificates)
        self.http.headers.update({"Authorization": f"Bearer {key}"} if key else {})
        self.retry_seconds, self.has_answered = retry_seconds, False

    def call(self, shape: type[Shape], method: str, path: str, body: Any = None, **manner: Any) -> Shape:
        return self.read(shape, self.send(method, path, body, **manner))

    def read(self, shape: type[Shape], reply: httpx2.Response) -> Shape:
        try:
            return shape.model_validate_json(reply.content, extra="ignore")  # a later release may add fields
        except ValidationError:
            raise self._stranger() from None

    def download(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        """Every row, as an Arrow table."""
        reply = self.send("GET", path, query=query, headers={"Accept": PARQUET})
        if reply.headers.get("content-type") != PARQUET:
            raise self._stranger()
        return import_module("pyarrow.parquet").ParquetFile(BytesIO(reply.content)).read()

    def _stranger(self) -> LunecutError:
        return LunecutError(f"{self.url} did not answer as this release of Lunecut does.")

    def items(self, item: Any, path: str, query: Mapping[str, Any] | None = None) -> Iterator[Any]:
        """Of every page."""
        asked = {"limit": MAX_PAGE, **(query or {})}
        while True:
            page = self.call(Page[item], "GET", path, query=asked)
            yield from page.items
            if page.next is None:
                return
            asked["cursor"] = page.next

    def send(
        self,
        method: str,
        path: str,
        body: Record | IO[bytes] | None = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        is_repeatable: bool = True,
    ) -> httpx2.Response:
        """Every try has the same Idempotency-Key. A call that ignores it must be harmless to repeat, or say so."""
        identity = REQUEST_PREFIX + uuid.uuid4().hex
        headers = {"Idempotency-Key": identity, "X-Request-ID": identity, **(headers or {})}
        params = {name: _query_value(value) for name, value in (query or {}).items() if value is not None}
        first_fault, is_in_doubt = None, False
        for tries in count():
            pause = min(0.1 * 2**tries, 5.0)
            try:
                reply = self.http.request(method, path, content=_content(body), params=params, headers=headers)
            except httpx2.TransportError as fault:
                if refusal := lasting_refusal(fault, self.url):
                    raise refusal from None
                error: LunecutError = Unavailable(f"Lunecut does not answer at {self.url} ({fault}).")
                is_in_doubt |= not isinstance(fault, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            else:
                self.has_answered = True
                if reply.is_success or (method == "DELETE" and reply.status_code == 404 and is_in_doubt):
                    return reply
                error = _error_of(reply)
                if reply.status_code not in NOT_DONE + PERHAPS_DONE:
                    break
                is_in_doubt |= reply.status_code in PERHAPS_DONE
                if (asked := reply.headers.get("retry-after", "")).isdigit():
                    pause = int(asked)
            patience = self.retry_seconds if self.has_answered or is_in_doubt else FIRST_CONTACT_SECONDS
            first_fault = first_fault or time.monotonic()
            is_late = time.monotonic() + pause - first_fault > min(patience, self.retry_seconds)
            if is_late or (is_in_doubt and not is_repeatable):
                break
            time.sleep(pause * random.uniform(1, 1.25))  # so that clients do not all come back at once
        raise error


def _content(body: Record | IO[bytes] | None) -> str | IO[bytes] | None:
    if isinstance(body, Record):
        return body.model_dump_json(exclude_unset=True, by_alias=True)
    if body:
        body.seek(0)
    return body


def _query_value(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def _error_of(reply: httpx2.Response) -> LunecutError:
    kind = ERRORS.get(reply.status_code, LunecutError)
    try:
        problem = Problem.model_validate_json(reply.content, extra="ignore")
    except ValidationError:  # a proxy's own page
        cause = title[1] if (title := PAGE_TITLE.search(reply.text)) else reply.reason_phrase
        return kind(f"{reply.url.copy_with(query=None)} answered {reply.status_code} {cause}.")
    error = kind(problem.detail, **problem.options or {})
    error.cause, error.code = problem.cause or problem.detail, problem.code
    return error
