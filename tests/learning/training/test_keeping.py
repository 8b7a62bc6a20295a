"""`from_version` keeps a list's shape, and `set` fixes or removes its tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

from lunecut import AsymmetricClassifier, load_model
from lunecut.errors import InvalidInput
from lunecut.model.loading import Model
from tests.model.engines import connected

WORDS = ["we", "need", "a", "new", "car", "roof", "soon", "for", "work"]
CURVE = [(18, 12.3), (30, 12.3), (40, 12.3), (60, -40)]
FIXED = [
    {
        "step": 0,
        "feature": "age",
        "knots": [{"value": value, "points": points} for value, points in CURVE],
        "groups": [{"points": 55, "values": ["-999"]}],
        "missing": -7,
    },
    {"step": 0, "feature": "home", "groups": [{"points": 30, "values": ["rent", "other"]}], "missing": 4},
    {"step": 0, "feature": "town", "groups": [{"points": -9, "values": ["town 3"]}], "missing": 0},
    {"step": 0, "feature": "day", "cycles": {"weekday": [{"points": 11, "values": ["Mon"]}]}, "missing": 0},
    {"step": 0, "feature": "note", "groups": [{"points": 80, "values": ["overdue"]}], "missing": 2, "unseen": 3},
]


def loans(seed, rows=2000, debt_weight=1.0):
    rng = np.random.default_rng(seed)
    age, debt, town = rng.integers(18, 70, rows).astype(float), rng.normal(size=rows), rng.integers(0, 40, rows)
    home, is_late = rng.choice(["own", "rent", "other", "family"], rows), rng.random(rows) < 0.2
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    odds, part = np.abs(age - 45) / 8, rng.random(rows)
    age[part < 0.2], odds[part < 0.2] = np.nan, 3.5
    age[part < 0.1], odds[part < 0.1] = -999, -1
    odds += debt_weight * debt + 1.5 * np.isin(home, ["rent", "other"]) + (town - 20) / 10 + 3 * is_late
    odds += 1.5 * (days.day_of_week > 4) - 4
    notes = [" ".join([*rng.choice(WORDS, 7), *["overdue"] * int(late)]) for late in is_late]
    cells = {"age": age, "debt": debt.round(2), "home": home, "town": [f"town {one}" for one in town]}
    return pd.DataFrame(cells | {"day": days, "note": notes}), np.where(rng.random(rows) < expit(odds), "bad", "good")


def tables(fitted, step=0):
    return {table.feature: table for table in Model(fitted.model_).rules()[step].scorecard}


def shape(fitted):
    return [
        (rule.label, {table.feature: [knot.value for knot in table.knots] for table in rule.scorecard})
        for rule in Model(fitted.model_).rules()
    ]


def loss(fitted, X, y):
    return log_loss(y, fitted.predict_proba(X))


@pytest.fixture(scope="module")
def first():
    fitted = AsymmetricClassifier(max_steps=1).fit(*loans(0))
    assert len(tables(fitted)) == 6
    return fitted


def test_new_rows_change_the_points_and_keep_the_shape(first):
    second = clone(AsymmetricClassifier(from_version=first.model_)).fit(*loans(1, debt_weight=2))
    before, after = tables(first), tables(second)
    assert shape(second) == shape(first) and after["debt"].span() > 1.4 * before["debt"].span()
    assert after["age"].groups[0].values == ["-999"] and after["age"].missing > after["age"].groups[0].points + 50
    for old, new in (
        (before["home"].groups, after["home"].groups),
        (before["day"].cycles["weekday"], after["day"].cycles["weekday"]),
    ):
        assert sorted(map(len, (group.values for group in old))) == sorted(len(group.values) for group in new)
    fresh = loans(2, debt_weight=2)
    assert loss(second, *fresh) < loss(first, *fresh)


def test_the_same_rows_give_nearly_the_same_card(first):
    X, y = loans(0)
    again = AsymmetricClassifier(from_version=first.model_).fit(X, y)
    for name in ("age", "debt", "home"):  # the grades of a wide table are coarser
        old, new = (
            [one.points for one in (*own[name].knots, *own[name].groups)] for own in map(tables, (first, again))
        )
        assert new == pytest.approx(old, abs=3)
    assert loss(again, X, y) == pytest.approx(loss(first, X, y), abs=0.005)


def test_fixed_tables_are_served_as_written_though_the_rows_lack_their_values(first):
    X, y = loans(1)
    is_kept = (X["town"] != "town 3").to_numpy()
    fitted = AsymmetricClassifier(from_version=first.model_, set=FIXED).fit(X[is_kept], y[is_kept])
    model = load_model(fitted.model_.model_dump_json().encode())
    [rule, _] = model.rules()
    served = {table.feature: table.model_dump() for table in rule.scorecard}
    for table in FIXED:
        written = served[table["feature"]] | {"step": 0}
        written["knots"] = [{"value": knot["value"], "points": knot["points"]} for knot in written["knots"]]
        written["groups"] = [group | {"values": sorted(group["values"], reverse=True)} for group in written["groups"]]
        assert {name: written[name] for name in table} == table

    curve = np.interp(X["age"], *zip(*CURVE, strict=True))
    points = np.select([X["age"].isna(), X["age"] == -999], [-7, 55], curve)
    points += 30 * X["home"].isin(["rent", "other"]) - 9 * ~is_kept + 11 * (X["day"].dt.day_of_week == 0)
    points += np.interp(X["debt"], *zip(*[(k["value"], k["points"]) for k in served["debt"]["knots"]], strict=True))
    floors, is_own = fitted.model_.calibration.floors, np.equal(model.classes, rule.label)
    by_hand = floors[0] + (1 - sum(floors)) * expit((points + 2 - rule.threshold) * np.log(2) / 20)
    assert model.predict_proba(X.assign(note=None))[:, is_own].ravel() == pytest.approx(by_hand.to_numpy())


def test_exports_answer_as_a_written_table_does(first, request):
    X, y = loans(1, 600)
    changes = [*FIXED[:2], *({"step": 0, "feature": name} for name in ("note", "day", "town"))]
    model = Model(AsymmetricClassifier(from_version=first.model_, set=changes).fit(X, y).model_)
    rows = X[["age", "debt", "home"]]
    expected = model.predict_proba(rows)
    with connected("duckdb", request) as engine:
        engine.store(rows, ["DOUBLE", "DOUBLE", "TEXT"])
        got = engine.frame(model.to_sql(dialect="duckdb", table="t")).sort_values("place")
    assert got["probability_bad"].to_numpy(float) == pytest.approx(expected[:, 0])
    assert len(model.explain(rows[:20])) == 20 and "12.3" in model.to_text()


def test_the_rest_makes_up_for_a_table_that_is_fixed_or_removed():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(size=2000) * 0.7}).round(2)
    y = rng.random(2000) < expit(X["a"] + X["b"])
    first = AsymmetricClassifier(max_steps=1).fit(X, y)
    doubled = tables(first)["a"].model_dump()
    doubled["knots"] = [knot | {"points": 2 * knot["points"]} for knot in doubled["knots"]]
    spans = [
        tables(AsymmetricClassifier(from_version=first.model_, set=[table | {"step": 0}]).fit(X, y))["b"].span()
        for table in (doubled, {"feature": "a"})
    ]
    assert spans[0] < 0.8 * tables(first)["b"].span() and spans[1] > 1.2 * tables(first)["b"].span()


def test_several_steps_stay_in_their_places_and_monotone_holds():
    def table(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"debt": rng.integers(0, 100, 5000), "late": rng.integers(0, 8, 5000)})
        return X, rng.random(5000) < expit(np.maximum((X["debt"] - 75) / 5, 2 * (X["late"] - 5.5)))

    first = AsymmetricClassifier().fit(*table(0))
    second = AsymmetricClassifier(from_version=first.model_).fit(*table(1))
    assert first.n_steps_ > 1 and [step.label for step in second.model_.steps] == [s.label for s in first.model_.steps]
    assert loss(second, *table(2)) < loss(first, *table(2)) + 0.005
    held = AsymmetricClassifier(from_version=first.model_, monotone={"class": True, "falls_with": ["late"]})
    chances = held.fit(*table(1)).predict_proba(pd.DataFrame({"debt": 50, "late": range(8)}))[:, 1]
    assert (np.diff(chances) <= 1e-12).all()


def test_shared_scorecards_are_learned_again_around_a_fixed_table():
    def table(seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 12, 1200)
        centres = np.random.default_rng(9).normal(size=(12, 4)) * 2
        return pd.DataFrame(centres[y] + rng.normal(size=(1200, 4)), columns=list("abcd")).round(2), y

    first = AsymmetricClassifier().fit(*table(0))
    kept = next(iter(tables(first, 2).values()))
    second = AsymmetricClassifier(from_version=first.model_, set=[kept.model_dump() | {"step": 2}]).fit(*table(1))
    assert second.n_steps_ > 12 and tables(second, 2)[kept.feature] == kept
    assert second.score(*table(2)) > first.score(*table(2)) - 0.03
    with pytest.raises(InvalidInput, match="Step 14 shares the scorecard of step 2"):
        AsymmetricClassifier(from_version=first.model_, set=[{"step": 14, "feature": "a"}]).fit(*table(1))


def test_a_line_that_no_row_has_any_more_is_named(first):
    X, y = loans(1, 600)
    notes = AsymmetricClassifier(from_version=first.model_).fit(X.replace({"age": {-999: 30}}).assign(debt=1), y).notes_
    assert any("'age = -999 in step 0'" in note and "'debt in step 0'" in note for note in notes)


KNOTS = [{"value": 1, "points": 0}, {"value": 2, "points": 5}]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"set": [{"step": 1, "feature": "age"}]}, "Step 1 has no scorecard"),
        ({"set": [{"step": 0, "feature": "Age"}]}, "'Age' is no feature of that version. Those are 'age'"),
        ({"set": [{"step": 0, "feature": "age"}] * 2}, "given twice"),
        ({"set": [{"step": 0, "feature": "age", "knots": KNOTS[::-1]}]}, "rising order"),
        ({"set": [{"step": 0, "feature": "home", "knots": KNOTS}]}, "has knots that a categorical"),
        ({"set": [{"step": 0, "feature": "day", "knots": [KNOTS[0] | {"date": "2020-01-01"}]}]}, "Change both"),
        ({"set": [{"step": 0, "feature": "age", "groups": [{"points": 1, "values": ["old"]}]}]}, "codes as numbers"),
        ({"set": [{"step": 0, "feature": "home", "groups": [{"points": 1, "values": ["rnt"]}]}]}, "knows 'rent'"),
        ({"set": [{"step": 0, "feature": "home", "missing": 1e9}]}, "points past"),
        ({"set": [{"step": 0, "feature": name} for name in loans(0, 9)[0]]}, "no points left"),
        ({"set": FIXED[:1], "monotone": {"class": "bad", "rises_with": ["age"]}}, "turns back"),
        ({"max_steps": 3}, "max_steps has no effect"),
        ({"strategy": "strict"}, "strategy has no effect"),
        ({"from_version": 1}, "model_"),
    ],
)
def test_what_cannot_be_kept_or_set_is_refused(first, options, said):
    with pytest.raises(InvalidInput, match=said):
        AsymmetricClassifier(**{"from_version": first.model_} | options).fit(*loans(1, 300))


def test_other_rows_or_a_strict_list_are_refused(first):
    X, y = loans(1, 300)
    strict = AsymmetricClassifier(strategy="strict").fit(X[["debt"]][:30], y[:30])
    for model, rows, labels, said in [
        (first.model_, X.drop(columns="debt"), y, "weighs 'debt', which is absent"),
        (first.model_, X.assign(debt=X["home"]), y, "categorical here, not numeric"),
        (first.model_, X.assign(day=X["debt"]), y, "other units"),
        (first.model_, X, np.where(y == "bad", "late", y), "step for 'bad'"),
        (strict.model_, X, y, "no scorecards"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            AsymmetricClassifier(from_version=model).fit(rows, labels)
