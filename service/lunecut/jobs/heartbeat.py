"""A worker's sign of life, and its watch on the others'."""

import logging
import socket
import time
from threading import Event

from lunecut.logs import log
from lunecut.store import claims
from lunecut.store.database import Database
from lunecut.store.schema import new_id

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
