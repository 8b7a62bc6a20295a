"""uvicorn's HTTP protocol, with limits on what one client may hold, and a short way for light predictions.

The short way skips ASGI's task and messages. docs/benchmarks/service.md shows what that saves.
"""

import asyncio
import re
import resource
import time
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from lunecut.core.logs import log
from lunecut.errors import InvalidInput
from lunecut.server.bodies import Reply
from lunecut.server.gateway import CLIENT_LEFT, Expected, Gateway
from lunecut.server.problems import problem

MAX_HEAD_BYTES = 2**16  # twice what nginx lets through
TICKS = 10  # in a time-out. One slow timer for a connection costs less than one for each request
STALLED_TICKS = 2 * TICKS  # for a reader, whose progress shows only in steps as large as the system's buffer
OPEN_FILES = 2**14
CONNECTIONS_PER_FILE = 0.75  # the other files are for bodies, helpers and the database
FEW_BYTES = 2**12  # of a body that is answered together with others
PERCENT, HASH = b"%#"
HEAD_END = re.compile(rb"\r\n\r\n")

_line: list["Connection"] = []


def allow_many_connections() -> None:
    """Shells and systemd start a process with 1,024 open files, and let it raise that."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


class Connection(HttpToolsProtocol):
    def __init__(self, request_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.request_seconds, self.opened = request_seconds, self.loop.time()
        self.room = MAX_HEAD_BYTES  # for whatever is not body: the head, chunk sizes and trailers
        self.waited = 0.0  # on the client, since it began a request or sent some of its body
        self.last_whole: object = None  # the scope of the last request that arrived whole
        self.watched: object = None
        self.unsent, self.stalled_ticks = 0, 0  # bytes of replies, and for how long the client has taken none
        self.gateway = cast(Gateway, self.app)
        self.expected: Expected | None = None  # the request that is on the short way
        self.chunks: list[bytes] = []  # of its body
        self.due: Expected | None = None  # the same, once it is whole
        self.stays_open = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) > CONNECTIONS_PER_FILE * resource.getrlimit(resource.RLIMIT_NOFILE)[0]:
            self._make_way()
        super().connection_made(transport)
        self.timer = self.loop.call_later(self.request_seconds / TICKS, self._watch)

    def connection_lost(self, exc: Exception | None) -> None:
        self.timer.cancel()
        if self.expected:
            self.gateway.record(self.expected.head, CLIENT_LEFT)
            self.expected, self.chunks = None, []
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._answer_now()
        if self.expected:
            self._go_the_long_way(b"".join(self.chunks))
        super().shutdown()

    def data_received(self, data: bytes) -> None:
        rest, size = memoryview(data), self.room
        if len(data) > size and not self.expected:  # a head is fed alone, so that its body need not be joined again
            size = end.end() if (end := HEAD_END.search(data, 0, size)) else size
        while rest:
            piece, rest = rest[:size], rest[size:]
            self.room -= len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade as offer:
                rest = memoryview(self._head_without_offer() + piece[offer.args[0] :] + rest)
            except httptools.HttpParserError as error:
                own = error.__context__ if isinstance(error.__context__, InvalidInput) else None
                return self._refuse(400, str(own or "The request is not valid HTTP/1.1."))
            if not self.room:
                return self._refuse(431, f"The request's line and headers are over {MAX_HEAD_BYTES:,} bytes.")
            size = self.room
        return None

    def on_headers_complete(self) -> None:
        parser, cycle = self.parser, self.cycle
        hosts = [name for name, _ in self.headers].count(b"host")
        if hosts != 1 and (hosts or parser.get_http_version() == "1.1"):  # a proxy might go by another than we do
            raise InvalidInput("The request needs exactly one Host header.")
        if self.due:  # of requests sent at once, the later ones wait their turn on the long way
            self._answer_now()
        elif not (self.flow.write_paused or (cycle and not cycle.response_complete) or parser.should_upgrade()):
            path, _, query = self.url.partition(b"?")
            if parser.get_method() == b"POST" and PERCENT not in path and HASH not in self.url:
                self.expected = self.gateway.expect(path.decode("ascii"), query, self.headers)
        if self.expected:
            self.room += self.expected.size
        else:
            HttpToolsProtocol.on_headers_complete(self)

    def on_body(self, body: bytes) -> None:
        self.room, self.waited = MAX_HEAD_BYTES, 0.0
        if self.expected:
            self.chunks.append(body)
        else:
            HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self.room, self.waited, self.last_whole = MAX_HEAD_BYTES, 0.0, self.scope
        if expected := self.expected:
            expected.body = b"".join(self.chunks)
            if self.gateway.accepts(expected):
                self._put_in_line(expected)
                return
            self._go_the_long_way(expected.body)
        HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        """uvicorn's would also set a timer for keep-alive, which `_watch` sees to."""
        if self.pipeline:
            super().on_response_complete()
        elif self.flow.read_paused and not self.transport.is_closing():
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self.stalled_ticks = 0
        super().resume_writing()

    def _go_the_long_way(self, body: bytes) -> None:
        self.expected, self.chunks = None, []
        HttpToolsProtocol.on_headers_complete(self)
        HttpToolsProtocol.on_body(self, body)

    def _put_in_line(self, expected: Expected) -> None:
        parser, self.due, self.expected, self.chunks = self.parser, expected, None, []
        self.stays_open = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        if len(expected.body) > FEW_BYTES:
            self._answer_now()
            return
        if not _line:
            self.loop.call_soon(_answer_the_line)
        _line.append(self)

    def _answer_now(self) -> None:
        if self.due:
            self._send(self._answer(self.due))

    def _answer(self, due: Expected) -> bytes:
        self.due, self.stays_open = None, self.stays_open and time.monotonic() < self.deadline
        return self._encoded(self.gateway.answer(due), due.head.request_id, self.stays_open)

    def _encoded(self, reply: Reply, request_id: bytes | None, stays_open: bool) -> bytes:
        body = reply.body
        assert isinstance(body, bytes)
        more = b"x-request-id: %b\r\n" % request_id if request_id else b""
        for header in (*self.server_state.default_headers, *reply.headers):
            more += b"%b: %b\r\n" % header
        if not stays_open:
            more += b"connection: close\r\n"
        form = b"%bcontent-type: %b\r\ncontent-length: %d\r\n%b\r\n%b"
        return form % (STATUS_LINE[reply.status], reply.content_type, len(body), more, body)

    def _send(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)
            if not self.stays_open:
                self.transport.close()

    def _watch(self) -> None:
        tick = self.request_seconds / TICKS
        self.timer = self.loop.call_later(tick, self._watch)
        before, self.unsent = self.unsent, self.transport.get_write_buffer_size()
        self.stalled_ticks = self.stalled_ticks + 1 if 0 < self.unsent == before else 0
        if self.stalled_ticks > STALLED_TICKS:
            self.transport.abort()  # closing would wait until all is sent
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
            return self.due is not None
        return not cycle.more_body or cycle.waiting_for_100_continue or self.flow.read_paused

    def _make_way(self) -> None:
        """Out of files, nothing more could be accepted, not even a health check. The least useful connection goes."""
        others = cast(set[Connection], self.connections)
        waiting = [other for other in others if not (other._is_busy() or other.transport.is_closing())]
        if waiting:
            max(waiting, key=Connection._idleness).transport.close()

    def _idleness(self) -> tuple[bool, float, float]:
        return not (self.cycle or self.last_whole), self.waited, -self.opened

    def _refuse(self, status: int, detail: str) -> None:
        self._answer_now()
        if self.transport.is_closing():
            return
        log("Request", status=status, detail=detail)
        cycle = self.cycle
        is_answered = cycle and cycle.response_started and (cycle.scope is self.scope or not cycle.response_complete)
        if not is_answered:
            self.transport.write(self._encoded(problem("/", status, detail), None, stays_open=False))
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


def _answer_the_line() -> None:
    """All that came in one turn of the loop are answered, and then all sent. A system call between them costs a fifth
    of the speed, since the processor's caches go cold.
    """
    connections = _line.copy()
    _line.clear()
    for connection, reply in [(each, each._answer(each.due)) for each in connections if each.due]:
        connection._send(reply)
