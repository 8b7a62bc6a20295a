"""Drift on a model of fraud, whose default step holds nearly every row."""

import numpy as np
import pandas as pd
import pytest

from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.errors import InvalidInput
from lunecut.learning.training.classifier import AsymmetricClassifier
from lunecut.model.drift import ALARMING, Binner, learn_reference, reference_of_labels
from lunecut.model.walk import Walker
from lunecut.serving import traffic
from lunecut.serving.drift import Stretch, drift_of


def claims(rows, seed):
    """`flagged` is set in one row in fifty, and in about half of the frauds."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"amount": rng.gamma(2, 500, rows), "age": rng.normal(40, 10, rows)})
    frame["flagged"] = (rng.random(rows) < 0.02).astype(float)
    risk = frame.amount / 700 - frame.age / 10 + 5.5 * frame.flagged + rng.logistic(size=rows)
    return frame, (risk > 3).to_numpy().astype(int)


FRESH, _ = claims(5000, 1)


@pytest.fixture(scope="module")
def fitted():
    frame, codes = claims(8000, 0)
    model = AsymmetricClassifier().fit(frame, codes).model_
    assert model.default.rows > 0.97 * len(frame)
    return model, learn_reference(model, as_columns(frame), codes)


def drift(model, reference, *frames):
    """The latest frame comes first."""
    binner = Binner(Walker(model), reference)
    stretches = [Stretch(binner.counts(raw_matrix(model.features, as_columns(frame)))) for frame in frames]
    return drift_of(1, "dataset", model.features, reference, stretches)


def alarms(found):
    return [signal.name for signal in (*found.scores, *found.features) if signal.is_alarming]


@pytest.mark.parametrize("rows", [20, 500, 5000])
def test_fresh_rows_raise_nothing(fitted, rows):
    for seed in range(2, 22):
        found = drift(*fitted, claims(rows, seed)[0])
        assert max(signal.drift for signal in (*found.scores, *found.features)) < ALARMING / 2


def test_identical_rows_raise_the_score(fitted):
    for row in range(10):
        assert drift(*fitted, FRESH.iloc[[row] * 500]).scores[0].is_alarming


@pytest.mark.parametrize(("column", "way"), [("amount", -1), ("age", 1), ("flagged", -1)])
def test_a_zeroed_column_is_named_with_the_way_that_it_pulls(fitted, column, way):
    found = drift(*fitted, FRESH.assign(**{column: 0.0}))
    assert [name for name in alarms(found) if name in FRESH] == [column] == [found.features[0].name]
    assert (found.favoured, np.sign(found.features[0].shift)) == ("1", way)


def test_a_model_without_a_reference_is_watched_by_its_labels(fitted):
    model, reference = fitted[0], reference_of_labels(fitted[0])
    assert not alarms(drift(model, reference, FRESH))
    assert alarms(drift(model, reference, FRESH.iloc[[0] * 5000]))


def test_a_reference_must_fit_its_model(fitted):
    model, reference = fitted
    reference.check(model)
    with pytest.raises(InvalidInput, match="does not fit"):
        reference.model_copy(update={"pulls": [*reference.pulls, 1.0]}).check(model)


def test_traffic_is_sampled_by_the_clock_and_earlier_rows_fade(fitted, monkeypatch):
    (model, reference), clock = fitted, [0.0]
    monkeypatch.setattr(traffic, "monotonic", lambda: clock[0])
    counted = traffic.Traffic(Walker(model), reference, len(model.endings))
    for now, frame, sampled in (
        (0, FRESH, 5000),
        (0.1, FRESH, 5000),
        (2, FRESH, 5400),
        (60, FRESH.assign(age=0.0), 10_400),
    ):
        clock[0] = now
        counted.add(raw_matrix(model.features, as_columns(frame)), np.zeros(len(frame), int))
        assert counted.binned[reference.places()[0]].sum() == sampled
    recent = drift_of(1, "process", model.features, reference, list(map(Stretch, counted.recent)))
    assert recent == drift(model, reference, FRESH.assign(age=0.0)).model_copy(update={"source": "process"})


def test_a_sorted_file_is_sampled_evenly_across_its_blocks(fitted):
    model, reference = fitted
    counted = traffic.Traffic(Walker(model), reference, len(model.endings), is_of_one_body=True)
    raw = raw_matrix(model.features, as_columns(claims(40_000, 2)[0].sort_values("amount")))
    for block in np.split(raw, 8):
        counted.add(block, np.zeros(len(block), int))
    found = drift_of(1, "process", model.features, reference, [Stretch(counted.binned)])
    assert found.rows == pytest.approx(2500, abs=20) and not alarms(found)


def test_a_date_is_weighed_but_not_watched():
    frame, codes = claims(2000, 0)
    frame["filed"] = np.datetime64("2024-01-01") + np.arange(2000) % 300
    codes |= frame.filed.dt.weekday.to_numpy() == 6
    model = AsymmetricClassifier().fit(frame, codes).model_
    assert any(term.cycle for term in model.terms)
    assert "filed" not in [histogram.name for histogram in learn_reference(model, as_columns(frame), codes).histograms]
    reference = learn_reference(model, as_columns(frame), codes)
    assert "filed" not in alarms(drift(model, reference, frame.assign(filed=frame.filed + pd.Timedelta(days=700))))
    emptied = drift(model, reference, frame.assign(filed=frame.filed.where(frame.index % 2 == 0)))
    assert {one.name: one.cause for one in emptied.features}["filed"] == "empty"


@pytest.mark.parametrize(
    ("broken", "cause"), [(np.nan, "empty"), (FRESH.age * 12, "out_of_range"), (FRESH.age.clip(upper=30), "shifted")]
)
def test_a_column_that_broke_lately_is_named_with_its_cause(fitted, broken, cause):
    earlier = [claims(4000, seed)[0] for seed in range(2, 6)]
    found = drift(*fitted, FRESH.assign(age=broken)[:300], *earlier)
    assert [(one.name, one.cause, one.rows) for one in found.features if one.cause] == [("age", cause, 300)]
    assert found.rows == 16_300 and "the latest 300 rows" in found.features[0].finding


def test_many_small_healthy_requests_raise_nothing(fitted):
    for seed in range(2, 12):
        frame = claims(3000, seed)[0]
        assert not alarms(drift(*fitted, *(frame[start : start + 100] for start in range(0, 3000, 100))))


def test_a_long_tail_of_categories_raises_nothing_until_it_is_respelt():
    rng = np.random.default_rng(0)
    shops, risks = rng.zipf(1.2, 6000) % 5000, rng.normal(size=5000)
    frame, codes = pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}), (risks[shops] > rng.normal(1, 1, 6000)) * 1
    model = AsymmetricClassifier().fit(frame[:2000], codes[:2000]).model_
    reference = learn_reference(model, as_columns(frame[:2000]), codes[:2000])
    unseen = 1 - frame.shop[2000:].isin(frame.shop[:2000]).mean()
    assert reference.usual["shop"][1] == pytest.approx(unseen, abs=0.03) and unseen > 0.2
    assert not alarms(drift(model, reference, frame[2000:]))
    assert drift(model, reference, "shop " + frame[2000:]).features[0].cause == "unseen"
