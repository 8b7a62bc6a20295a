"""See one job through: retry it when its process dies, stop it at the time limit, and say why it failed."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy.orm import Session

from lunecut.errors import Conflict, LunecutError, NotFound, Unavailable
from lunecut.logs import log
from lunecut.processes import ChildDied, ProcessPool
from lunecut.settings import Settings
from lunecut.store import jobs
from lunecut.store.database import Database

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
RETRY_SECONDS = 1
MAX_INTERRUPTIONS = 5


class Supervisor:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.pool = ProcessPool(1, prepare="lunecut.jobs.warmup:warm_up")
        self.running: str | None = None

    async def warm(self) -> None:
        await self.pool.run(int)

    async def see_through(self, job_id: str) -> None:
        cause = "The worker died each time, most likely for lack of memory."
        interruptions = 0
        while attempt := await self._write(jobs.start_attempt, job_id):
            if attempt > self.settings.job_attempts:
                await self._write(jobs.put_back, job_id)
                await self._fail(job_id, f"Gave up after {attempt - 1} tries. {cause} Use fewer rows or more memory.")
                return
            log("Job started", job_id=job_id, attempt=attempt)
            try:
                await self._attempt(job_id)
                log("Job ended", job_id=job_id)
                return
            except ChildDied as error:
                cause = str(error)
            except Unavailable as error:
                await self._write(jobs.put_back, job_id)
                # Small writes work, so failing time after time is no outage, and must not hold up the queue for ever.
                if (interruptions := interruptions + 1) == MAX_INTERRUPTIONS:
                    await self._fail(job_id, "The database keeps refusing this job. Check its disk space.", error)
                await asyncio.sleep(RETRY_SECONDS)
            except Exception as error:
                await self._fail(job_id, self._explain(error), None if isinstance(error, LunecutError) else error)

    def abandon(self) -> None:
        """Stop at once, and leave the running job for another worker with no try counted against it."""
        self.pool.close()
        if self.running:
            with suppress(Unavailable), self.database.writing() as session:
                jobs.put_back(session, self.running)

    async def _attempt(self, job_id: str) -> None:
        self.running = job_id
        try:
            await self.warm()  # a child that replaces a killed one gets ready outside the job's time
            async with asyncio.timeout(self.settings.job_seconds):
                await self.pool.run(_run_in_child, self.settings, job_id)
        finally:
            self.running = None

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"The job passed its limit of {self.settings.job_seconds:g} seconds. Raise LUNECUT_JOB_SECONDS."
        if isinstance(error, MemoryError):
            return "The job ran out of memory. Use fewer rows or more memory."
        if isinstance(error, LunecutError):
            return str(error).replace("\0", "")
        return f"Lunecut failed with {type(error).__name__}. The worker's log has the traceback."

    async def _fail(self, job_id: str, reason: str, error: Exception | None = None) -> None:
        with suppress(Conflict, NotFound):  # it was cancelled meanwhile
            await self._write(jobs.end_job, job_id, "failed", error=reason)
            log("Job failed", level=logging.ERROR if error else logging.WARNING, error=error, job_id=job_id)

    async def _write(
        self,
        change: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Waits out a database outage."""
        while True:
            with suppress(Unavailable):
                return await asyncio.to_thread(self.database.write, change, *arguments, **keywords)
            await asyncio.sleep(RETRY_SECONDS)


def _run_in_child(settings: Settings, job_id: str) -> None:
    from lunecut.jobs.run import run_job  # the worker itself stays small

    run_job(settings, job_id)
