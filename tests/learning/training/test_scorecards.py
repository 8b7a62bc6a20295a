"""The default strategy on the tables that companies have, and what a person reads of it."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

from lunecut import AsymmetricClassifier, SkeletonEditor, load_model
from lunecut.errors import InvalidInput


def loans(rows, seed=0):
    """A frame, labels of which about an eighth are bad, and their true chances."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(0, 0.8, 300)
    brokers = rng.integers(300, size=rows)
    frame = pd.DataFrame(
        {
            "debt": rng.lognormal(9, 0.7, rows).round(2),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows)),
            "home": rng.choice(["own", "rent", "other"], rows),
            "broker": [f"b{broker}" for broker in brokers],
            "idle": rng.normal(size=rows),
        }
    )
    logits = 1.5 * np.log(frame.debt / 8000) + ((frame.age.fillna(80) - 45) / 25) ** 2 + (frame.home == "rent") - 4
    chances = expit(logits + effects[brokers]).to_numpy()
    return frame, np.where(rng.random(rows) < chances, "bad", "good"), chances


def served(classifier):
    return load_model(classifier.model_.model_dump_json().encode())


@cache
def plain():
    return AsymmetricClassifier().fit(*loans(4000)[:2])


def points_by_hand(table, cell):
    if pd.isna(cell):
        return table.missing
    if table.knots:
        return np.interp(cell, *zip(*((knot.value, knot.points) for knot in table.knots), strict=True))
    return next((group.points for group in table.groups if cell in group.values), 0)


def test_a_few_tables_come_near_the_true_chances():
    frame, labels, chances = loans(6000, seed=1)
    found, tables = plain().predict_proba(frame)[:, 0], [t for rule in served(plain()).rules() for t in rule.scorecard]
    assert roc_auc_score(labels == "bad", found) > roc_auc_score(labels == "bad", chances) - 0.035
    assert log_loss(labels == "bad", found) < 1.08 * log_loss(labels == "bad", chances)
    assert len(tables) <= 12 and any(sum(len(group.values) for group in table.groups) > 100 for table in tables)


def test_the_scorecards_added_up_by_hand_give_the_served_steps():
    frame, model = loans(300, seed=1)[0], served(plain())
    frame.loc[:9, "debt"], frame.loc[5:14, "broker"] = [-1e6, 1e12] * 5, "new"
    *rules, default = model.rules()
    for row, explanation in zip(frame.to_dict("records"), model.explain(frame), strict=True):
        sums = [sum(points_by_hand(table, row[table.feature]) for table in rule.scorecard) for rule in rules]
        reached = [rule.step for rule, total in zip(rules, sums, strict=True) if total >= round(rule.threshold) - 1e-9]
        assert explanation["step"] == [*reached, default.step][0]
        assert sum(part["points"] for part in explanation["features"]) == pytest.approx(sums[explanation["hyperplane"]])


def test_points_are_whole_knots_are_round_and_the_text_prints_them():
    model = served(plain())
    text = " ".join(model.to_text().split())
    for table in (table for rule in model.rules() for table in rule.scorecard):
        assert table.is_flat_beyond and len(table.knots) <= 10 and len(table.groups) <= 20
        assert all(each.points.is_integer() for each in (*table.knots, *table.groups))
        assert all(float(f"{knot.value:.3g}") == knot.value for knot in table.knots)
        assert all(f"{knot.points:.0f} at {knot.value:g}" in text for knot in table.knots)
    assert re.search(r"and \d+ more", text) and max(map(len, model.to_text().splitlines())) <= 100


def test_the_text_says_what_every_missing_number_gets():
    model = served(plain())
    cards, note = model.to_text().split("A missing number counts as")
    assert re.search(r"age .*?\d+ if missing", cards, re.DOTALL) and "age =" not in note  # only age had gaps
    assert float(re.search(r"debt = ([\d.]*\d)", note)[1]) == pytest.approx(loans(4000)[0].debt.median(), rel=0.01)


def test_a_feature_that_settles_its_rows_beyond_doubt_is_kept():
    frame, labels, _ = loans(4000)
    frame["insured"] = np.arange(4000) % 2
    model = AsymmetricClassifier().fit(frame, np.where(frame.insured, "good", labels))
    assert model.predict_proba(frame[frame.insured == 1])[:, 0].mean() < 0.01


@pytest.mark.parametrize("most", [1, 3])
def test_max_tables(most):
    frame, labels, _ = loans(1500)
    tables = [
        t.feature
        for rule in served(AsymmetricClassifier(max_tables=most).fit(frame, labels)).rules()
        for t in rule.scorecard
    ]
    assert len(tables) == most and "debt" in tables


@pytest.mark.parametrize("classes", [2, 3])
def test_a_monotone_column_never_turns_back_even_against_the_data(classes):
    frame, labels, _ = loans(2000)
    labels = np.where((labels == "good") & (frame.debt > 9000) & (classes == 3), "fair", labels)
    model = AsymmetricClassifier(monotone={"class": "bad", "rises_with": ["debt"], "falls_with": ["age", "idle"]})
    model.fit(frame, labels)
    for column, values, sign in (("debt", np.geomspace(100, 1e5, 30), 1), ("age", range(10, 90, 3), -1)):
        chances = np.array([model.predict_proba(frame[:200].assign(**{column: value}))[:, 0] for value in values])
        assert (sign * np.diff(chances, axis=0)).min() > -1e-9
    assert roc_auc_score(labels == "bad", model.predict_proba(frame)[:, 0]) > 0.75


