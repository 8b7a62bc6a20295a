"""A SQLite file: connections to it, and the care of its disk space."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from threading import Lock, Semaphore, Thread

from sqlalchemy import Connection, Engine, event

from lunecut.errors import Unavailable
from lunecut.store.faults import FULL, DiskFull

OLDEST_VERSION = (3, 35)  # the first with RETURNING
PAGE_BYTES = 2**14
LOG_PAGES = 64  # the log is copied to the file at 1 MB, since until then its rows need room twice
PRAGMAS = (
    f"page_size={PAGE_BYTES}",
    "journal_mode=WAL",
    f"wal_autocheckpoint={LOG_PAGES}",
    "synchronous=FULL",
    "foreign_keys=ON",
)
INCREMENTAL = 2  # the value of auto_vacuum with which the file can shrink a piece at a time
LOCK_SECONDS = 30  # longer than the largest upload writes, and shorter than a load balancer waits
CACHE_BYTES = 2**21  # SQLite's default: this much of a transaction may not be in the log yet
RESERVE_BYTES = 2**20  # a deletion that overwrites nothing logs a few pages for each 60 MB
PIECE_BYTES = 2**23  # moved in one go when shrinking, while other writers wait
TIDY_SECONDS = 2
ENGINE_OPTIONS = {"connect_args": {"timeout": LOCK_SECONDS, "isolation_level": None}}


class SqliteFile:
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            found = ".".join(map(str, sqlite3.sqlite_version_info))
            raise Unavailable(f"This Python has SQLite {found}, and Lunecut needs 3.35. Upgrade it, or use Postgres.")
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path = path
        self.reserve = path.with_name(f"{path.name}-reserve")
        self.tidying, self.tidiers = Lock(), Semaphore(2)  # one at work, and one for whatever is deleted meanwhile

    def configure(self, engine: Engine, writes: bool) -> None:
        @event.listens_for(engine, "connect")
        def set_up(connection: sqlite3.Connection, _: object) -> None:
            for pragma in PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")

        event.listen(engine, "begin", _begin_writing if writes else _begin_reading)
        if writes:
            event.listen(engine, "commit", self._require_room)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path.parent).free

    def keep_reserve(self) -> None:
        """Set aside the room that a deletion needs, since even that has to write."""
        if self.free_bytes() > 2 * RESERVE_BYTES and not self.reserve.exists():
            with suppress(OSError):
                self.reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros may take no room

    def spend_reserve(self) -> None:
        self.reserve.unlink(missing_ok=True)

    def allow_shrinking(self) -> None:
        """Rewrites the file, once, when there is room for that."""
        with suppress(sqlite3.OperationalError), self._connect(LOCK_SECONDS) as connection:
            if _pragma(connection, "auto_vacuum") != INCREMENTAL and self.free_bytes() > 3 * self.path.stat().st_size:
                connection.executescript(f"PRAGMA auto_vacuum={INCREMENTAL}; VACUUM")
                self.empty_log()

    def empty_log(self) -> bool:
        """Whether to try again, because a reader such as a backup needs it. Waiting here would hold up every writer."""
        try:
            with self._connect(0.05) as connection:
                return bool(_pragma(connection, "wal_checkpoint(TRUNCATE)"))
        except sqlite3.OperationalError as error:
            return error.sqlite_errorname.startswith("SQLITE_BUSY")

    def tidy(self) -> None:
        """Drop deleted rows from the log, and give their room back to the disk. What takes long goes on unseen."""
        if self.tidiers.acquire(blocking=False):
            tidier = Thread(target=self._tidy, daemon=True)
            tidier.start()
            tidier.join(TIDY_SECONDS)

    def _tidy(self) -> None:
        try:
            with self.tidying, suppress(sqlite3.OperationalError), self._connect(LOCK_SECONDS) as connection:
                while True:
                    while self.empty_log():
                        time.sleep(0.25)
                    if _pragma(connection, "auto_vacuum") != INCREMENTAL or not _pragma(connection, "freelist_count"):
                        break
                    pages = max(1, min(PIECE_BYTES, self.free_bytes() // 4) // PAGE_BYTES)
                    connection.executescript(f"PRAGMA secure_delete=ON; PRAGMA incremental_vacuum({pages})")
                self.keep_reserve()
        finally:
            self.tidiers.release()

    def _require_room(self, connection: Connection) -> None:
        """A commit that fits in the log but not also in the file would leave a log that can never be emptied."""
        size = _size(connection)
        if (growth := size - connection.info["size"]) > 0 and (
            size - self.path.stat().st_size + min(growth, CACHE_BYTES) > self.free_bytes()
        ):
            connection.exec_driver_sql("ROLLBACK")
            raise DiskFull(FULL)

    def _connect(self, timeout: float) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.path, timeout, isolation_level=None))


def _begin_reading(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")


def _begin_writing(connection: Connection) -> None:
    # A writer that locks late fails at once if another wrote meanwhile. One that locks first waits its turn.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    connection.exec_driver_sql("PRAGMA secure_delete=ON")
    connection.info["size"] = _size(connection)


def _size(connection: Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA page_count").scalar_one()) * PAGE_BYTES


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])
