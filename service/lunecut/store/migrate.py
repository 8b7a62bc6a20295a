"""Bring a database to the current schema. On Postgres, Lunecut lives in the first schema of the search path."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from lunecut.errors import Conflict, Forbidden
from lunecut.store.database import Database
from lunecut.store.faults import DiskFull
from lunecut.store.schema import Base

VERSION_TABLE = "lunecut_schema"  # Alembic's usual table may be another application's
FIRST_REVISION = "0001"
SCHEMA_LOCK = 0x6C756E65
OWN_SCHEMA = "Give Lunecut a schema or a database of its own."


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # A wheel carries the migrations inside the package. A checkout has them at its top.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Replicas that start together take turns. A database that is up to date is only read."""
    config = alembic_config()
    try:
        _migrate(database, config)
    except DiskFull:
        if database.file is None:
            raise
        database.file.spend_reserve()  # the service has to start for anything to be deleted
        _migrate(database, config)
    if database.file:
        database.file.allow_shrinking()
        database.file.keep_reserve()


def _migrate(database: Database, config: Config) -> None:
    scripts = ScriptDirectory.from_config(config)
    if database.read(_revision, scripts) == scripts.get_current_head():
        return
    with database.writing() as session:
        if database.file is None:  # on SQLite, every writer holds the one lock already
            _lock_schema(session)
        config.attributes["connection"] = session.connection()
        if _revision(session, scripts) is None:
            _take_possession(session, config)
        command.upgrade(config, "head")


def _revision(session: Session, scripts: ScriptDirectory) -> str | None:
    if VERSION_TABLE not in _tables(session):
        return None
    revision: str | None = session.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise Conflict(f"The database has schema {revision}, from a newer release of Lunecut. Upgrade Lunecut.")
    return revision


def _take_possession(session: Session, config: Config) -> None:
    """Of an empty schema, or of one that release 0.1.0 made, which kept its revision in Alembic's usual table."""
    tables = _tables(session)
    if {"alembic_version", "dataset_parts", "job_inputs", "registry"} <= tables:
        command.stamp(config, FIRST_REVISION)
        # So that 0.1.0 refuses the database from now on.
        session.execute(text(f"UPDATE alembic_version SET version_num = '0002' WHERE version_num = '{FIRST_REVISION}'"))
    elif taken := sorted(tables & Base.metadata.tables.keys()):
        raise Conflict(f"Another application has a table {taken[0]!r} where Lunecut needs one. {OWN_SCHEMA}")


def _lock_schema(session: Session) -> None:
    """Until the transaction ends. Another replica's migration may take long, so this one wait has no limit."""
    query = text("SELECT current_user, current_schema(), has_schema_privilege(current_schema(), 'CREATE')")
    role, schema, may_create = session.execute(query).one()
    if not may_create:
        where = f"the schema {schema!r}" if schema else "any schema: none on its search_path exists and is open to it"
        raise Forbidden(f"The role {role!r} may not create tables in {where}. Grant it CREATE on a schema of its own.")
    limit = session.scalar(text("SHOW lock_timeout"))
    session.execute(text("SET LOCAL lock_timeout = 0"))
    session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": SCHEMA_LOCK})
    session.execute(text("SELECT set_config('lock_timeout', :limit, true)"), {"limit": limit})


def _tables(session: Session) -> set[str]:
    """Not those further along the search path, which may be another install's."""
    inspector = inspect(session.connection())
    return set(inspector.get_table_names(inspector.default_schema_name)) if inspector.default_schema_name else set()
