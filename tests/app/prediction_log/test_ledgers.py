"""Figures from ledgers are those of the rows, and outcomes reach the ledgers whatever else happens to the log."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from lunecut.app.prediction_log import ledgers, performance, status
from lunecut.app.prediction_log.erasure import erase_id
from lunecut.app.prediction_log.parts import merge_past_hours, parts_of, read_runs
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.prediction_log.runs import (
    Run,
    VersionAnswers,
    keys_of,
    new_ledger,
    outcome_run,
    table_of,
    with_columns,
)
from lunecut.app.prediction_log.tallies import Tally
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.description import Roles, TableDescription
from lunecut.model.metrics.scores import ScoredRows, Scores
from lunecut.store import log
from lunecut.wire.log import PerformanceQuery, Period
from tests.service import open_database

BY_SHOP = TableDescription(rows=0, label="label", classes={}, columns=[], roles=Roles(id="id", group="shop"))


def predictions(at, ids, chances, cells, truth=None):
    """Of version 1, which version 2 shadows with the same answers."""
    classes, count = list("abc"[: chances.shape[1]]), len(ids)
    given = VersionAnswers(classes, chances.argmax(axis=1), chances)
    columns = {"time": np.full(count, at), "row": np.arange(count, dtype=np.int32), "id": arrays.from_texts(ids)}
    columns |= {"request_id": arrays.from_texts(["r"] * count)} | given.columns("") | given.columns("shadow_")
    answers = table_of(columns, dict.fromkeys(["classes", "shadow_classes"], json.dumps(classes)))
    run = Run(1, 2, keys_of(ids), answers, table_of({"shop": np.asarray(cells, float)}))
    if truth is None:
        return run
    return replace(run, ledger=with_columns(new_ledger(run, [BY_SHOP]), outcome=arrays.from_categories(truth)))


def drawn(count, classes, shops):
    """Rows whose errors go together within a shop. A tenth have no outcome, and a few one that is no class."""
    random = np.random.default_rng(0)
    chances, shop = random.dirichlet([0.3, 1, 1][:classes], count), random.integers(shops, size=count)
    luck = np.where(random.random(count) < 0.5, random.random(shops)[shop], random.random(count))
    truth = (luck[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    truth[::10], truth[1::1000] = -1, classes
    return chances, shop, Categories(truth, [*"abc"[:classes], "other"])


@pytest.fixture
def stored(server, logged):
    """Stores runs in a model's log, and gives the database and the model."""
    with open_database(server.database_url) as database:
        model = logged.split("/")[-1]

        def store(*runs):
            with database.writing() as session:
                for kind, run in runs:
                    for part in parts_of(run, model, kind):
                        log.add_part(session, part)
            return database, model

        yield store


@pytest.mark.one_database
@pytest.mark.parametrize(("classes", "shops"), [(2, 50), (2, 10_000), (3, 10**7)])
def test_a_long_logs_figures_and_intervals_are_those_of_all_its_rows(stored, monkeypatch, classes, shops):
    chances, shop, truth = drawn(60_000, classes, shops)
    ids, at = [f"I{row}" for row in range(len(shop))], 7 * 10**18  # which seeds the sample, and does not expire
    database, model = stored(("predictions", predictions(at, ids, chances, shop, truth)))
    known = np.flatnonzero(truth.codes >= 0)
    rows = ScoredRows("abc"[:classes], truth[known], [Scores(chances.argmax(axis=1)[known], chances[known])].copy)
    exact = rows.metrics(shop[known], is_live=True)
    for sampled in (3000, 20_000):  # from the stored samples, and from the parts
        monkeypatch.setattr(performance, "SAMPLED_ROWS", sampled)
        monkeypatch.setattr(performance, "COMPARED_ROWS", sampled)
        with database.reading() as session:
            own, shadows = performance.measure_performance(LogReader(session, model), PerformanceQuery())
            paired = performance.paired_rows(LogReader(session, model), (1, 2), Period())
        found = own.metrics
        assert found == shadows.metrics and own.coverage == paired.coverage and not own.coverage.is_lopsided
        assert len(paired.units) == pytest.approx(sampled, rel=0.1)
        assert (found.rows, found.confusion, found.by_threshold) == (exact.rows, exact.confusion, exact.by_threshold)
        for name in ("accuracy", "balanced_accuracy", "log_loss", "calibration_error"):
            assert getattr(found, name) == pytest.approx(getattr(exact, name))
        assert [found.roc_auc, found.average_precision] == pytest.approx(
            [exact.roc_auc, exact.average_precision], abs=0.002
        )
        for name in ("accuracy", "roc_auc"):
            widths = [each.intervals[name].high - each.intervals[name].low for each in (found, exact)]
            assert 0.75 < widths[0] / widths[1] < 1.35


