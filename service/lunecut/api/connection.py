"""uvicorn's HTTP protocol, where it would lose a body or spend a system call too many."""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 1024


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
        if self.held or len(data) > HEAD_BYTES:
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
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, PairedWrites(transport, self.loop)))

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_offer() + data[offer.args[0] :]
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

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
