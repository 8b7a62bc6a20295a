"""One attempt at a job: stop it at the time limit, put it back if it may yet succeed, or say why it failed."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from lunecut.core.logs import log
from lunecut.core.processes import ChildDied, ProcessPool, Unloaded
from lunecut.core.settings import Settings
from lunecut.errors import LunecutError, Unavailable
from lunecut.store import claims
from lunecut.store.database import Database

if TYPE_CHECKING:
    from lunecut.app.jobs import run
else:
    run = Unloaded("lunecut.app.jobs.run")

RETRY_SECONDS = 1
MAX_INTERRUPTIONS = 5


class Supervisor:
    def __init__(self, settings: Settings, database: Database, worker_id: str) -> None:
        self.settings, self.database, self.worker_id = settings, database, worker_id
        self.interruptions = Counter[str]()

    async def attempt(self, pool: ProcessPool, job_id: str, number: int) -> None:
        """Cancelling this kills the job's process."""
        if number > self.settings.job_attempts:
            await self._give_up(job_id, number - 1, "The worker died each time, most likely for lack of memory.")
            return
        log("Job started", job_id=job_id, attempt=number)
        interruptions = self.interruptions.pop(job_id, 0) + 1
        try:
            await pool.run(int)  # a new child gets ready outside the job's time
            async with asyncio.timeout(self.settings.job_seconds):
                await pool.run(run.run_job, self.settings, job_id)
            log("Job ended", job_id=job_id)
        except ChildDied as error:
            if number < self.settings.job_attempts:
                await self._write(partial(claims.release, counts=True), job_id)
            else:
                await self._give_up(job_id, number, str(error))
        except Unavailable as error:
            await asyncio.sleep(RETRY_SECONDS)
            # Each release got through, so failing time after time is no outage, and must not hold up the queue.
            if interruptions < MAX_INTERRUPTIONS:
                self.interruptions[job_id] = interruptions
                await self._write(claims.release, job_id)
            else:
                await self._fail(job_id, f"The database refused this job {interruptions} times. {error}", error)
        except Exception as error:
            await self._fail(job_id, self._explain(error), None if isinstance(error, LunecutError) else error)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"The job passed its limit of {self.settings.job_seconds:g} seconds. Raise LUNECUT_JOB_SECONDS."
        if isinstance(error, MemoryError):
            return "The job ran out of memory. Use fewer rows or more memory."
        if isinstance(error, LunecutError):
            return str(error).replace("\0", "")
        return f"Lunecut failed with {type(error).__name__}. The worker's log has the traceback."

    async def _give_up(self, job_id: str, tries: int, cause: str) -> None:
        await self._fail(job_id, f"Gave up after {tries} tries. {cause} Use fewer rows or more memory.")

    async def _fail(self, job_id: str, reason: str, error: Exception | None = None) -> None:
        if await self._write(partial(claims.fail, reason=reason), job_id):  # unless it was cancelled meanwhile
            log("Job failed", level=logging.ERROR if error else logging.WARNING, error=error, job_id=job_id)

    async def _write(self, change: Callable[[Session, str, str], bool], job_id: str) -> bool:
        """Waits out a database outage."""
        while True:
            with suppress(Unavailable):
                return await asyncio.to_thread(self.database.write, change, self.worker_id, job_id)
            await asyncio.sleep(RETRY_SECONDS)
