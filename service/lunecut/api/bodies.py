"""Request and reply bodies. A large one passes through a nameless temporary file, never through memory."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from lunecut.errors import TooLarge

CHUNK_BYTES = 2**18


async def receive_body(
    receive: Receive, declared_length: bytes | str | None, in_memory: int, limit: int, setting: str
) -> bytes | IO[bytes]:
    """The body, as a file that the caller must close if it is over `in_memory` bytes."""
    if declared_length and int(declared_length) > limit:
        raise too_large(limit, setting)
    chunks, size, file = [], 0, None
    try:
        while True:
            message = await receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if size > limit:
                raise too_large(limit, setting)
            if size > in_memory:
                file = file or TemporaryFile()  # noqa: SIM115
                file.writelines(chunks)
                chunks.clear()
            if not message.get("more_body"):
                return file or b"".join(chunks)
    except BaseException:
        if file:
            file.close()
        raise


def too_large(limit: int, setting: str) -> TooLarge:
    return TooLarge(f"The body is over the limit of {limit:,} bytes. Send less, or raise {setting}.")


def whole(body: bytes | IO[bytes]) -> bytes:
    return body if isinstance(body, bytes) else body.read()


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """From the start, closing the file at the end."""
    with file:
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
