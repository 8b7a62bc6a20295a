"""A worker: takes jobs off the DBOS queue one at a time, and takes over those of workers that have died."""

import asyncio
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from threading import Event, Thread
from typing import NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer

from lunecut.errors import Unavailable
from lunecut.jobs.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW
from lunecut.jobs.supervisor import Supervisor
from lunecut.logs import log
from lunecut.settings import Settings
from lunecut.store import workers
from lunecut.store.database import Database, database_url
from lunecut.store.schema import new_id

POLL_SECONDS = 0.1
BEAT_SECONDS = 1


class Heartbeat:
    def __init__(self, database: Database, silence_seconds: float) -> None:
        self.database, self.silence_seconds = database, silence_seconds
        self.worker_id = f"{socket.gethostname()}-{new_id()}"
        self.first_seen: dict[tuple[str, int], float] = {}
        self.stopped = Event()

    def run(self) -> None:
        while not self.stopped.is_set():
            try:
                self._take_over()
            except Exception as error:
                if self.first_seen:
                    log("The heartbeat failed", level=logging.WARNING, error=error)
                self.first_seen = {}  # nobody could beat during an outage, so silence is counted afresh
            self.stopped.wait(BEAT_SECONDS)

    def beat(self) -> set[str]:
        """The workers that are alive."""
        started = time.monotonic()
        with self.database.writing() as session:
            beats = workers.beat(session, self.worker_id)
            self.first_seen = {beat: self.first_seen.get(beat, time.monotonic()) for beat in beats.items()}
            silent = {
                worker for (worker, _), since in self.first_seen.items() if started - since > self.silence_seconds
            }
            for worker_id in silent:
                workers.forget(session, worker_id)
        return beats.keys() - silent

    def stop(self) -> None:
        self.stopped.set()
        with suppress(Unavailable), self.database.writing() as session:
            workers.forget(session, self.worker_id)

    def _take_over(self) -> None:
        # In this order, because a worker beats before it takes its first job.
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if dead := {workflow.executor_id for workflow in pending if workflow.executor_id} - self.beat():
            log("Taking over the jobs of dead workers", workers=sorted(dead))
            DBOS.recover_workflows(list(dead))


def run_worker(settings: Settings) -> NoReturn:
    asyncio.run(_work(settings))


async def _work(settings: Settings) -> NoReturn:
    database = Database(database_url(settings))
    supervisor, heartbeat = Supervisor(settings, database), Heartbeat(database, settings.worker_silence_seconds)

    def leave() -> None:
        # Without unwinding, so that DBOS keeps the running job's workflow pending for whoever takes over.
        supervisor.abandon()
        heartbeat.stop()
        os._exit(0)

    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, leave)
    await supervisor.warm()

    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": database.url.render_as_string(hide_password=False),
            "application_version": APPLICATION_VERSION,
            "executor_id": heartbeat.worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "sys_db_pool_size": 8,
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name="see_through", preemptible=True)
    async def see_through(job_id: str) -> None:
        await supervisor.see_through(job_id)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)  # the supervisor counts the tries
    async def run_job(job_id: str) -> None:
        await see_through(job_id)

    heartbeat.beat()
    DBOS.launch()
    await DBOS.register_queue_async(QUEUE, worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
    Thread(target=heartbeat.run, daemon=True).start()
    log("Worker ready", worker_id=heartbeat.worker_id)
    while True:
        await asyncio.sleep(3600)
