"""What a database driver's error means to the user."""

from sqlalchemy import exc

from lunecut.errors import Unavailable

UNREACHABLE = "The database cannot be reached. Try again shortly."
FULL = "The database's disk is full. Delete a dataset, or add disk space."
READ_ONLY = "The database is read-only, as in a failover or on a full disk. Try again shortly."
LOCKED = "Another transaction holds a lock that this needs. Try again shortly."
DAMAGED = "The database file is damaged, or is no SQLite database. Restore a backup."

# By the start of Postgres's SQLSTATE or of SQLite's name for the error. The first that fits counts.
CAUSES = {
    "25006": READ_ONLY,
    "25P03": "The transaction stood still for too long, so the database undid it. Try again.",
    "40": LOCKED,
    "42501": "The database role lacks a privilege. It needs to own Lunecut's tables, or to read and write them all.",
    "53100": FULL,
    "53": "The database is out of memory or connections. Try again shortly.",
    "55P03": LOCKED,
    "57014": "The database cancelled a statement. Check its statement_timeout.",
    "SQLITE_BUSY": LOCKED,
    "SQLITE_CANTOPEN": "The database file cannot be opened. Check its path, its permissions and the disk space.",
    "SQLITE_CORRUPT": DAMAGED,
    "SQLITE_FULL": FULL,
    "SQLITE_IOERR_SHMSIZE": FULL,
    "SQLITE_IOERR": "The database's disk failed, is full or is over a quota. Check it and the disk space.",
    "SQLITE_NOTADB": DAMAGED,
    "SQLITE_READONLY": "The database file is read-only. Check its permissions and its folder's.",
}


class DiskFull(Unavailable):
    """The database has no room to write."""


def fault_of(error: exc.SQLAlchemyError) -> Unavailable | None:
    """None for an error that is not the database's: a broken constraint, or a mistake in a query."""
    driver_error = getattr(error, "orig", None)
    code = getattr(driver_error, "sqlstate", None) or getattr(driver_error, "sqlite_errorname", "")
    if cause := next((cause for start, cause in CAUSES.items() if code.startswith(start)), None):
        return DiskFull(cause) if cause == FULL else Unavailable(cause)
    is_unreachable = isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
    return Unavailable(UNREACHABLE) if is_unreachable and code != "SQLITE_ERROR" else None
