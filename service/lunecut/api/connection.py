"""uvicorn's HTTP protocol, with limits on what one client may hold, and without losing a body or a system call."""

import asyncio
import resource
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from lunecut.api.problems import problem
from lunecut.logs import log

SHORT_WRITE_BYTES = 1024
MAX_HEAD_BYTES = 2**16  # twice what nginx lets through
TICKS = 10  # in a time-out. One slow timer for a connection costs less than one for each request
OPEN_FILES = 2**14
CONNECTIONS_PER_FILE = 0.75  # the other files are for bodies, helpers and the database


def allow_many_connections() -> None:
    """Shells and systemd start a process with 1,024 open files, and let it raise that."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


class PairedWrites:
    """A transport on which a short write waits for the next one, or else for the next turn of the event loop.

    uvicorn writes a reply's head and body apart, and the second call is about an eighth of a one-row prediction's cost.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self.transport, self.loop = transport, loop
        self.is_closing = transport.is_closing
        self.held = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transport, name)

    def write(self, data: bytes) -> None:
        if self.held or len(data) > SHORT_WRITE_BYTES:
            data, self.held = self.held + data, b""
            self.transport.write(data)
        else:
            self.held = data
            self.loop.call_soon(self.flush)

    def flush(self) -> None:
        if self.held and not self.is_closing():
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self.transport.close()


class Connection(HttpToolsProtocol):
    def __init__(self, request_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.request_seconds, self.opened = request_seconds, self.loop.time()
        self.room = MAX_HEAD_BYTES  # for whatever is not body: the head, chunk sizes and trailers
        self.waited = 0.0  # on the client, since it began a request or sent some of its body
        self.last_whole: object = None  # the scope of the last request that arrived whole
        self.watched: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) > CONNECTIONS_PER_FILE * resource.getrlimit(resource.RLIMIT_NOFILE)[0]:
            self._make_way()
        super().connection_made(cast(asyncio.Transport, PairedWrites(transport, self.loop)))
        self.timer = self.loop.call_later(self.request_seconds / TICKS, self._watch)

    def connection_lost(self, exc: Exception | None) -> None:
        self.timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data:
            piece, data = data[: self.room], data[self.room :]
            self.room -= len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_offer() + piece[offer.args[0] :] + data
            except httptools.HttpParserError:
                return self._refuse(400, "The request is not valid HTTP/1.1.")
            if not self.room:
                return self._refuse(431, f"The request's line and headers are over {MAX_HEAD_BYTES:,} bytes.")
        return None

    def on_body(self, body: bytes) -> None:
        self.room, self.waited = MAX_HEAD_BYTES, 0.0
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self.room, self.waited, self.last_whole = MAX_HEAD_BYTES, 0.0, self.scope
        HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        """uvicorn's would also set a timer for keep-alive, which `_watch` sees to."""
        if self.pipeline:
            super().on_response_complete()
        elif self.flow.read_paused and not self.transport.is_closing():
            self.flow.resume_reading()

    def _watch(self) -> None:
        tick = self.request_seconds / TICKS
        self.timer = self.loop.call_later(tick, self._watch)
        self.waited = 0.0 if self._is_busy() or self.scope is not self.watched else self.waited + tick
        self.watched = self.scope
        if self.scope is self.last_whole:  # between requests, or before the first
            if self.waited > (self.timeout_keep_alive if self.scope else self.request_seconds):
                self.transport.close()
        elif self.waited > self.request_seconds:
            self._refuse(408, f"The rest of the request did not come within {self.request_seconds:g} s.")

    def _is_busy(self) -> bool:
        """Whether the next step is the service's."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            return False
        return not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused

    def _make_way(self) -> None:
        """Out of files, nothing more could be accepted, not even a health check. The least useful connection goes."""
        others = cast(set[Connection], self.connections)
        waiting = [other for other in others if not (other._is_busy() or other.transport.is_closing())]
        if waiting:
            max(waiting, key=lambda other: (other.cycle is None, other.waited, -other.opened)).transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        if self.transport.is_closing():
            return
        log("Request", status=status, detail=detail)
        cycle = self.cycle
        is_answered = cycle and cycle.response_started and (cycle.scope is self.scope or not cycle.response_complete)
        if not is_answered:
            body, content_type, *_ = problem("/", status, detail)
            assert isinstance(body, bytes)
            head = b"content-type: %s\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % (content_type, len(body))
            self.transport.write(STATUS_LINE[status] + head + body)
        self.transport.close()

    def _should_upgrade(self) -> bool:
        """The parser skips the body of a request that offers an upgrade. This keeps uvicorn from starting it."""
        return self.scope["method"] != "CONNECT"

    def _head_without_offer(self) -> bytes:
        """Java's client and `curl --http2` offer HTTP/2, and go on in HTTP/1.1 if the offer is passed over."""
        if not self._should_upgrade():
            return b""
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's has
        start = b"%s %s HTTP/%s" % (self.scope["method"].encode(), self.url, self.scope["http_version"].encode())
        return b"\r\n".join([start, *(b"%s: %s" % pair for pair in self.headers if pair[0] != b"upgrade"), b"\r\n"])
