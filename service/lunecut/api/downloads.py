"""Work and replies that end when their client has gone."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import IO, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lunecut.api.bodies import CHUNK_BYTES
from lunecut.processes import unless

Result = TypeVar("Result")
STALLED_SECONDS = 60  # for one chunk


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
            try:
                async with asyncio.timeout(STALLED_SECONDS):
                    await send({"type": "http.response.body", "body": chunk, "more_body": not is_whole})
            except TimeoutError:
                raise ClientDisconnect from None
