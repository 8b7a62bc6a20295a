"""The log through an outage, a shutdown and a retry."""

import asyncio
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest

from lunecut.app.prediction_log import keeper as keeper_module
from lunecut.app.prediction_log import parts, writing
from lunecut.app.prediction_log.erasure import erase_id
from lunecut.app.prediction_log.keeper import PredictionLog
from lunecut.app.prediction_log.parts import read_runs
from lunecut.app.prediction_log.spool import Recorder, Source, Spool, Spooled, Stream, other_columns
from lunecut.core.processes import ChildDied
from lunecut.core.settings import Settings
from lunecut.errors import Unavailable
from lunecut.serving.answers import Answerer, Extras
from lunecut.serving.formats.rows import answer_rows
from lunecut.serving.loaded import LoadedVersion, load_stored
from lunecut.serving.monitoring.meter import Meter
from lunecut.store import log
from tests.app.prediction_log.accounts import accounts, as_rows
from tests.postgres import Cluster
from tests.service import Server, as_csv, eventually, new_name, open_database
from tests.serving.ways import LIMITS

TABLE = accounts(100, seed=8)


def counted(server, family):
    lines = server.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"lunecut_{family}_total"))


def stored(database, model, column):
    with database.reading() as session:
        runs = read_runs(session, log.find_parts(session, model, "predictions", log.Span()))
        return [cell for run in runs for cell in run.answers[column].to_pylist()]


@pytest.mark.usefixtures("cluster")
def test_an_outage_fails_no_prediction_and_sigterm_loses_none(account_exports):
    with Cluster() as cluster, Server(cluster.new_database(), "--no-jobs", log_buffer_bytes=300_000) as server:
        server.call("POST", "/models/m/import", account_exports[0])
        server.call("PUT", "/models/m/log", {})
        cluster.stop()
        for body in [as_csv(TABLE), *[as_rows(TABLE)] * 100, as_csv(TABLE)]:
            server.call("POST", "/models/m/predict", body)
        eventually(lambda: counted(server, "log_dropped_rows"))
        cluster.start()
        eventually(lambda: counted(server, "logged_rows") + counted(server, "log_dropped_rows") == 102 * len(TABLE))
        kept = counted(server, "logged_rows")
        assert 300_000 / 100 < kept < 300_000 / 40 and server.call("GET", "/models/m/log")["predictions"] == kept

        def ask(number):
            if number == 60:
                server.process.terminate()
            try:
                headers = {"X-Request-ID": f"last-{number}"}
                return server.send("POST", "/models/m/predict", as_rows(TABLE[:1]), headers).headers["x-request-id"]
            except httpx2.TransportError:
                return None

        with ThreadPoolExecutor(3) as callers:
            answered = Counter(filter(None, callers.map(ask, range(100))))
        assert server.exit_code() == 0 and len(answered) > 50
        with open_database(server.database_url) as database:
            assert Counter(each for each in stored(database, "m", "request_id") if "last" in each) == answered


@pytest.fixture
def unwritten(server, logged):
    """Another replica's spool, with four requests of 25 rows."""
    model, recorder = logged.split("/")[-1], Recorder(2**20, Spool())
    with open_database(server.database_url) as database:
        version = LoadedVersion(database.read(load_stored, model, 1), shares_a_loop=False)
        streams = {1: Stream(version, Source(model, 1, None, True), other_columns(version.stored, None))}
        for start in range(0, len(TABLE), 25):
            answerer = Answerer(version, Extras(), partial(recorder.record, streams, time.time_ns(), b"request"))
            answer_rows(answerer, json.dumps(as_rows(TABLE[start : start + 25])).encode(), LIMITS)
        spool = recorder.spool
        yield (
            database,
            model,
            partial(writing.write_spool, database, Spooled(model, 5000, spool.size, [*spool.rows]), spool.file),
        )
        spool.close()