@pytest.mark.parametrize(
    ("aim", "measure", "wanted"),
    [
        ({"top_share": 0.3}, lambda truth, given: given.mean(), 0.3),
        ({"min_recall": 0.8}, recall_score, 0.8),
        ({"min_precision": 0.4}, precision_score, 0.4),
    ],
)
def test_a_decision_holds_on_new_rows_and_leaves_the_ranking_alone(aim, measure, wanted):
    model = AsymmetricClassifier(decision={"class": "bad", **aim}).fit(*loans(4000)[:2])
    frame, labels, _ = loans(8000, seed=1)
    given, chances = model.predict(frame) == "bad", model.predict_proba(frame)[:, 0]
    assert measure(labels == "bad", given) == pytest.approx(wanted, abs=0.06)
    assert np.array_equal(given, chances >= model.model_.decision.threshold)
    assert model.model_.terms == plain().model_.terms
    assert all(row["distance"] >= 0 for row in served(model).explain(frame[:200]))


def test_costs_put_the_line_where_they_meet():
    model = AsymmetricClassifier(decision={"class": "bad", "costs": {"missed": 9, "false_alarm": 1}})
    frame, _, chances = loans(8000, seed=1)
    given = model.fit(*loans(3000)[:2]).predict(frame) == "bad"
    cost, by_rule = (
        np.where(flags, 1 - chances, 9 * chances).mean() for flags in (given, model.predict_proba(frame)[:, 0] > 0.1)
    )
    assert cost < 1.06 * by_rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": {"class": "worse", "threshold": 0.2}}, "'worse' is not a class"),
        ({"decision": {"class": "bad"}}, "exactly one of"),
        ({"monotone": {"class": "bad", "rises_with": ["home"]}}, "'home' is no numeric feature"),
        ({"max_tables": 3, "strategy": "strict"}, "cannot keep to max_tables"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        AsymmetricClassifier(**options).fit(*loans(100)[:2])


def test_reasons_for_a_named_class_lead_with_what_speaks_for_it():
    rows = pd.DataFrame({"debt": [60_000, 1000], "age": [45, 79], "home": "own", "broker": "new", "idle": 0.0})
    model = served(plain())
    for_bad, for_good = model.explain(rows, "bad"), model.explain(rows, "good")
    assert [row["features"][0]["feature"] for row in for_bad] == ["debt", "age"]
    assert for_good[1]["features"][0]["feature"] == "debt" and for_bad[1]["distance"] < 0 < for_good[1]["distance"]
    assert {row["label"] for row in for_bad} == {"bad"}


def test_a_weight_counts_as_that_many_rows():
    frame, labels, _ = loans(1500)
    weights = np.where(labels == "bad", 3, 1) * (np.arange(1500) < 1400)
    weighted = AsymmetricClassifier().fit(frame, labels, sample_weight=weights)
    repeated = AsymmetricClassifier().fit(frame.loc[frame.index.repeat(weights)], labels.repeat(weights))
    first, second = (model.predict_proba(loans(2000, seed=1)[0])[:, 0] for model in (weighted, repeated))
    assert first.mean() == pytest.approx(second.mean(), abs=0.03) and np.corrcoef(first, second)[0, 1] > 0.9
    assert first.mean() > 1.6 * np.mean(labels == "bad")


def test_how_common_a_category_is_can_tell_where_its_own_rows_are_too_few():
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 1, 1, 1, 8], 2000)
    shops = rng.permutation(np.repeat(np.arange(2000), sizes))
    labels = rng.random(len(shops)) < np.where(sizes[shops] == 1, 0.6, 0.1)
    model = AsymmetricClassifier().fit(pd.DataFrame({"shop": shops.astype(str)}), labels)
    common = model.predict_proba(pd.DataFrame({"shop": np.flatnonzero(sizes > 1).astype(str)}))[:, 1]
    assert common.mean() < 0.15 and model.predict_proba(pd.DataFrame({"shop": ["new"]}))[0, 1] > 0.5


def test_a_date_offers_its_weekday_month_and_hour_and_is_flat_beyond_training():
    rng = np.random.default_rng(0)
    times = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400 * 86_400, 3000), "s"))
    scores = 1.0 * (times.dt.weekday >= 5) + (times.dt.month == 12) + (times.dt.hour < 6)
    model = served(AsymmetricClassifier().fit(times.to_frame("at"), np.where(scores > 0, "odd", "usual")))
    later = ["2031-03-05 12:00", "2031-03-08 12:00", "2031-12-03 12:00", "2031-03-05 05:00", "2031-03-05 06:00"]
    assert model.predict([[each] for each in later]).tolist() == ["usual", "odd", "odd", "odd", "usual"]
    assert np.array_equal(*model.predict_proba([["2031-03-05 12:00"], ["2059-03-05 12:00"]]))
    assert "at, weekday" in model.to_text() and "Sat" in model.to_text()


def test_after_editing_the_probabilities_hold_on_unedited_rows():
    (frame, labels, _), (later, truth, _) = loans(3000), loans(6000, seed=1)
    labels, truth = (
        np.where(np.arange(len(each)) % 12 == 0, np.where(each == "bad", "good", "bad"), each)
        for each in (labels, truth)
    )
    edited, unedited = (AsymmetricClassifier(edit=edit).fit(frame, labels) for edit in (True, False))
    losses = [log_loss(truth, model.predict_proba(later)) for model in (edited, unedited)]
    assert losses[0] < 1.02 * losses[1]
    assert edited.predict_proba(later)[:, 0].mean() == pytest.approx(np.mean(truth == "bad"), abs=0.015)
    report = SkeletonEditor().fit(frame, labels).report_
    assert report.removed > 100 and f"Editing left out {report.removed} of 3,000 rows first." in edited.notes_
