"""Request and reply bodies. A large one passes through a nameless temporary file, never through memory."""

import asyncio
import zlib
from collections.abc import Awaitable, Iterator, Mapping
from tempfile import TemporaryFile
from typing import IO, TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lunecut.core.processes import unless
from lunecut.errors import InvalidInput, TooLarge

CHUNK_BYTES = 2**18
EITHER_WRAPPER = zlib.MAX_WBITS | 32  # gzip's or zlib's
Result = TypeVar("Result")


class Reply(msgspec.Struct, frozen=True, gc=False):
    body: bytes | IO[bytes]
    content_type: bytes = b"application/json"
    headers: tuple[tuple[bytes, bytes], ...] = ()
    status: int = 200


class Unpacker:
    """Undoes a Content-Encoding. Parallel compressors write several streams, end to end."""

    def __init__(self, encoding: bytes) -> None:
        if encoding not in (b"gzip", b"x-gzip", b"deflate"):
            raise InvalidInput("Content-Encoding must be gzip or deflate.")
        self.name, self.stream = encoding.decode(), zlib.decompressobj(EITHER_WRAPPER)

    def pieces(self, packed: bytes, is_last: bool) -> Iterator[bytes]:
        piece = b""
        while packed or (len(piece) == CHUNK_BYTES and not self.stream.eof):
            if self.stream.eof:
                self.stream = zlib.decompressobj(EITHER_WRAPPER)
            try:
                piece = self.stream.decompress(packed, CHUNK_BYTES)
            except zlib.error:
                raise InvalidInput(f"The body is damaged, or is not {self.name} as Content-Encoding says.") from None
            packed = self.stream.unused_data if self.stream.eof else self.stream.unconsumed_tail
            yield piece
        if is_last and not self.stream.eof:
            raise InvalidInput(f"The {self.name} body is cut short. Send it again.")


async def receive_body(
    receive: Receive, headers: Mapping[bytes, bytes], in_memory: int, limit: int, setting: str
) -> bytes | IO[bytes]:
    """The body without its Content-Encoding, as a file that the caller must close if it is over `in_memory` bytes."""
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(limit, setting)
    encoding = headers.get(b"content-encoding")
    unpacker = Unpacker(encoding.lower()) if encoding and encoding.lower() != b"identity" else None
    chunks, received, size, file = [], 0, 0, None
    try:
        while True:
            message = await receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            sent, is_last = message.get("body", b""), not message.get("more_body")
            received += len(sent)
            for chunk in unpacker.pieces(sent, is_last) if unpacker else (sent,):
                chunks.append(chunk)
                size += len(chunk)
                if size > limit or received > limit:
                    raise _too_large(limit, setting)
                if size > in_memory:
                    file = file or TemporaryFile()  # noqa: SIM115
                    file.writelines(chunks)
                    chunks.clear()
                if unpacker:
                    await asyncio.sleep(0)  # a few bytes may unpack to many chunks, and other requests are waiting
            if is_last:
                return file or b"".join(chunks)
    except BaseException:
        if file:
            file.close()
        raise


def _too_large(limit: int, setting: str) -> TooLarge:
    return TooLarge(f"The body is over the limit of {limit:,} bytes. Send less, or raise {setting}.")


def whole(body: bytes | IO[bytes]) -> bytes:
    return body if isinstance(body, bytes) else body.read()


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """From the start, closing the file at the end."""
    with file:
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


async def while_connected(receive: Receive, work: Awaitable[Result]) -> Result:
    """For work that stores nothing. The request's body must have been read."""

    async def leaving() -> Exception:
        while (await receive())["type"] != "http.disconnect":
            pass
        return ClientDisconnect()

    return await unless(leaving(), work)


class Download(Response):
    """Sends a temporary file, and closes it however that ends."""

    def __init__(self, file: IO[bytes], headers: Mapping[str, str], media_type: str | None = None) -> None:
        super().__init__(None, 200, {**headers, "content-length": str(file.seek(0, 2))}, media_type)
        self.file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.file:
            await while_connected(receive, self._send(send))

    async def _send(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        self.file.seek(0)
        is_whole = False
        while not is_whole:
            chunk = await run_in_threadpool(self.file.read, CHUNK_BYTES)
            is_whole = self.file.tell() == int(self.headers["content-length"])
            await send({"type": "http.response.body", "body": chunk, "more_body": not is_whole})