def test_a_spool_that_is_cut_short_and_tried_again_is_stored_once(unwritten, monkeypatch):
    database, model, write = unwritten
    merges = iter([True, True, False] + [True] * 9)

    def fail_once(*_):
        if not next(merges):
            raise ConnectionError

    monkeypatch.setattr(writing, "STRETCH_BYTES", 1)
    monkeypatch.setattr(parts, "_merge", fail_once)
    with pytest.raises(ConnectionError):
        write()
    assert len(stored(database, model, "id")) == 50
    write()
    write()
    assert stored(database, model, "id") == TABLE["account"].tolist()


class Host:
    """Runs the log's work in this process, and fails as a writer would on the rows of a `broken` model."""

    def __init__(self, database_url, database, broken=None):
        self.settings, self.database, self.broken = Settings(database_url=database_url), database, broken
        self.catalog = SimpleNamespace(logs={"some": True})
        self.meter = Meter(self.catalog)

    async def read(self, work, *arguments):
        return self.database.read(work, *arguments)

    async def write(self, work, *arguments):
        return self.database.write(work, *arguments)

    async def delegate(self, _, spooled, file, **__):
        if any(source.model == self.broken for source in spooled.sources):
            raise ChildDied("The process doing the work crashed.")
        return writing.write_spool(self.database, spooled, file)


def answered(keeper, database, model, number, shadow=None):
    version, shadow = (
        each and LoadedVersion(database.read(load_stored, model, each), False) for each in (number, shadow)
    )
    answerer = Answerer(version, Extras(), keeper.listener(keeper.streams([version], shadow, True), b"request"))
    answer_rows(answerer, json.dumps(as_rows(TABLE)).encode(), LIMITS)


def test_rows_outlive_their_version_and_another_models_fault(server, logged, account_exports):
    model, broken = logged.split("/")[-1], new_name()
    server.call("POST", f"/models/{broken}/import", account_exports[0])
    server.call("PUT", f"/models/{broken}/log", {})
    with open_database(server.database_url) as database:
        for host in (Host(server.database_url, database), Host(server.database_url, database, broken)):
            number, keeper = server.call("POST", f"{logged}/import", account_exports[1])["version"], PredictionLog(host)
            for name, version, shadow in ((broken, 1, None), (model, number, None), (model, 1, number)):
                answered(keeper, database, name, version, shadow)
            server.call("DELETE", f"{logged}/versions/{number}")
            asyncio.run(keeper.close())
    found = {item["version"]: (item["answered"], item["shadowed"]) for item in server.items(f"{logged}/performance")}
    assert found == {1: (200, 0), 3: (100, 100), 4: (100, 100)}
    assert host.meter.log["log_dropped_rows_total", (broken,)] == 100
    assert server.call("GET", f"/models/{broken}/log")["predictions"] == 100


def test_a_reader_gets_no_answer_without_the_rows_that_another_process_holds(server, logged, monkeypatch):
    model = logged.split("/")[-1]
    monkeypatch.setattr(keeper_module, "SILENCE", timedelta(hours=1))

    async def read_beside(database):
        holder, reader = (PredictionLog(Host(server.database_url, database)) for _ in range(2))
        answered(holder, database, model, 1)
        await holder._announce()
        with monkeypatch.context() as impatient, pytest.raises(Unavailable, match="waiting"):
            impatient.setattr(keeper_module, "PATIENCE_SECONDS", 0.2)
            await reader.ready(model)
        await holder.close()
        await reader.ready(model)

    with open_database(server.database_url) as database:
        asyncio.run(read_beside(database))
        assert len(stored(database, model, "id")) == len(TABLE)


def test_an_erasure_covers_rows_that_are_not_written_yet(unwritten):
    database, model, write = unwritten
    assert erase_id(database, model, "a00030").predictions == 0
    write()
    assert stored(database, model, "id") == TABLE["account"].drop(30).tolist()
