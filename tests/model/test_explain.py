import json

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from pydantic_core import to_json

from lunecut.data.cells.feature import Feature
from lunecut.model.decision_list import OperatingPoint
from lunecut.model.explain import Explanation, explain
from lunecut.model.terms import Term
from lunecut.model.walk import Walker
from tests.model.lists import TERMS, in_points, listed, random_list, raw_of, table, walked

NAMES = ["age", "visits", "plan", "joined"]


@pytest.fixture(scope="module")
def case():
    frame = table(150)
    model = random_list(0, frame)
    walker, raw = Walker(model), raw_of(model, frame)
    return frame, walker, raw, explain(walker, raw)


def test_shares_add_up_to_the_lead(case):
    frame, walker, raw, explanations = case
    steps, labels = walked(walker.model, frame)
    assert [(row["step"], row["label"]) for row in explanations] == list(zip(steps, labels, strict=True))
    assert set(steps) == set(range(6))
    for row, margins in zip(explanations, walker.margins(raw).T, strict=True):
        own = walker.labels[row["step"]]
        lead = np.inf if walker.labels[-1] == own else -np.inf
        for label, margin in reversed(list(zip(walker.labels, margins, strict=False))):
            lead = max(lead, margin) if label == own else min(lead, -margin)
        assert abs(margins[row["hyperplane"]]) == pytest.approx(lead)
        assert row["distance"] == pytest.approx(lead / np.linalg.norm(walker.weights[row["hyperplane"]]))
        shares = [part["share"] for part in row["features"]]
        assert row["baseline"] + sum(shares) == pytest.approx(row["distance"])
        assert shares == sorted(shares, key=lambda share: -abs(share))


@pytest.mark.parametrize("causes", [2, 3, 4])
def test_each_of_several_causes_that_would_do_alone_is_a_reason(causes):
    features = [Feature(name=f"x{index}", kind="numeric", high=9) for index in range(causes)]
    terms = [Term(feature=index, kind="value") for index in range(causes)]
    model = listed([(weights, -3.0) for weights in np.eye(causes)], features, terms)
    model = model.model_copy(update={"steps": [step.model_copy(update={"label": 1}) for step in model.steps]})
    (row,) = explain(Walker(model), np.full((1, causes), 6.0))
    assert [part["share"] for part in row["features"]] == pytest.approx([6 / causes] * causes)
    assert [part["boundary"] for part in row["features"]] == [None] * causes


@pytest.mark.parametrize(
    ("classes", "threshold"), [(("no", "yes", "maybe"), None), (("no", "yes"), 0.3), (("no", "yes", "maybe"), 0.3)]
)
def test_the_boundary_is_the_nearest_value_that_changes_the_label(classes, threshold):
    frame = table(60)
    model = in_points(1, frame, classes).decided(threshold and OperatingPoint(label=1, threshold=threshold))
    walker, raw, found = Walker(model), raw_of(model, frame), 0
    for cells, row in zip(raw, explain(walker, raw), strict=True):
        parts = {part["feature"]: part for part in row["features"]}
        assert parts["plan"]["boundary"] is parts["joined"]["boundary"] is None
        if (age := parts["age"])["value"] is None:
            assert age["boundary"] is None
            continue
        reach = 99 if age["boundary"] is None else abs(age["boundary"] - cells[0]) * 0.99
        moved = np.tile(cells, (102, 1))
        moved[:, 0] = [*(np.linspace(-reach, reach, 101) + cells[0]).clip(18, 90), age["boundary"] or cells[0]]
        *nearer, at_boundary = np.take(classes, walker.labels[walker.steps_of(moved)]) == row["label"]
        assert all(nearer) and at_boundary == (age["boundary"] is None)
        found += age["boundary"] is not None
    assert found > 15


def test_values_are_the_users_own():
    model = listed([(np.ones(len(TERMS)), 0.0)])
    rows = [[30.5, 2, "pro", "24/12/2021"], [None, 2, "new", None]]
    explanations = explain(Walker(model), raw_of(model, pd.DataFrame(rows, columns=NAMES)))
    values = [{part["feature"]: part["value"] for part in row["features"]} for row in explanations]
    assert [[row[name] for name in NAMES] for row in values] == [[30.5, 2, "pro", "2021-12-24"], [None, 2, None, None]]


def test_features_without_weight_are_left_out():
    model = listed([(np.eye(len(TERMS))[7], -0.5)])
    assert {part["feature"] for row in explain(Walker(model), raw_of(model, table(9))) for part in row["features"]} == {
        "plan"
    }


def test_many_rows_are_explained_as_few_are(case):
    _, walker, raw, explanations = case
    many = explain(walker, np.tile(raw, (50, 1)))
    assert [row["distance"] for row in many] == pytest.approx([row["distance"] for row in explanations] * 50)
    assert explain(walker, raw[:0]) == []


def test_it_is_plain_json_of_the_declared_type_even_for_huge_values(case):
    _, walker, raw, _ = case
    data = to_json(explain(walker, np.vstack([raw, [1e308, -1e308, 0, 1e308]])))
    json.loads(data, parse_constant=pytest.fail)
    assert len(TypeAdapter(list[Explanation]).validate_json(data, strict=True)) == len(raw) + 1


@pytest.mark.parametrize(("planes", "distance"), [([], None), ([([], -2.0)], 2.0)])
def test_lists_without_steps_or_terms(planes, distance):
    (row,) = explain(Walker(listed(planes, terms=[])), np.zeros((1, 4)))
    assert (row["step"], row["label"], row["distance"], row["features"]) == (len(planes), "no", distance, [])
