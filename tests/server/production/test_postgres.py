"""Postgres as companies run it: shared, pooled, with few privileges, and now and then read-only or locked."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
from sqlalchemy import make_url

from lunecut.app.host import TURN_SECONDS
from lunecut.errors import Conflict, Forbidden, Unavailable
from lunecut.store import postgres
from lunecut.store.migrate import migrate
from lunecut.store.revision import begin_change
from tests.postgres import PASSWORD, free_port
from tests.proxies import pgbouncer
from tests.server.production.processes import job_processes, suspended
from tests.service import PATIENCE, TINY, Process, Server, eventually, new_name, open_database


def connect(url, **options):
    return psycopg.connect(url.replace("+psycopg", ""), **options)


def new_role(admin, places):
    """Its name and its URL. It may connect, and no more."""
    role = new_name()
    admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    return role, f"postgresql://{role}:{PASSWORD}@{places}/{admin.info.dbname}"


@pytest.fixture(scope="module")
def admin(cluster):
    with connect(cluster.new_database(), autocommit=True) as connection:
        connection.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        yield connection


@pytest.fixture(scope="module")
def pooled(cluster, admin):
    """A service behind PgBouncer, in a schema that another Alembic application uses too."""
    role, url = new_role(admin, "PLACE")
    admin.execute(f"""
        GRANT CREATE ON SCHEMA public TO {role};
        ALTER ROLE {role} SET default_transaction_isolation = serializable;
        CREATE TABLE alembic_version AS SELECT 'a1b2c3' AS version_num
    """)
    with pgbouncer(cluster, role) as port, Server(url.replace("PLACE", f"127.0.0.1:{port}")) as running:
        yield running


def end_sessions(admin):
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    admin.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")


def test_jobs_run_behind_pgbouncer_beside_another_application(pooled, admin):
    name, dataset_id = new_name(), pooled.upload(TINY)["id"]
    assert [pooled.train(name, dataset_id) for _ in range(7)] == list(range(1, 8))  # psycopg would prepare the sixth
    assert pooled.send("GET", f"/datasets/{dataset_id}/rows", headers={"Accept": "text/csv"}).content == TINY
    assert admin.execute("SELECT * FROM alembic_version").fetchall() == [("a1b2c3",)]
    assert '"ERROR"' not in pooled.log and '"WARNING"' not in pooled.log


def test_an_install_in_another_schema_and_on_several_hosts_keeps_to_itself(pooled, admin, cluster):
    role, url = new_role(admin, f"127.0.0.1:{free_port()},127.0.0.1:{cluster.port}")
    admin.execute(f"CREATE SCHEMA AUTHORIZATION {role}")  # `public` follows it on the search path
    with Server(url, "--no-jobs") as other:
        assert other.items("/datasets") == []
        job = other.call("POST", f"/datasets/{other.upload(TINY)['id']}/edits")
        pooled.edit(pooled.upload(TINY)["id"])
        assert other.items("/jobs") == [job] and job["status"] == "queued"
        assert PASSWORD not in other.log


def test_a_role_or_a_schema_that_will_not_do_is_named(postgres_url, cluster):
    with connect(postgres_url, autocommit=True) as admin:
        admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE SCHEMA taken CREATE TABLE jobs ()")
        role, url = new_role(admin, f"127.0.0.1:{cluster.port}")
        with Process(url, "migrate") as command:
            assert command.exit_code() == 1
            assert "may not create tables in the schema 'public'" in command.log and "Traceback" not in command.log
        for schema, error, cause in (("absent", Forbidden, "search_path"), ("taken", Conflict, "table 'jobs'")):
            searching = f"{postgres_url}?options=-csearch_path%3D{schema}"
            with open_database(searching) as database, pytest.raises(error, match=cause):
                migrate(database)

        with open_database(postgres_url) as owned, open_database(url) as granted:
            migrate(owned)
            with pytest.raises(Unavailable, match="lacks a privilege"):
                migrate(granted)
            admin.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
            migrate(granted)
            assert granted.write(begin_change) == 1


def test_a_read_only_spell_delays_a_job_and_refuses_uploads_plainly(pooled, admin, cluster):
    def tries_to_put_it_back():
        return (cluster.folder / "log").read_text().count("attempts=(jobs.attempts - ")  # Postgres logs what it refuses

    name, dataset_id = new_name(), pooled.upload(TINY)["id"]
    pooled.train(name, dataset_id)
    before = tries_to_put_it_back()
    with suspended(*job_processes(pooled)):
        path = f"/jobs/{pooled.call('POST', f'/models/{name}/versions', {'dataset_id': dataset_id})['id']}"
        eventually(lambda: pooled.call("GET", path)["status"] == "running")
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        end_sessions(admin)
    try:
        eventually(lambda: "read-only" in pooled.refusal(503, "POST", "/datasets", TINY))
        eventually(lambda: tries_to_put_it_back() > before)
        eventually(lambda: pooled.send("GET", path).json().get("status") == "running")
        assert pooled.predict(name, [[1]])["labels"] == ["a"]
        with open_database(pooled.database_url) as database:
            migrate(database)  # a replica can start
    finally:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
        end_sessions(admin)  # PgBouncer would keep them
    job = eventually(
        lambda: (
            (
                job := pooled.send(
                    "GET",
                    path,
                ).json()
            ).get("result")
            and job
        )
    )
    assert (job["result"]["version"], job["attempts"]) == (2, 1)
    pooled.upload(TINY)


def test_a_connection_that_was_made_read_only_is_replaced(postgres_url):
    with open_database(postgres_url) as database, connect(postgres_url, autocommit=True) as admin:
        migrate(database)
        database.close()
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
        with pytest.raises(Unavailable, match="read-only"):
            database.write(begin_change)
        admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
        assert database.write(begin_change) == 1


def test_a_replica_frozen_in_a_promotion_holds_others_up_only_briefly(pooled, admin, example_export):
    name = new_name()
    alias = f"/models/{name}/aliases/production"
    for _ in range(3):
        pooled.call("POST", f"/models/{name}/import", example_export)

    def sessions(condition, what="pid"):
        query = f"SELECT {what} FROM pg_stat_activity WHERE query LIKE 'UPDATE registry%' AND {condition}"
        return admin.execute(query).fetchall()

    with Server(pooled.database_url, "--no-jobs") as replica, ThreadPoolExecutor(60) as pool:
        with connect(pooled.database_url) as holder:
            holder.execute("SELECT * FROM registry FOR UPDATE")
            frozen = pool.submit(replica.send, "PUT", alias, {"version": 2})
            eventually(lambda: sessions("wait_event_type = 'Lock'"))
            with suspended(psutil.Process(replica.process.pid)):
                holder.rollback()
                eventually(lambda: sessions("state = 'idle in transaction'"))
                promotions = [pool.submit(pooled.send, "PUT", alias, {"version": 3}) for _ in range(50)]
                eventually(lambda: len(sessions("wait_event_type = 'Lock'")) > 1)
                assert pooled.call("GET", alias)["version"] == 1  # reading goes on meanwhile
                sessions("state = 'idle in transaction'", "pg_terminate_backend(pid)")  # as in the next test
                assert {promotion.result().status_code for promotion in promotions} == {200}
        assert frozen.result().status_code == 503
        assert [event["version"] for event in replica.items(f"{alias}/history")] == [3, 1]


def test_postgres_undoes_a_writer_that_stands_still_before_others_give_up(postgres_url, monkeypatch):
    assert postgres.IDLE_WRITER_SECONDS < postgres.LOCK_SECONDS < TURN_SECONDS
    monkeypatch.setattr(postgres, "LOCK_SECONDS", PATIENCE)
    with open_database(postgres_url) as other:
        migrate(other)
        monkeypatch.setattr(postgres, "IDLE_WRITER_SECONDS", 0.1)
        with open_database(postgres_url) as frozen, pytest.raises(Unavailable), frozen.writing() as session:
            try:
                begin_change(session)
            finally:
                revision = other.write(begin_change)
        assert revision == 1


def test_a_lock_that_is_never_released_is_given_up_on(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.1)
    with open_database(postgres_url) as database, connect(postgres_url) as holder:
        migrate(database)
        holder.execute("LOCK TABLE registry")
        with pytest.raises(Unavailable, match="holds a lock"):
            database.write(begin_change)


@pytest.mark.parametrize(
    ("places", "hosts", "ports"),
    [("a:1,b:2", "a,b", "1,2"), ("a,b", "a,b", ","), ("[::1]:5,[fe80::2],c:7", "::1,fe80::2,c", "5,,7")],
)
def test_several_hosts_are_read_as_libpq_reads_them(places, hosts, ports):
    with open_database(f"postgresql://me:a,b%40/c@{places}/db?sslmode=require") as database:
        assert dict(database.url.query) == {"host": hosts, "port": ports, "sslmode": "require"}
        assert (database.url.password, database.url.database) == ("a,b@/c", "db")
    with open_database("postgresql://me:a,b@one/db") as database:
        assert database.url == make_url("postgresql+psycopg://me:a,b@one/db")
