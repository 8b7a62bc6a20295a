from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, make_blobs, make_circles
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from lunecut.core.options.training import TrainOptions
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.errors import InvalidInput
from lunecut.learning.evidence import members
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import fit_list
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker

Answers = namedtuple("Answers", "labels probabilities steps")


def fitted(points, codes, classes=None, progress=lambda share: None, **options):
    codes = np.asarray(codes, np.intp)
    classes = classes or [str(code) for code in range(codes.max() + 1)]
    return fit_list(Examples(as_columns(points), codes, classes), TrainOptions(**options), progress)


def answers(model, points):
    walker = Walker(model)
    margins, steps = walker.walk(raw_matrix(model.features, as_columns(points)))
    return Answers(walker.labels[steps], walker.calibrator.probabilities(margins, steps), steps)


def accuracy(model, points, codes):
    return np.mean(answers(model, points).labels == codes)


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def flipped(codes, share):
    return codes ^ (np.random.default_rng(1).random(len(codes)) < share)


def overlapping(rows, seed, offset=0.0):
    """Points, labels drawn from a known probability, and that probability."""
    points = normal(rows, 4, seed)
    chances = expit(1.5 * points[:, 0] - points[:, 1] + offset)
    return points, np.random.default_rng(seed + 100).random(rows) < chances, chances


@pytest.mark.parametrize(
    ("rule", "most_steps"),
    [
        (lambda x: x[:, 0] + x[:, 1] > 0.5, 1),
        (lambda x: (x[:, 0] > 0) ^ (x[:, 1] > 0), 6),
        (lambda x: np.hypot(x[:, 0], x[:, 1]) < 1.2, 4),
        (lambda x: np.digitize(x[:, 0], [-1, 0, 1]), 3),
    ],
    ids=["plane", "xor", "ring", "bands"],
)
def test_shapes_are_learned_in_a_few_steps(rule, most_steps):
    points, unseen = normal(600, 3), normal(2000, 3, seed=1)
    model = fitted(points, rule(points)).model
    assert accuracy(model, unseen, rule(unseen)) > 0.94 and len(model.steps) <= most_steps


def test_breast_cancer_takes_one_short_step():
    points, codes = load_breast_cancer(return_X_y=True)
    model = fitted(points[::2], codes[::2]).model
    assert accuracy(model, points[1::2], codes[1::2]) > 0.95
    assert len(model.steps) == 1 and len({term.feature for term in model.terms}) <= 15


def test_idle_columns_weigh_little_and_every_term_has_a_weight():
    points = normal(600, 12)
    model = fitted(points, points[:, 3] > points[:, 7]).model
    weights, columns = np.abs([step.weights for step in model.steps]), np.array([term.feature for term in model.terms])
    assert weights[:, np.isin(columns, [3, 7])].sum() > 0.8 * weights.sum() and len(set(columns)) < 9
    assert weights.any(axis=0).all()


def test_wrong_labels_are_noticed_and_not_learned():
    points, codes = make_circles(1600, noise=0.08, factor=0.5, random_state=0)
    result = fitted(points[:800], flipped(codes[:800], 0.2))
    assert accuracy(result.model, points[800:], codes[800:]) > 0.97
    assert 0.15 <= min(result.model.calibration.floors) <= 0.25


@pytest.mark.parametrize("options", [{}, {"edit": True}, {"strategy": "strict"}], ids=str)
def test_outcomes_count_the_given_rows_and_confidence_holds_on_new_ones(options):
    points, codes, _ = overlapping(500, 0)
    model = fitted(points, codes, **options).model
    steps = answers(model, points).steps
    for step, ending in enumerate(model.endings):
        assert ending.rows == (steps == step).sum()
        assert ending.purity * ending.rows == pytest.approx((codes[steps == step] == ending.label).sum())
    unseen, truth, _ = overlapping(5000, 1)
    found = answers(model, unseen)
    assert (found.probabilities.argmax(axis=1) == found.labels).all()
    assert found.probabilities.max(axis=1).mean() == pytest.approx(np.mean(found.labels == truth), abs=0.06)


def test_probabilities_are_near_the_true_ones():
    unseen, _, chances = overlapping(2000, 1)
    model = fitted(*overlapping(1500, 0)[:2]).model
    assert np.abs(answers(model, unseen).probabilities[:, 1] - chances).mean() < 0.04


def test_strict_fits_every_row_unless_asked_to_edit():
    points = normal(200, 2)
    codes = flipped(points[:, 0] > 0, 0.1)
    whole, edited = (fitted(points, codes, strategy="strict", edit=edit) for edit in ("auto", True))
    assert accuracy(whole.model, points, codes) == 1
    assert len(edited.model.steps) < len(whole.model.steps) and edited.notes[0].startswith("Editing left out")


