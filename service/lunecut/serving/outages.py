"""Know when the database is down, so that no request waits on it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lunecut.errors import Unavailable
from lunecut.logs import log
from lunecut.store.database import UNREACHABLE

Result = TypeVar("Result")
PATIENCE_SECONDS = 3


class Outages:
    def __init__(self) -> None:
        self.is_down = False
        self.waiting: set[asyncio.Future[object]] = set()

    def refuse_if_down(self) -> None:
        if self.is_down:
            raise Unavailable(UNREACHABLE)

    async def guard(self, start: Callable[[], Awaitable[Result]]) -> Result:
        """Refuse work during an outage, and give up on it when one begins: a silent database never says no."""
        self.refuse_if_down()
        work, outage = asyncio.ensure_future(start()), asyncio.get_running_loop().create_future()
        self.waiting.add(outage)
        try:
            await asyncio.wait([work, outage], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.waiting.discard(outage)
            gave_up = work.cancel()
        if gave_up:
            raise Unavailable(UNREACHABLE)
        return work.result()

    async def probe(self, ask: Callable[[], Result]) -> Result:
        """Run a quick query in a thread. If it fails or is slow, that is an outage, until one succeeds."""
        timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._begin)
        try:
            answer = await asyncio.to_thread(ask)
        except Unavailable as error:
            self._begin(error)
            raise
        finally:
            timer.cancel()
        if self.is_down:
            self.is_down = False
            log("The database is back")
        return answer

    def _begin(self, error: Exception | None = None) -> None:
        if not self.is_down:
            self.is_down = True
            log("The database is down; loaded versions keep answering", level=logging.ERROR, error=error)
            while self.waiting:
                self.waiting.pop().set_result(None)
