from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

from lunecut.errors import Conflict
from lunecut.store.migrate import VERSION_TABLE, migrate
from lunecut.store.schema import Base
from tests.server import Process, open_database


def test_migrations_and_models_agree(new_database):
    with open_database(new_database()) as database:
        with database.reader.connect() as connection:
            assert inspect(connection).get_table_names() == []
        migrate(database)
        with database.reader.connect() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
            assert compare_metadata(context, Base.metadata) == []


def test_replicas_that_start_together_migrate_once(new_database):
    url = new_database()

    def start(_):
        with Process(url, "migrate") as command:
            return command.process.wait(120), command.log

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(start, range(3))) == {(0, "The database is up to date.\n")}
    with open_database(url) as database, database.reading() as session:
        assert session.scalar(text("SELECT count(*) FROM registry")) == 1


def test_a_newer_database_is_refused(new_database):
    with open_database(new_database()) as database:
        migrate(database)
        with database.writing() as session:
            session.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
        with pytest.raises(Conflict, match="newer release"):
            migrate(database)
