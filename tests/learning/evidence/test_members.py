"""Each member against its definition, and none sees the label of the row that it judges."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.learning.evidence import crosses, ridges, tree_growth
from lunecut.learning.evidence.evidence import Evidence
from lunecut.learning.evidence.partition import Partition
from lunecut.learning.evidence.ridges import LaplaceRidge, LinearRidge


def evidence(table, codes, **rest):
    columns = as_columns(table)
    features = learn_features(columns)
    return Evidence(features, raw_matrix(features, columns), np.asarray(codes, np.intp), **rest)


def fresh(found, table):
    return raw_matrix(found.features, as_columns(table))


def chances(found, table):
    """Of the class with code 1."""
    return found.probabilities(fresh(found, table))[found.rows.classes.tolist().index(1)]


def applicants(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd")).assign(job=rng.choice(list("pqrs"), rows))
    return frame, (frame.a + frame.b * frame.c + (frame.job == "p") + rng.logistic(size=rows) > 0).to_numpy()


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
    monkeypatch.setattr(ridges, "PENALTIES", np.array([0.3], np.float32))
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
    linear = members.linear.scores(members.sample.raw, members.sample.folds)[0]
    again = members.trees.scores(members.sample.raw, linear, members.sample.folds)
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
    telling, idle = (found.members.linear.weights_of(each).std() for each in found.members.inputs if each.wide)
    assert held_out_auc(found) > 0.73 and idle < telling / 10


def test_neither_row_order_nor_class_names_change_the_evidence():
    rng = np.random.default_rng(0)
    points, order = rng.normal(size=(300, 3)), rng.permutation(300)
    codes = np.digitize(points[:, 0] + rng.normal(size=300), [-1, 0.3])
    first, second = evidence(points, codes), evidence(points[order], 2 - codes[order])
    assert np.array_equal(first.members.held_out, second.members.held_out)
    assert np.array_equal(first.rows.places, order[second.rows.places])


def test_the_number_of_threads_changes_no_bit():
    (frame, codes), found = applicants(500), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(chances(evidence(frame, codes), frame))
    assert np.array_equal(*found)


def test_no_kernel_may_reorder_its_sums():
    """If one could, its result would depend on whether it was compiled or loaded, and so on what ran before."""
    modules = crosses, ridges, tree_growth
    kernels = [each for module in modules for each in vars(module).values() if hasattr(each, "targetoptions")]
    assert kernels and not any(each.targetoptions.get("fastmath") for each in kernels)


def test_a_row_fewer_or_a_last_bit_moves_no_other_row():
    frame, codes = applicants(600)
    whole, fewer = evidence(frame, codes).rows, evidence(frame[:-1].assign(a=np.nextafter(frame.a, 9)), codes[:-1]).rows
    kept = whole[np.flatnonzero(whole.places < 599)]
    assert np.array_equal(kept.places, fewer.places) and np.array_equal(kept.fine_folds, fewer.fine_folds)


@pytest.mark.parametrize(("gone", "most"), [(1, 0.015), (300, 0.03)])
def test_fewer_rows_change_the_probabilities_little(gone, most):
    frame, codes = applicants(4000)
    whole, fewer = (chances(evidence(frame[start:3000], codes[start:3000]), frame[3000:]) for start in (0, gone))
    assert np.abs(whole - fewer).mean() < most


def test_the_held_out_scores_of_wide_columns_do_not_flatter():
    rng = np.random.default_rng(0)
    shops = rng.integers(1200, size=(9000, 6))
    frame, codes = pd.DataFrame(shops.astype(str)), rng.normal(size=1200)[shops[:, 0]] + rng.logistic(size=9000) > 0
    found = evidence(frame[:4000], codes[:4000])
    assert held_out_auc(found) < roc_auc_score(codes[4000:], chances(found, frame[4000:])) + 0.02  # two standard errors


def test_categories_that_act_together_are_crossed_and_no_others():
    rng = np.random.default_rng(0)
    cells = rng.integers(12, size=(3000, 8))
    effects, frame = rng.normal(0, 1.5, (12, 12))[cells[:, 1], cells[:, 6]], pd.DataFrame(cells).map("v{}".format)
    found = evidence(frame, codes := effects + rng.logistic(size=3000) > 0)
    assert [{each.feature for each in cross.inputs} for cross in found.members.linear.sparse] == [{1, 6}]
    assert held_out_auc(found) > roc_auc_score(codes, effects) - 0.04


def test_a_repeated_row_is_recalled_only_where_copies_agree():
    frame, codes = applicants(400)
    copies = np.append(np.arange(400), np.arange(200))
    assert np.array_equal(chances(evidence(frame.iloc[copies], codes[copies]), frame) > 0.5, codes)
    flips = np.random.default_rng(1).integers(2, size=600)
    assert np.abs(chances(evidence(frame.iloc[copies], flips), frame) - 0.5).max() < 0.25


def test_weights_that_are_counts_act_as_counts():
    rates = np.array([0.05, 0.3, 0.5, 0.85])
    frame, codes = pd.DataFrame({"band": list("aabbccdd")}), np.arange(8) % 2
    found = evidence(frame, codes, weights=1000 * np.column_stack([1 - rates, rates]).ravel())
    assert chances(found, frame[::2]) == pytest.approx(rates, abs=0.02)
    assert len(found.members.sample) == 4000 and sum(len(rows) for rows, _ in found.held_out()) == 8


def test_a_long_text_is_read_once_however_many_rows_hold_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"text": [" ".join(map("".join, rng.choice(list("abcdefg"), (1000, 4)))) for _ in range(100)]})
    found = evidence(frame, np.arange(100) % 2)
    assert found.features[0].kind == "text"
    raw = found.rows.raw[np.arange(6000) % 100]
    tracemalloc.start()
    found.members.linear.scores(raw, np.arange(6000) % 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
