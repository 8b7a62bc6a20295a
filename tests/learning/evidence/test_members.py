"""Each member against its definition, and none sees the label of the row that it judges."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.learning.evidence import ridges
from lunecut.learning.evidence.evidence import Evidence
from lunecut.learning.evidence.partition import Partition
from lunecut.learning.evidence.ridges import LaplaceRidge, LinearRidge


def evidence(table, codes, **rest):
    columns = as_columns(table)
    features = learn_features(columns)
    return Evidence(features, raw_matrix(features, columns), np.asarray(codes, np.intp), **rest)


def held_out_auc(found):
    scores = found.members.held_out
    return roc_auc_score(found.members.sample.codes, scores[1] - scores[0])


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(90, 4)), np.eye(3)[rng.integers(3, size=90)]
    return *(each.astype(np.float32) for each in (points, targets, rng.uniform(0.5, 2, 90))), rng.integers(9, size=90)


def test_the_linear_ridge_equals_a_refit_without_the_fold(problem, monkeypatch):
    monkeypatch.setattr(ridges, "PENALTIES", np.array([2.0], np.float32))
    points, targets, weights, folds = problem
    found = LinearRidge(*problem).held_out
    for fold in range(9):
        seen = folds != fold
        refit = Ridge(2.0).fit(points[seen], targets[seen], weights[seen])
        assert found[~seen] == pytest.approx(refit.predict(points[~seen]), abs=1e-3)


def test_the_laplace_ridge_equals_a_refit_without_the_fold(problem, monkeypatch):
    monkeypatch.setattr(ridges, "LAPLACE_PENALTIES", np.array([0.01, 0.3], np.float32)[1:])
    points, targets, weights, folds = problem
    weights = weights / weights.max()
    ridge = LaplaceRidge(points, targets, weights, folds)
    likeness, level = np.exp(-cdist(points, points, "cityblock") * ridge.unit), ridge.levels[0]
    for fold in range(9):
        seen = folds != fold
        solved = np.linalg.solve(likeness[seen][:, seen] + np.diag(0.3 / weights[seen]), targets[seen] - level)
        assert ridge.held_out[~seen] == pytest.approx(likeness[~seen][:, seen] @ solved + level, abs=1e-3)


@pytest.mark.parametrize("spread", [0.0, 1.0])
def test_regions_hold_each_point_once_and_new_points_find_theirs(spread):
    points = (spread * np.random.default_rng(0).normal(size=(5000, 3))).astype(np.float32)
    cuts = Partition.of(points, 700)
    regions = cuts.regions(points)
    assert np.array_equal(np.sort(np.concatenate(regions)), np.arange(5000))
    assert all(350 < len(region) <= 700 for region in regions)
    if spread:
        assert all(map(np.array_equal, regions, cuts.regions(points, are_new=True)))


def test_the_trees_find_columns_that_tell_only_together():
    points = np.random.default_rng(0).normal(size=(1500, 8))
    found = evidence(points, (points[:, 2] > 0) ^ (points[:, 5] > 0))
    trees = found.members.trees
    assert np.mean((trees.held_out[0] > 0) == found.rows.codes) > 0.95
    assert trees.relevance()[[2, 5]].sum() > 0.8 * 8


def test_rows_beyond_the_sample_are_scored_as_those_in_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "shop": rng.integers(200, size=3000).astype(str)})
    members = evidence(frame, frame.x + rng.normal(size=3000) > 0).members
    linear, parts = members.linear.scores(members.sample.raw, members.sample.folds)
    again = members.trees.scores(members.sample.raw, linear, parts, members.sample.folds)
    assert again == pytest.approx(members.trees.held_out, abs=1e-4)


@pytest.mark.parametrize("kind", ["numbers", "categories", "copies", "groups"])
def test_coin_flips_cannot_be_learned_by_heart(kind):
    rng = np.random.default_rng(0)
    subjects = np.arange(1200) if kind in ("numbers", "categories") else rng.permutation(np.arange(1200) // 6)
    frame = pd.DataFrame(rng.normal(size=(1200, 5))[subjects])
    if kind == "categories":
        frame["code"] = rng.integers(500, size=1200).astype(str)
    if kind == "groups":
        frame += rng.normal(0, 0.01, frame.shape)
    found = evidence(frame, rng.integers(2, size=1200)[subjects], groups=subjects if kind == "groups" else None)
    assert held_out_auc(found) < 0.62


def test_a_telling_wide_column_is_weighed_and_an_idle_one_shrunk():
    rng = np.random.default_rng(0)
    agents, surnames = rng.integers(400, size=(2, 4000))
    codes = rng.normal(0, 1.5, 400)[agents] + rng.logistic(size=4000) > 0
    found = evidence(pd.DataFrame({"agent": agents.astype(str), "surname": surnames.astype(str)}), codes)
    telling, idle = (weights.std() for weights in found.members.linear.wide_weights())
    assert held_out_auc(found) > 0.73 and idle < telling / 10


def test_neither_row_order_nor_class_names_change_the_evidence():
    rng = np.random.default_rng(0)
    points, order = rng.normal(size=(300, 3)), rng.permutation(300)
    codes = np.digitize(points[:, 0] + rng.normal(size=300), [-1, 0.3])
    first, second = evidence(points, codes), evidence(points[order], 2 - codes[order])
    assert np.array_equal(first.members.held_out, second.members.held_out)
    assert np.array_equal(first.rows.places, order[second.rows.places])
