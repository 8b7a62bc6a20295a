"""Connections and transactions. Whatever differs between SQLite and Postgres is here."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from lunecut.errors import InvalidInput, Unavailable
from lunecut.settings import Settings

Result = TypeVar("Result")
UNREACHABLE = "The database cannot be reached. Try again shortly."
SCHEMA_LOCK = 0x6C756E65


def database_url(settings: Settings) -> URL:
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise InvalidInput("LUNECUT_DATABASE_URL is not a URL such as postgresql://user:password@host/name.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite", database=str(Path(url.database).resolve()))
    raise InvalidInput("LUNECUT_DATABASE_URL must name a Postgres database or a SQLite file.")


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = self._sqlite_engine() if self.is_sqlite else self._postgres_engine()
        # Either way, a reader sees one moment's state and blocks nobody.
        snapshot = {"sqlite_begin": "BEGIN"} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        self.reader = self.engine.execution_options(**snapshot)

    def reading(self) -> AbstractContextManager[Session]:
        return _transaction(self.reader)

    def writing(self) -> AbstractContextManager[Session]:
        return _transaction(self.engine)

    def read(self, work: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Result:
        """Call `work(session, ...)` in a transaction of its own."""
        with self.reading() as session:
            return work(session, *arguments, **keywords)

    def write(self, work: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Result:
        with self.writing() as session:
            return work(session, *arguments, **keywords)

    def lock_schema(self, session: Session) -> None:
        """Until the transaction ends. On SQLite, every writer holds the one lock already."""
        if not self.is_sqlite:
            session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": SCHEMA_LOCK})

    def flush_deletions(self) -> None:
        """SQLite's write-ahead log holds deleted rows until it is emptied."""
        if self.is_sqlite:
            with self.engine.execution_options(sqlite_begin="PRAGMA wal_checkpoint(TRUNCATE)").begin():
                pass

    def _sqlite_engine(self) -> Engine:
        Path(str(self.url.database)).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        engine = self._engine(connect_args={"timeout": 60, "isolation_level": None})

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            for pragma in (
                "page_size=16384",
                "journal_mode=WAL",
                "synchronous=FULL",
                "foreign_keys=ON",
                "secure_delete=ON",
            ):
                connection.execute(f"PRAGMA {pragma}")

        @event.listens_for(engine, "begin")
        def begin(connection: Connection) -> None:
            # A writer that locks late fails at once if another wrote meanwhile. One that locks first waits its turn.
            connection.exec_driver_sql(connection.get_execution_options().get("sqlite_begin", "BEGIN IMMEDIATE"))

        return engine

    def _postgres_engine(self) -> Engine:
        impatience = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
        unset = {name: value for name, value in impatience.items() if name not in self.url.query}
        return self._engine(connect_args=unset, pool_pre_ping=True)

    def _engine(self, **options: Any) -> Engine:
        return create_engine(
            self.url,
            hide_parameters=True,
            json_serializer=lambda value: msgspec.json.encode(value).decode(),
            json_deserializer=msgspec.json.decode,
            **options,
        )


@cache
def _database_at(url: URL) -> Database:
    return Database(url)


def shared_database(settings: Settings) -> Database:
    """One pool of connections for all the calls that a child process answers."""
    return _database_at(database_url(settings))


def upsert(session: Session, table: Any) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return sqlite.insert(table) if session.get_bind().dialect.name == "sqlite" else postgresql.insert(table)


@contextmanager
def reaching_database() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
        raise Unavailable(UNREACHABLE) from error


@contextmanager
def _transaction(engine: Engine) -> Iterator[Session]:
    with reaching_database(), Session(engine, expire_on_commit=False) as session, session.begin():
        yield session
