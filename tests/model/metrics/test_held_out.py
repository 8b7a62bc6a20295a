from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from lunecut.core.options.training import Decision, TrainOptions
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.frames import as_columns
from lunecut.data.rows.splits import stratified
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import OperatingPoint
from lunecut.model.doubt import Doubt
from lunecut.model.loading import Model
from lunecut.model.metrics import held_out, measure
from lunecut.model.metrics.deciding import measure_decided, with_decision
from lunecut.model.metrics.held_out import HeldOut, recounted
from lunecut.model.metrics.measure import sample_learned, trial_on
from lunecut.model.metrics.metrics import Scoring
from lunecut.model.metrics.scoring import HeldRows, score_by_refits
from tests.model.lists import trained


@pytest.mark.parametrize("count", [3, 100, 5000])
def test_a_sample_keeps_rare_strata_whole_and_stands_for_every_row(count):
    strata = np.random.default_rng(0).permutation(np.repeat([0, 2, 5, 7, 9], [3000, 500, 20, 4, 1]))
    rows, sizes = stratified(strata, count, np.cos(np.arange(len(strata))))
    assert len(rows) == min(count, len(strata)) and sizes.sum() == pytest.approx(len(strata))
    if count >= 100:
        assert np.bincount(strata[rows], sizes) == pytest.approx(np.bincount(strata))
        assert sizes[strata[rows] >= 5] == pytest.approx([1] * 25)


def test_past_its_bounds_the_record_is_a_fair_sample(monkeypatch):
    monkeypatch.setattr(measure, "LEARNED_ROWS", 400)
    monkeypatch.setattr(held_out, "HELD_ROWS", 1000)
    frame, labels, model = trained(3)
    rows = np.random.default_rng(0).integers(0, len(frame), 20_000)
    columns, codes = as_columns(frame), np.searchsorted(model.classes, labels.to_numpy())[rows]
    learned = sample_learned(model, columns, rows, codes)
    record = HeldOut.of(learned, [trial_on(model, columns, rows)], [None], Categories(codes, model.classes), rows)
    record = HeldOut.from_bytes(record.to_bytes())
    assert (len(record.learned.codes), measure_decided(model, None, record).rows) == (400, 1000)
    for decision, slack in (None, 0), (OperatingPoint(label=1, threshold=0.1), 200):
        decided = recounted(model.decided(decision), record.learned)
        given = Model(decided).predict(frame.iloc[rows])
        assert sum(ending.rows for ending in decided.endings) == len(rows)
        counted = sum(ending.rows for ending in decided.endings if ending.label == 1)
        assert abs(counted - np.sum(given == model.classes[1])) <= slack
        accuracy = measure_decided(decided, None, record).accuracy
        assert accuracy == pytest.approx(np.mean(given == labels.to_numpy()[rows]), abs=0.04)


def test_the_answered_rows_are_scored_past_those_bounds_too(monkeypatch):
    frame, labels, model = trained(3)
    columns, codes = as_columns(frame), np.searchsorted(model.classes, labels.to_numpy())
    rows, served = np.arange(len(frame)), model.decided(Doubt(threshold=0.8, otherwise="a person"))
    learned = sample_learned(model, columns, rows, codes)
    held = HeldRows(
        [trial_on(model, columns)], [learned], Categories(codes, model.classes), rows, Scoring(method="random_rows")
    )
    whole = score_by_refits(served, learned, held, TrainOptions()).metrics
    monkeypatch.setattr(held_out, "HELD_ROWS", len(frame) // 2)
    assert whole.answered_share and score_by_refits(served, learned, held, TrainOptions()).metrics == whole


def test_a_decision_is_not_scored_on_the_rows_that_chose_it():
    """The labels are coin flips, so whatever is flagged is right half the time."""
    frame, _, model = trained(2)
    columns, rows, precisions = as_columns(frame), np.arange(200), []
    asked = Decision.checked({"class": model.classes[0], "min_precision": 0.56})
    learned = sample_learned(model, columns, rows, np.zeros_like(rows))
    for codes in np.random.default_rng(0).integers(2, size=(40, len(rows))):
        record = HeldOut.of(learned, [trial_on(model, columns, rows)], [None], Categories(codes, model.classes), rows)
        with suppress(InvalidInput):
            decided, (note,) = with_decision(model, asked, partial(replace, record))
            precisions.append(measure_decided(decided, asked, record).classes[0].precision)
            assert f"precision {precisions[-1]:.2f}" in note
    assert len(precisions) > 15 and np.mean(precisions) == pytest.approx(0.5, abs=0.04)
