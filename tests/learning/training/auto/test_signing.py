"""What a validator asks of the default model: that it is believable, and stays the same when retrained."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs

from lunecut import AsymmetricClassifier, load_model
from lunecut.learning.training.codes import special_codes


def fitted(frame, labels, sample_weight=None, **options):
    classifier = AsymmetricClassifier(**options).fit(frame, labels, sample_weight=sample_weight)
    return load_model(classifier.model_.model_dump_json().encode())


def drawn(chances, seed=7):
    return np.where(np.random.default_rng(seed).random(len(chances)) < chances, "bad", "good")


def tables(model):
    return [(rule.label, table) for rule in model.rules() for table in rule.scorecard]


def lines(model):
    return sorted((label, table.feature) for label, table in tables(model))


def turns(table):
    slopes = np.sign(np.diff([knot.points for knot in table.knots]))
    return np.count_nonzero(np.diff(slopes[slopes != 0]))


@cache
def applicants():
    """Either a high use of the credit limit on a short history, or many enquiries, is enough to go bad."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "use": rng.integers(0, 120, 6000),
            "months": rng.integers(3, 200, 6000),
            "enquiries": rng.poisson(1.2, 6000),
            **{f"idle{index}": rng.normal(size=6000).round(1) for index in range(4)},
        }
    )
    labels = drawn(expit(np.maximum(frame.use / 12 - frame.months / 25 - 3, 2.5 * frame.enquiries - 8)))
    return frame, labels, fitted(frame, labels)


def test_two_causes_get_a_step_each_and_idle_columns_get_nothing():
    model = applicants()[2]
    assert [rule.label for rule in model.rules()] == ["bad", "bad", "good"]
    assert {feature for _, feature in lines(model)} == {"enquiries", "months", "use"}
    assert all(rule.rows > 60 for rule in model.rules()) and not any(turns(table) for _, table in tables(model))


def test_a_boundary_is_a_value_that_the_column_can_take():
    row = dict.fromkeys(applicants()[0], 0) | {"use": 10, "months": 150, "enquiries": 6}
    first = applicants()[2].explain([row])[0]["features"][0]
    assert (first["feature"], first["boundary"]) == ("enquiries", 3)


@pytest.mark.parametrize("seed", range(2))
def test_a_tenth_fewer_rows_give_the_same_lines_and_nearly_the_same_chances(seed):
    frame, labels, model = applicants()
    kept = np.random.default_rng(seed).random(len(frame)) < 0.9
    other = fitted(frame[kept], labels[kept])
    assert lines(other) == lines(model)
    assert np.abs(other.predict_proba(frame) - model.predict_proba(frame)).mean() < 0.01


def test_row_order_and_the_last_bit_of_a_cell_change_nothing_that_a_reader_sees():
    frame, labels, model = applicants()
    order = np.random.default_rng(0).permutation(len(frame))
    assert fitted(frame.iloc[order], labels[order]).to_text() == model.to_text()
    nudged = frame.copy()
    nudged.loc[0, "idle0"] = np.nextafter(frame.idle0[0], np.inf)
    assert fitted(nudged, labels).to_text() == model.to_text()


@pytest.mark.parametrize(("rows", "classes"), [(60, 2), (400, 2), (400, 4), (2500, 3)])
def test_coin_flips_get_no_step(rows, classes):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=rows)
        model = fitted(rng.normal(size=(rows, 8)), labels)
        assert len(model.rules()) == 1
        assert model.predict_proba(np.zeros((1, 8)))[0] == pytest.approx(np.bincount(labels) / rows)


def test_a_curve_turns_as_often_as_the_data_clearly_show():
    hours = np.random.default_rng(0).uniform(0, 24, (5000, 3)).round(1)
    logits = 1.5 * np.cos(hours[:, 0] * np.pi / 6) + ((hours[:, 1] - 12) / 8) ** 2 + hours[:, 2] / 12 - 2
    model = fitted(pd.DataFrame(hours, columns=["waves", "bowl", "slope"]), drawn(expit(logits)))
    assert {table.feature: turns(table) for _, table in tables(model)} == {"waves": 3, "bowl": 1, "slope": 0}


