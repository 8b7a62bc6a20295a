import io
import json
from contextlib import ExitStack

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, Table, inspect, text

from lunecut.app.datasets import upload
from lunecut.core.settings import Settings
from lunecut.errors import Conflict
from lunecut.store.database import shared_database
from lunecut.store.migrate import VERSION_TABLE, alembic_config, migrate
from lunecut.store.schema import Base
from lunecut.wire.datasets import UploadQuery
from tests.service import TINY, Process, Server, open_database

FIRST_OPTIONS = json.loads("""{
    "selection": "coverage", "objective": "distance", "maximize_margin": false, "l1": 5.0, "max_weight": null,
    "basis": "linear", "target_accuracy": 1.0, "work_limit": 200, "strategy": "auto", "edit": "auto",
    "class_weight": null, "max_steps": null, "random_state": 0, "exclude": [], "validation_dataset_id": null
}""")
FIRST_JOB = """
    INSERT INTO jobs (id, kind, dataset_id, model, options, status, progress, attempts, created_at)
    VALUES (:status, 'train', :dataset, 'm', :options, :status, 0, :attempts, CURRENT_TIMESTAMP)
"""


def first_upload(database, scratch):
    """Uploads to a current database, and copies the columns that the first schema has."""
    source = shared_database(scratch)
    migrate(source)
    dataset_id = upload(scratch, io.BytesIO(TINY), None, UploadQuery(), None).id
    with source.reading() as reader, database.writing() as writer:
        for name in ("datasets", "dataset_parts"):
            table = Table(name, MetaData(), autoload_with=writer.connection())
            for row in reader.execute(Base.metadata.tables[name].select()).mappings():
                writer.execute(table.insert(), {column.name: row[column.name] for column in table.columns})
    source.close()
    return dataset_id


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
    with ExitStack() as stack:
        commands = [stack.enter_context(Process(url, "migrate")) for _ in range(3)]
        assert {(command.exit_code(), command.log) for command in commands} == {(0, "The database is up to date.\n")}
    with open_database(url) as database, database.reading() as session:
        assert session.scalar(text("SELECT count(*) FROM registry")) == 1


def test_jobs_that_the_first_release_left_behind_finish(new_database, tmp_path):
    """It stored every option, even one that had no effect, and used Alembic's own table."""
    url, config = new_database(), alembic_config()
    with open_database(url) as database:
        with database.writing() as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "0001")
            session.execute(text(f"CREATE TABLE alembic_version AS SELECT * FROM {VERSION_TABLE}"))
            session.execute(text(f"DROP TABLE {VERSION_TABLE}"))
        dataset_id = first_upload(database, Settings(database_url=f"sqlite:///{tmp_path}/scratch"))
        options = json.dumps(FIRST_OPTIONS | {"dataset_id": dataset_id})
        with database.writing() as session:
            for status, attempts in (("queued", 0), ("running", 3)):
                values = {"status": status, "attempts": attempts, "dataset": dataset_id, "options": options}
                session.execute(text(FIRST_JOB), values)
                session.execute(text("INSERT INTO job_inputs VALUES (:status, :dataset)"), values)
        with Server(url) as server:
            jobs = [server.call("GET", f"/jobs/{job_id}", wait=300) for job_id in ("queued", "running")]
            assert sorted(job["result"]["version"] for job in jobs) == [1, 2]
            assert server.call("GET", "/models/m/versions/1")["options"]["l1"] == 5
        assert database.read(lambda session: session.scalar(text("SELECT * FROM alembic_version"))) != "0001"


def test_a_newer_database_is_refused(new_database):
    with open_database(new_database()) as database:
        migrate(database)
        with database.writing() as session:
            session.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
        with pytest.raises(Conflict, match="newer release"):
            migrate(database)
