"""A worker: runs the oldest job in the queue, lets small jobs pass it, and watches for dead workers."""

import asyncio
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from threading import Event, Thread
from typing import TYPE_CHECKING, NoReturn

from lunecut.app.jobs.supervisor import RETRY_SECONDS, Supervisor
from lunecut.core.logs import log
from lunecut.core.processes import ProcessPool, Unloaded
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.store import claims
from lunecut.store.claims import ActiveJob
from lunecut.store.database import Database, database_url
from lunecut.store.schema import new_id

if TYPE_CHECKING:
    from lunecut.app.jobs import warmup
else:
    warmup = Unloaded("lunecut.app.jobs.warmup")

BEAT_SECONDS = 1
POLL_SECONDS = 0.1
# Starting a second process takes about this long, so a shorter job is not worth passing. Idle workers also go first.
PASS_AFTER_SECONDS = 2
# A job that seemed small and has taken this long makes way for the next, and waits with the large ones.
SMALL_JOB_SECONDS = 30
# A job's process is warm, so it gets this long to end by itself before it is killed.
STOPPING_SECONDS = 0.4
LEAVING_SECONDS = 4


class Heartbeat:
    """A worker's sign of life, and its watch on the others'."""

    def __init__(self, database: Database, silence_seconds: float) -> None:
        self.database, self.silence_seconds = database, silence_seconds
        self.worker_id = f"{socket.gethostname()}-{new_id()}"
        self.first_seen: dict[tuple[str, int], float] = {}
        self.stopped = Event()

    def run(self) -> None:
        while not self.stopped.is_set():
            try:
                self.beat()
            except Exception as error:
                if self.first_seen:
                    log("The heartbeat failed", level=logging.WARNING, error=error)
                self.first_seen = {}  # nobody could beat during an outage, so silence is counted afresh
            self.stopped.wait(BEAT_SECONDS)

    def beat(self) -> None:
        """Also frees the jobs of workers that have been silent for too long."""
        started = time.monotonic()
        beats = self.database.write(claims.beat, self.worker_id)
        self.first_seen = {beat: self.first_seen.get(beat, time.monotonic()) for beat in beats.items()}
        dead = [worker for (worker, _), since in self.first_seen.items() if started - since > self.silence_seconds]
        if freed := self.database.write(claims.forget, dead):
            log("Jobs of dead workers went back to the queue", jobs=freed)


class JobSlot:
    """Room for one job."""

    def __init__(self, pool: ProcessPool) -> None:
        self.pool = pool
        self.job_id: str | None = None
        self.task: asyncio.Task[None] | None = None
        self.since = 0.0

    def busy_seconds(self) -> float:
        return time.monotonic() - self.since if self.job_id else 0.0

    async def clear(self) -> None:
        if self.task:
            await asyncio.wait([self.task], timeout=STOPPING_SECONDS)
            if self.task.cancel():
                log("Job stopped", job_id=self.job_id)
            await asyncio.wait([self.task])
            if not self.task.cancelled() and (error := self.task.exception()):
                log("Supervising a job failed", level=logging.ERROR, error=error, job_id=self.job_id)
        self.job_id = self.task = None


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(database_url(settings))
        self.heartbeat = Heartbeat(self.database, settings.worker_silence_seconds)
        self.id = self.heartbeat.worker_id
        self.supervisor = Supervisor(settings, self.database, self.id)
        self.main = JobSlot(ProcessPool(1, warmup.warm_up, stands_ready=True))
        self.passing = JobSlot(ProcessPool(1))
        self.slots = self.main, self.passing

    async def run(self) -> NoReturn:
        await self.main.pool.run(int)
        Thread(target=self.heartbeat.run, daemon=True).start()
        log("Worker ready", worker_id=self.id)
        while True:
            try:
                await self._follow_queue()
            except Exception as error:
                if not isinstance(error, Unavailable):  # which the heartbeat reports
                    log("Following the queue failed", level=logging.ERROR, error=error)
                await asyncio.sleep(RETRY_SECONDS)
            tasks = [slot.task for slot in self.slots if slot.task and not slot.task.done()]
            await (asyncio.wait(tasks, timeout=POLL_SECONDS) if tasks else asyncio.sleep(POLL_SECONDS))

    def leave(self) -> NoReturn:
        """Stop at once, and leave the running jobs to another worker with no try counted against them."""
        self.heartbeat.stopped.set()
        for slot in self.slots:
            slot.pool.close()
        farewell = Thread(target=self._hand_back, daemon=True)
        farewell.start()
        farewell.join(LEAVING_SECONDS)
        os._exit(0)

    async def _follow_queue(self) -> None:
        """Make what runs here agree with the jobs table, whatever was cancelled, taken over or lost in an outage."""
        active = await asyncio.to_thread(self.database.read, claims.active_jobs)
        held = {job.id for job in active if job.status == "running" and job.worker_id == self.id}
        strays = held - {slot.job_id for slot in self.slots}  # such as a claim whose answer never came
        for slot in self.slots:
            if slot.task and (slot.task.done() or slot.job_id not in held):
                await slot.clear()
        for job_id in strays:
            await asyncio.to_thread(self.database.write, claims.release, self.id, job_id)

        queued = [job for job in active if job.status == "queued"]
        small = [job for job in queued if job.is_small]
        if not self.main.job_id:
            await self._start_first(self.main, queued)
        elif small and not self.passing.job_id and self.main.busy_seconds() > PASS_AFTER_SECONDS:
            await self._start_first(self.passing, small)
        elif small and self.passing.job_id and self.passing.busy_seconds() > SMALL_JOB_SECONDS:
            await asyncio.to_thread(self.database.write, claims.release, self.id, self.passing.job_id, is_slow=True)

    async def _start_first(self, slot: JobSlot, queued: list[ActiveJob]) -> None:
        for job in queued:
            if attempt := await asyncio.to_thread(self.database.write, claims.claim, self.id, job.id):
                slot.job_id, slot.since = job.id, time.monotonic()
                slot.task = asyncio.create_task(self.supervisor.attempt(slot.pool, job.id, attempt))
                return

    def _hand_back(self) -> None:
        with suppress(Unavailable), self.database.writing() as session:
            claims.beat(session, self.id)  # waits for a claim that is under way
            for job in claims.active_jobs(session):
                claims.release(session, self.id, job.id)
            claims.forget(session, [self.id])


def run_worker(settings: Settings) -> NoReturn:
    async def work() -> NoReturn:
        worker = Worker(settings)
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(signal_number, worker.leave)
        await worker.run()

    asyncio.run(work())