@pytest.mark.parametrize("classes", [2, 3])
def test_the_estimate_is_what_labels_drawn_from_the_probabilities_give(classes):
    chances, shop, truth = drawn(60_000, classes, 10**7)
    tally, known = Tally(list("abc"[:classes])), (truth.codes >= 0) & (truth.codes < classes)
    tally.add_run(predictions(1, ["x"] * len(shop), chances, shop, truth), 1)
    estimate, ranked = tally.estimate(), range(classes if classes > 2 else 1)
    truth, chances = truth.codes[known], chances[known]
    assert estimate.accuracy == pytest.approx(np.mean(truth == chances.argmax(axis=1)), abs=0.01)
    for found, score in ((estimate.roc_auc, roc_auc_score), (estimate.average_precision, average_precision_score)):
        assert found == pytest.approx(np.mean([score(truth == code, chances[:, code]) for code in ranked]), abs=0.01)


def outcomes_in(database, model):
    with database.reading() as session:
        assert status.is_settled(session, model)
        runs = read_runs(session, log.find_parts(session, model, "predictions", log.Span()))
        return [label for run in runs for label in run.texts("outcome").to_pylist()]


def as_the_second_release_stored(at, ids, labels):
    run = outcome_run(ids, arrays.from_texts(labels), np.zeros(len(ids)), at, log.Span())
    return "outcomes", replace(run, answers=run.answers.select(["time", "since", "until", "row", "id", "outcome"]))


def random_events(seed):
    """A log as 0.2.0 stored it, and what each prediction's outcome is when the events are gone through one by one."""
    random, start = np.random.default_rng(seed), time.time_ns() - 10**9
    # The first two share their key.
    runs, expected, waiting, looks = [], [], {}, {name: [] for name in ("plumless", "buckeroo", "c", "d", "e")}
    for at in range(start, start + 40):
        ids = random.choice(list(looks), 2, replace=False).tolist()
        if random.random() < 0.5:
            runs.append(("predictions", predictions(at, ids, np.full((2, 2), 0.5), random.random(2))))
            for name in ids:
                looks[name].append({"outcome": waiting.pop(name, None), "closed_at": None})
                expected.append(looks[name][-1])
            continue
        labels = random.choice(["a", "b"], 2).tolist()
        runs.append(as_the_second_release_stored(at, ids, labels))
        for name, label in zip(ids, labels, strict=True):
            if not looks[name]:
                waiting[name] = label
            for look in [look for look in looks[name] if look["closed_at"] == looks[name][-1]["closed_at"]]:
                look.update(outcome=label, closed_at=look["closed_at"] or at)
    return runs, [look["outcome"] for look in expected]


@pytest.mark.parametrize("seed", range(3))
def test_a_log_of_the_second_release_gets_each_outcome_by_the_order_of_events(stored, monkeypatch, seed):
    runs, expected = random_events(seed)
    database, model = stored(*runs)
    calls, replace_ledgers = iter(range(1000)), log.replace_ledgers

    def cut_short_once(*arguments):
        if next(calls) == 3 + seed:
            raise ConnectionError
        return replace_ledgers(*arguments)

    monkeypatch.setattr(log, "replace_ledgers", cut_short_once)
    monkeypatch.setattr(ledgers, "OUTCOMES_AT_ONCE", 16)
    with pytest.raises(ConnectionError):
        ledgers.settle(database, model)
    ledgers.settle(database, model)
    assert outcomes_in(database, model) == expected
    assert database.read(log.get_log, model).outcomes == 80 - len(expected)


def test_the_parts_of_a_past_hour_become_one_with_all_their_outcomes(stored):
    chances, shop, truth = drawn(60, 2, 5)
    start, ids = (time.time_ns() // log.HOUR - 3) * log.HOUR, [f"I{row}" for row in range(10)]
    pieces = enumerate(np.split(np.arange(60), 6))
    runs = [
        predictions(start + at * log.HOUR // 3 + 1, ids, chances[rows], shop[rows], truth[rows]) for at, rows in pieces
    ]
    database, model = stored(*(("predictions", run) for run in runs))
    merge_past_hours(database, model)
    assert [head.rows for head in database.read(log.find_parts, model, "predictions", log.Span())] == [30, 30]
    assert outcomes_in(database, model) == truth.texts()


def test_an_outcome_reaches_a_part_that_is_rewritten_meanwhile(stored, monkeypatch):
    now, ids = time.time_ns(), ["x", "y"]
    database, model = stored(("predictions", predictions(now - 2, ids, np.full((2, 2), 0.5), [1, 2])))
    ledgers.settle(database, model)
    stored(as_the_second_release_stored(now - 1, ids, ["a", "b"]))
    ledger_of = ledgers.ledger_of

    def erase_first(run):
        monkeypatch.setattr(ledgers, "ledger_of", ledger_of)
        erase_id(database, model, "x")
        return ledger_of(run)

    monkeypatch.setattr(ledgers, "ledger_of", erase_first)
    ledgers.settle(database, model)
    assert outcomes_in(database, model) == ["b"] and database.read(log.get_log, model).outcomes == 1
