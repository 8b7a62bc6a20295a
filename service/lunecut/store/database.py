"""Transactions, the same on SQLite and on Postgres."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple

import msgspec
from sqlalchemy import URL, Engine, create_engine, exc, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from lunecut.core.settings import Settings
from lunecut.errors import InvalidInput
from lunecut.store import postgres
from lunecut.store.actor import current_actor
from lunecut.store.faults import DiskFull, fault_of
from lunecut.store.schema import AuditRow
from lunecut.store.scope import limit_session
from lunecut.store.sqlite import ENGINE_OPTIONS, SqliteFile

Arguments = ParamSpec("Arguments")
Keys = TypeVarTuple("Keys")
Result = TypeVar("Result")
CONNECTIONS = 7  # at most, for reading, and as many for writing


def database_url(settings: Settings) -> URL:
    url = settings.parsed_database_url()
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
        return url.set(drivername="sqlite", database=str(Path(url.database).resolve()))
    raise InvalidInput("LUNECUT_DATABASE_URL must name a Postgres database or a SQLite file.")


class Database:
    """A reader sees one moment's state and blocks nobody. Writers that wait for a lock cannot take its connections."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.file = SqliteFile(Path(str(url.database))) if url.get_backend_name() == "sqlite" else None
        self.reader, self.writer = self._engine(writes=False), self._engine(writes=True)

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction(self.reader)

    def writing(self) -> AbstractContextManager[Session]:
        """Do slow work beforehand: Postgres undoes a transaction that stands still for some seconds."""
        return self._transaction(self.writer)

    def read(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Call `work(session, ...)` in a transaction of its own."""
        with self.reading() as session:
            return work(session, *arguments, **keywords)

    def write(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        with self.writing() as session:
            return work(session, *arguments, **keywords)

    def erase(self, work: Callable[[Session, *Keys], None], /, *arguments: *Keys) -> None:
        """A write that deletes. On SQLite it works on a full disk too, and leaves no trace of the rows."""
        try:
            self.write(work, *arguments)
        except DiskFull:
            if self.file is None:
                raise
            self.file.spend_reserve()
            with self.writing() as session:
                session.execute(text("PRAGMA secure_delete=FAST"))  # overwriting the rows takes as much room again
                work(session, *arguments)
        if self.file:
            self.file.tidy()

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()

    def _engine(self, writes: bool) -> Engine:
        try:
            engine = create_engine(
                self.url,
                hide_parameters=True,
                json_serializer=lambda value: msgspec.json.encode(value).decode(),
                json_deserializer=msgspec.json.decode,
                pool_size=CONNECTIONS,
                max_overflow=0,
                **(ENGINE_OPTIONS if self.file else postgres.engine_options(self.url, writes)),
            )
        except exc.ArgumentError as error:
            raise InvalidInput(f"LUNECUT_DATABASE_URL: {error}.") from None
        (self.file.configure if self.file else postgres.configure)(engine, writes)
        return engine

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Session]:
        try:
            try:
                with Session(engine, expire_on_commit=False) as session, session.begin():
                    name, key_scope, call = current_actor()
                    if key_scope:
                        limit_session(session, name, key_scope)
                    yield session
                    if call and engine is self.writer:
                        session.execute(upsert(session, AuditRow).values(call._asdict()).on_conflict_do_nothing())
            except exc.SQLAlchemyError as error:
                if fault := fault_of(error):
                    raise fault from error
                raise
        except DiskFull:
            if self.file:
                self.file.empty_log()  # which may be what fills the disk
            raise


@cache
def _database_at(url: URL) -> Database:
    return Database(url)


def shared_database(settings: Settings) -> Database:
    """The same connections for all the calls that a child process answers."""
    return _database_at(database_url(settings))


def upsert(session: Session, table: Any) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return sqlite.insert(table) if session.get_bind().dialect.name == "sqlite" else postgresql.insert(table)