def test_a_rare_class_is_ranked_though_never_predicted():
    points, codes = normal(24_000, 4), np.random.default_rng(1).random(24_000) < 0.01
    points[codes, :2] += 0.7
    found = answers(fitted(points[:4000], codes[:4000]).model, points[4000:])
    assert found.labels.mean() < 0.001 and found.probabilities[:, 1].mean() == pytest.approx(0.01, abs=0.004)
    assert roc_auc_score(codes[4000:], found.probabilities[:, 1]) > 0.7  # the best possible is 0.76


def test_class_weights_move_the_boundary_to_where_the_costs_meet():
    points, codes, chances = overlapping(1500, 0, offset=-3)
    for class_weight, threshold in ((None, 0.5), ({"1": 3.0}, 0.25), ("balanced", codes.mean())):
        labels = answers(fitted(points, codes, class_weight=class_weight).model, points).labels
        costs = np.array([chances * (1 - threshold), (1 - chances) * threshold])  # of answering 0, and 1
        assert labels.choose(costs).sum() < 1.07 * costs.min(axis=0).sum()


@pytest.mark.parametrize("max_steps", [1, 2, 4])
def test_max_steps_bounds_the_list_and_each_step_is_spent_well(max_steps):
    points, codes = make_blobs(360, centers=10 * np.eye(6), random_state=0)
    model = fitted(points, codes, max_steps=max_steps).model
    assert len(model.steps) == max_steps and accuracy(model, points, codes) >= (max_steps + 1) / 6 - 0.01


def test_the_seed_alone_decides_the_model():
    points, codes, _ = overlapping(400, 0)
    first = fitted(points, codes).model
    with threadpool_limits(2):
        assert fitted(np.asfortranarray(points), codes).model == first
    assert fitted(points, codes, random_state=1).model != first
    assert DecisionList.model_validate_json(first.model_dump_json()) == first


@pytest.mark.parametrize("strategy", ["auto", "strict"])
@pytest.mark.parametrize(
    ("points", "codes", "labels"),
    [
        ([[1.0, 2.0]], [0], [0]),
        (normal(5, 2), [1] * 5, [1] * 5),
        ([[0.0], [1.0]], [0, 2], [0, 2]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], [0, 1, 1, 0]),
        (np.ones((3, 2)), [0, 1, 1], [1, 1, 1]),
        (np.full((3, 2), np.nan), [0, 1, 1], [1, 1, 1]),
        ([[np.nan], [1.0]] * 10, [0, 1] * 10, [0, 1] * 10),
        ([["a"], ["b"], [None]] * 200, [0, 1, 2] * 200, [0, 1, 2] * 200),
    ],
    ids=["one row", "one class", "two rows", "xor", "constant", "all missing", "only gaps tell", "duplicates"],
)
def test_degenerate_tables(points, codes, labels, strategy):
    model = fitted(points, codes, ["a", "b", "c", "unseen"], strategy=strategy).model
    found = answers(model, points)
    assert model.classes == ["a", "b", "c", "unseen"] and found.labels.tolist() == labels
    assert found.probabilities.sum(axis=1) == pytest.approx(1) and not found.probabilities[:, 3].any()


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: x * 1e300,
        lambda x: x * 1e-300,
        lambda x: x + 1e12,
        lambda x: np.exp(8 * x),
        lambda x: np.where(x > 2, 1e300, x),
    ],
    ids=["huge", "tiny", "far", "skewed", "outliers"],
)
def test_units_and_outliers_do_not_matter(distort):
    points = normal(300, 2)
    assert accuracy(fitted(distort(points), points[:, 0] > 0).model, distort(points), points[:, 0] > 0) > 0.98


def test_many_classes_with_a_singleton():
    points, codes = make_blobs(1010, 8, centers=101, cluster_std=0.5, random_state=0)
    codes[0] = 101
    assert accuracy(fitted(points, codes).model, points, codes) > 0.97


def test_the_telling_columns_of_a_wide_table_are_found():
    frame = pd.DataFrame(np.random.default_rng(0).integers(10, size=(400, 100))).astype(str)
    codes = frame[77].isin(["3", "4"])
    model = fitted(frame[:300], codes[:300]).model
    assert accuracy(model, frame[300:], codes[300:]) == 1 and {term.feature for term in model.terms} == {77}


@pytest.mark.parametrize(("noise", "edit", "is_edited"), [(0, "auto", False), (0.2, "auto", False), (0.2, True, True)])
def test_a_table_longer_than_the_sample_is_learned_whole_and_edited_if_asked(monkeypatch, noise, edit, is_edited):
    monkeypatch.setattr(members, "MAX_ROWS", 800)
    points, shares = normal(3000, 3), []
    codes = points[:, 0] + points[:, 1] > 1
    result = fitted(points, flipped(codes, noise), progress=shares.append, edit=edit)
    assert result.notes[0].startswith("Editing left out") == is_edited
    assert accuracy(result.model, points, codes) > 0.97 and sum(step.rows for step in result.model.endings) == 3000
    assert shares == sorted(shares) and shares[0] >= 0 and shares[-1] == 1


def test_an_empty_table_is_refused():
    with pytest.raises(InvalidInput, match="empty"):
        fitted(np.empty((0, 2)), [], ["a"])
