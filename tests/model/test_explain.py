import json

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from pydantic_core import to_json

from lunecut.data.cells.dates import days_since_epoch
from lunecut.model.explain import Explanation, explain
from lunecut.model.walk import Walker
from tests.model.lists import TERMS, listed, random_list, raw_of, table, walked

NAMES = ["age", "visits", "plan", "joined"]


@pytest.fixture(scope="module")
def case():
    frame = table(150)
    model = random_list(0, frame)
    walker, raw = Walker(model), raw_of(model, frame)
    return frame, walker, raw, explain(walker, raw)


def test_shares_add_up_to_the_distance_from_the_right_hyperplane(case):
    frame, walker, raw, explanations = case
    steps, labels = walked(walker.model, frame)
    assert [(row["step"], row["label"]) for row in explanations] == list(zip(steps, labels, strict=True))
    assert set(steps) == set(range(6))
    for row, signed in zip(explanations, walker.margins(raw).T / np.linalg.norm(walker.weights, axis=1), strict=True):
        rivals = np.where(walker.labels[:-1] == walker.labels[-1], -np.inf, signed)
        assert row["hyperplane"] == (row["step"] if row["step"] < 5 else rivals.argmax())
        assert row["distance"] == pytest.approx(abs(signed[row["hyperplane"]]))
        shares = [part["share"] for part in row["features"]]
        assert row["baseline"] + sum(shares) == pytest.approx(row["distance"])
        assert shares == sorted(shares, key=lambda share: -abs(share))


def test_the_boundary_is_the_nearest_value_on_the_hyperplane(case):
    _, walker, raw, explanations = case
    found = 0
    for cells, row in zip(raw, explanations, strict=True):
        for part in row["features"]:
            index, boundary = NAMES.index(part["feature"]), part["boundary"]
            if part["feature"] == "plan" or part["value"] is None:
                assert boundary is None
                continue
            if isinstance(boundary, str):
                boundary = days_since_epoch(boundary, "")
            reach = 500 if boundary is None else abs(boundary - cells[index]) * 0.99
            moved = np.tile(cells, (102, 1))
            moved[:, index] = [*np.linspace(-reach, reach, 101) + cells[index], boundary or 0]
            margins = walker.margins(moved)[row["hyperplane"]]
            assert len(set(margins[:-1] > 0)) == 1
            if boundary is not None:
                assert margins[-1] == pytest.approx(0, abs=1e-6)
                found += 1
    assert found > 100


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
