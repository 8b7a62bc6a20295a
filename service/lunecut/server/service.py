"""What every route may use, and what a process that serves keeps up with in the background."""

import asyncio
import signal
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from tempfile import gettempdir
from typing import Any

from lunecut.app.host import Host, on_no_behalf
from lunecut.app.prediction_log.keeper import PredictionLog
from lunecut.core.logs import repeat
from lunecut.core.processes import ProcessPool
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.server import tasks
from lunecut.server.access import Access
from lunecut.serving.catalog import POLL_SECONDS
from lunecut.serving.formats.blocks import Limits
from lunecut.store.keys import keys_by_digest
from lunecut.store.refusals import add_refusals
from lunecut.store.versions import add_omissions


class Service(Host):
    def __init__(self, settings: Settings, warm_helper: bool) -> None:
        with suppress(OSError):
            gettempdir()  # settled now, since a folder that is full by the first upload would be passed over
        helpers = ProcessPool(settings.helper_processes, tasks.uploads.warm_up, stands_ready=warm_helper)
        super().__init__(settings, helpers)
        self.access = Access(settings)
        self.reading_keys = asyncio.Lock()
        self.keys_revision: int | None = None
        self.limits = Limits.of(settings)
        self.prediction_log = PredictionLog(self)
        self.stored_omissions: set[tuple[str, int, int]] = set()
        self.is_draining = False

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        await self.catalog.refresh()
        await self.refresh_keys()
        self._notice_shutdown()
        loops = (
            self.catalog.follow(),
            self.meter.share(),
            self.prediction_log.run(),
            repeat(self._follow_keys, POLL_SECONDS, "Following the keys failed"),
            repeat(self.store_refusals, POLL_SECONDS, "Storing the count of refusals failed"),
            repeat(self.store_omissions, POLL_SECONDS, "Storing what callers leave out failed"),
        )
        running = list(map(asyncio.create_task, loops))
        try:
            yield
        finally:
            await self.prediction_log.close()
            for task in running:
                task.cancel()
            await asyncio.wait(running)
            self.helpers.close()
            self.database.close()

    async def refresh_keys(self) -> None:
        async with self.reading_keys:  # so that an older reading never replaces a newer one
            self.access.admit(await self.read(keys_by_digest))

    async def store_refusals(self) -> None:
        counts, self.meter.unstored = self.meter.unstored, Counter()
        try:
            if counts:
                await on_no_behalf(self.write(add_refusals, counts))
        except Unavailable:
            self.meter.unstored += counts

    async def store_omissions(self) -> None:
        """So that whichever process moves an alias knows which features its callers do not send."""
        if new := self.catalog.omissions() - self.stored_omissions:
            with suppress(Unavailable):
                await on_no_behalf(self.write(add_omissions, new))
                self.stored_omissions |= new

    async def _follow_keys(self) -> None:
        """A change to keys raises the revision that the catalog polls. In an outage the known keys go on working."""
        if (revision := self.catalog.revision) != self.keys_revision:
            await self.refresh_keys()
            self.keys_revision = revision

    def _notice_shutdown(self) -> None:
        """Requests that are only waiting on a job answer at once, so that they do not hold up the drain."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._draining_then(signal.getsignal(number)))

    def _draining_then(self, handler: Any) -> Callable[[int, Any], None]:
        def handle(number: int, frame: Any) -> None:
            self.is_draining = True
            handler(number, frame)

        return handle
