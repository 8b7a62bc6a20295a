"""Know when the database is down, so that no request waits on it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lunecut.core.logs import log
from lunecut.core.processes import unless
from lunecut.errors import Unavailable
from lunecut.store.faults import UNREACHABLE

Result = TypeVar("Result")
PATIENCE_SECONDS = 3


class Outages:
    def __init__(self) -> None:
        self.is_down = False
        self.cause = UNREACHABLE
        self.waiting: set[asyncio.Future[Exception]] = set()
        self.prober = ThreadPoolExecutor(1, "probe")  # its own thread, so that no other work can keep it waiting

    def refuse_if_down(self) -> None:
        if self.is_down:
            raise Unavailable(self.cause)

    async def guard(self, start: Callable[[], Awaitable[Result]]) -> Result:
        """Refuse work during an outage, and give up on it when one begins: a silent database never says no."""
        self.refuse_if_down()
        outage = asyncio.get_running_loop().create_future()
        self.waiting.add(outage)
        try:
            return await unless(outage, start())
        finally:
            self.waiting.discard(outage)

    async def probe(self, ask: Callable[[], Result]) -> Result:
        """Run a quick query in a thread. If it fails or is slow, that is an outage, until one succeeds."""
        loop = asyncio.get_running_loop()
        timer = loop.call_later(PATIENCE_SECONDS, self._begin)
        try:
            answer = await loop.run_in_executor(self.prober, ask)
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
        self.cause = str(error or UNREACHABLE)
        if not self.is_down:
            self.is_down = True
            log("The database is down; loaded versions keep answering", level=logging.ERROR, error=error)
            for outage in self.waiting:
                if not outage.done():
                    outage.set_result(Unavailable(self.cause))