@pytest.mark.parametrize(
    ("ordinary", "codes"),
    [
        (np.arange(0, 100), [-9, -8, -7]),
        (np.arange(300, 851), [-999, 9999]),
        (np.arange(1000, 90_000, 7), [99_999_998, 99_999_999]),
        (np.arange(0, 14), [96, 98]),
        (np.arange(1, 800), [-1]),
        (np.arange(18, 80), [99]),
    ],
)
def test_special_codes_are_found(ordinary, codes):
    cells = np.append(np.random.default_rng(0).choice(ordinary, 2000), np.repeat(codes, 200)).astype(float)
    assert special_codes(cells).tolist() == codes


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(-2, 3, 2000),
        lambda rng: rng.normal(10, 6, 2000).round(),
        lambda rng: rng.lognormal(3, 2, 2000).round(),
        lambda rng: rng.integers(500, 900, 2000) * rng.integers(2, size=2000),
        lambda rng: rng.integers(1, 200, 2000).clip(max=100),
        lambda rng: rng.choice([12, 24, 36, 60], 2000),
        lambda rng: rng.choice([1, 2, 3, 6, 12, 24], 2000),
        lambda rng: rng.choice([0, 1], 2000),
    ],
    ids=["a scale", "temperatures", "a long tail", "zero or much", "a cap", "terms", "doubling terms", "a flag"],
)
def test_ordinary_columns_have_no_codes(draw):
    assert not len(special_codes(draw(np.random.default_rng(0)).astype(float)))


def test_codes_have_their_own_points_outside_a_monotone_curve():
    rng = np.random.default_rng(0)
    score, kind = rng.integers(300, 850, 5000), rng.choice([0, -7, -8], 5000, p=[0.7, 0.15, 0.15])
    chances = np.select([kind == -7, kind == -8], [0.05, 0.6], expit((550 - score) / 80))
    frame = pd.DataFrame({"score": np.where(kind, kind, score)})
    model = fitted(frame, drawn(chances), monotone={"class": "bad", "falls_with": ["score"]})
    found = model.predict_proba([[-7], [-8], [350], [550], [750]])[:, 0]
    assert found == pytest.approx([0.05, 0.6, 0.92, 0.5, 0.08], abs=0.05)
    ((_, table),) = tables(model)
    assert {group.values[0] for group in table.groups} == {"-7", "-8"} and table.knots[0].value >= 300
    assert "for code -7" in model.to_text()


def test_monotone_leaves_the_column_to_the_other_classes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["load", "age"])
    wear = frame.load + frame.age / 3 + rng.normal(0, 0.3, 2000)
    labels = np.array(["fine", "worn", "broken"])[np.digitize(wear, [-0.6, 0.6])]
    free, held = fitted(frame, labels), fitted(frame, labels, monotone={"class": "broken", "rises_with": ["load"]})
    assert np.mean(held.predict(frame) == labels) > np.mean(free.predict(frame) == labels) - 0.01


def test_weights_that_are_counts_act_as_counts():
    frame = pd.DataFrame({"grade": list("abcabc")})
    model = fitted(frame, ["bad"] * 3 + ["good"] * 3, np.array([30, 300, 2100, 2970, 2700, 900]))
    assert model.predict_proba(frame[:3])[:, 0] == pytest.approx([0.01, 0.1, 0.7], abs=0.015)


def test_a_column_that_restates_another_gets_no_table():
    frame, labels, _ = applicants()
    model = fitted(frame[:2000].assign(years=frame.months // 3 / 4), labels[:2000])
    assert "years" not in {feature for _, feature in lines(model)}


def test_max_tables_is_a_budget_that_is_spent_where_it_helps():
    points = np.random.default_rng(0).normal(size=(6000, 4))
    chances = expit(points.sum(axis=1) + 0.7 * points[:, 0] * points[:, 1] - 0.7 * points[:, 2] * points[:, 3])
    brief, long = (fitted(points[:3000], drawn(chances)[:3000], max_tables=most) for most in (None, 40))
    misses = [np.abs(model.predict_proba(points[3000:])[:, 0] - chances[3000:]).mean() for model in (brief, long)]
    assert len(tables(brief)) < len(tables(long)) <= 40 and misses[1] < misses[0]


def test_many_classes_go_through_their_scorecards_in_passes():
    points, codes = make_blobs(3000, 6, centers=20, cluster_std=3, random_state=0)
    model = fitted(points[:1500], codes[:1500])
    *rules, _ = model.rules()
    cards = [rule for rule in rules if rule.scorecard_of is None]
    assert len(cards) < 25 and len(rules) >= 2 * len(cards)
    assert all(rule.cut_off < rules[rule.step - len(cards)].cut_off for rule in rules[len(cards) :])
    right = model.predict(points[1500:]) == codes[1500:].astype(str)
    assert right.mean() > 0.87
    assert model.predict_proba(points[1500:]).max(axis=1).mean() == pytest.approx(right.mean(), abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_that_parts_the_classes_cleanly_is_kept(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=900)
    frame = pd.DataFrame({"far": 100 * codes + rng.normal(size=900), "idle": rng.normal(size=900)})
    assert (fitted(frame, codes).predict(frame) == codes.astype(str)).all()
