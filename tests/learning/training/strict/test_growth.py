import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, make_circles

from lunecut.core.options.training import TrainOptions
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput, TooLarge
from lunecut.learning.training.classifier import AsymmetricClassifier
from lunecut.learning.training.strict.growth import grow_strict, needed_steps
from lunecut.model.terms import Encoder
from lunecut.model.walk import Walker, first_claims

VARIANTS = [
    {},
    {"selection": "validation"},
    {"selection": "both"},
    {"objective": "count", "work_limit": 5},
    {"objective": "entropy"},
    {"maximize_margin": True},
    {"l1": 2.0},
    {"l1": 1e6, "maximize_margin": True},
    {"max_weight": 1.0},
    {"basis": "quadratic"},
]


def grown(table, labels, validation=None, progress=lambda share: None, **options):
    """The list, and the step and label that it gives each row."""
    columns, labels = as_columns(table), np.asarray(labels, np.intp)
    features = learn_features(columns)
    raw = raw_matrix(features, columns)
    count = labels.max() + 1
    found = grow_strict(features, raw, labels, count, TrainOptions(**options), progress, validation, np.ones(count))
    steps = first_claims(found.weights @ Encoder(features, found.terms).encode(raw).T + found.biases[:, None])
    return found, steps, np.append(found.labels, found.default)[steps]


def noisy(rows=150, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 5))
    score = points[:, 0] + points[:, 1] + rng.normal(size=rows)
    return points, pd.qcut(score, classes, labels=False)


NUMBERS = st.integers(-2, 2) | st.sampled_from([np.nan, 1e-300, 1 + 2e-16, 1e-7, 1e150]) | st.floats(-9, 9, width=32)
ROWS = st.tuples(NUMBERS, NUMBERS, st.sampled_from(["a", "b", None]), st.integers(0, 2))


@settings(max_examples=150)
@given(st.lists(ROWS, min_size=1, max_size=25), st.sampled_from(VARIANTS))
def test_every_step_is_pure_but_for_identical_rows(rows, options):
    table = pd.DataFrame(rows, columns=["x", "y", "kind", "label"]).astype({"x": float, "y": float})
    found, _, labels = grown(table.drop(columns="label"), table.label, **options)
    copies = table.groupby(["x", "y", "kind"], dropna=False).label
    assert np.sum(labels == table.label) == sum(group.value_counts().max() for _, group in copies)
    assert any("identical" in note for note in found.notes) == (copies.nunique().max() > 1)


@pytest.mark.parametrize("options", VARIANTS)
def test_each_option_fits_every_row_the_same_way_in_any_order(options):
    points, labels = noisy(100, classes=3)
    found, steps, predicted = grown(points, labels, **options)
    assert (predicted == labels).all()
    assert set(steps) >= set(range(len(found.labels))), "a step claims nothing"
    np.testing.assert_array_equal(grown(points[::-1], labels[::-1], **options)[0].weights, found.weights)


def test_three_collinear_points_take_two_hyperplanes():
    found, _, labels = grown([[0, 0], [1, 1], [2, 2]], [1, 0, 1])
    assert (len(found.labels), labels.tolist()) == (2, [1, 0, 1])


def test_xor_takes_two_hyperplanes():
    found, _, labels = grown([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert (len(found.labels), labels.tolist()) == (2, [0, 1, 1, 0])


def test_rings_take_a_polygon_or_one_quadratic():
    points, labels = make_circles(300, noise=0.03, factor=0.5, random_state=0)
    for basis, most in (("linear", 8), ("quadratic", 1)):
        found, _, predicted = grown(points, labels, basis=basis)
        assert (predicted == labels).all() and len(found.labels) <= most


def test_breast_cancer_takes_one_hyperplane_unless_its_weights_are_bounded():
    points, labels = load_breast_cancer(return_X_y=True)
    assert len(grown(points, labels)[0].labels) == 1
    assert len(grown(points, labels, max_weight=10)[0].labels) > 1


def test_constant_columns_are_ignored():
    found, _, labels = grown([[7, 0], [7, 1]], [0, 1])
    assert labels.tolist() == [0, 1] and [term.feature for term in found.terms] == [1]
    found, _, labels = grown([[7]] * 3, [0, 1, 1])
    assert labels.tolist() == [1, 1, 1] and found.weights.shape == (0, 0)
    assert found.notes == ["Rows that are identical to rows with another label, and get that one: 1 (row 0)."]


def test_rows_that_differ_only_in_a_rare_category_or_the_last_digit_are_told_apart():
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"id": [f"id {row}" for row in range(300)]}),
        pd.DataFrame({"town": np.arange(300) % 100, "street": np.arange(300) // 2 % 75}).astype(str),
        pd.DataFrame({"x": [1e9, *(1 + np.arange(299) * 2.0**-52)]}),
    ]
    for table in tables:
        labels = rng.integers(0, 3, 300)
        model = AsymmetricClassifier(strategy="strict", edit=False).fit(table, labels).model_
        walker = Walker(model)
        assert (walker.labels[walker.walk(raw_matrix(model.features, as_columns(table)))[1]] == labels).all()


def test_rare_categories_of_one_class_share_a_step():
    assert len(grown(pd.DataFrame({"id": [f"id {row}" for row in range(300)]}), np.arange(300) % 2)[0].labels) <= 3


@pytest.mark.parametrize("selection", ["coverage", "both"])
def test_max_steps_stops_it(selection):
    points, labels = noisy()
    found, steps, predicted = grown(points, labels, max_steps=3, selection=selection)
    assert 0 < len(found.labels) <= 3 and (predicted == labels)[steps < len(found.labels)].all()
    assert found.default == np.bincount(labels[steps == len(found.labels)]).argmax()
    assert found.notes == [
        f"The list stopped at max_steps, with {np.mean(predicted == labels):.1%} of the training rows right."
    ]


def test_it_stops_as_soon_as_it_reaches_the_target_accuracy():
    points, labels = noisy()
    found, _, predicted = grown(points, labels, target_accuracy=0.9)
    shorter = grown(points, labels, max_steps=len(found.labels) - 1)[2]
    assert np.mean(shorter == labels) < 0.9 <= np.mean(predicted == labels) < 1
    assert "target_accuracy" in found.notes[0]
    assert not len(grown(points, labels, target_accuracy=0.5)[0].labels)


def test_class_weights_settle_identical_rows():
    table, labels = [[0]] * 3 + [[1]] * 6, [0, 0, 1] + [0] * 6
    for class_weight, expected in ((None, 0), ("balanced", 1), ({"1": 3.0}, 1)):
        model = AsymmetricClassifier(strategy="strict", edit=False, class_weight=class_weight).fit(table, labels)
        assert model.predict([[0], [1]]).tolist() == [expected, 0]


def test_the_validation_rows_choose_the_class():
    points, labels = np.arange(6.0)[:, None], [0, 0, 1, 0, 1, 1]
    for label in (0, 1):  # both hyperplanes leave 2.5 unclaimed, which is an error for its own class's
        validation = np.array([[2.5]]), np.array([label])
        assert grown(points, labels, validation, selection="validation")[0].labels[0] == 1 - label


def test_the_seed_picks_the_held_out_rows():
    points, labels = noisy()
    lists = {tuple(grown(points, labels, selection="validation", random_state=seed)[0].labels) for seed in range(3)}
    assert len(lists) > 1


def test_both_takes_turns_and_leaves_no_step_that_could_go():
    points, labels = noisy()
    found, _, _ = grown(points, labels, selection="both")
    features = learn_features(as_columns(points))
    margins = found.weights @ Encoder(features, found.terms).encode(points).T + found.biases[:, None]
    assert set(found.labels[:2]) == {0, 1}
    for step in range(len(margins)):
        outcomes = np.delete(np.append(found.labels, found.default), step)
        assert (outcomes[first_claims(np.delete(margins, step, axis=0))] != labels).any()


def test_l1_makes_planes_sparser():
    points, labels = noisy()
    used = [(grown(points, labels, l1=l1)[0].weights != 0).mean() for l1 in (0, 3, 100)]
    assert used[0] > used[1] > used[2]


def test_progress_rises_to_one():
    shares = []
    grown(*noisy(), progress=shares.append)
    assert shares == sorted(shares) and shares[0] > 0 and shares[-1] == 1 and len(shares) > 3


def test_a_table_too_large_is_refused():
    with pytest.raises(TooLarge, match="strategy='auto'"):
        grown(np.arange(25_000.0)[:, None], np.arange(25_000) % 500)


def needed(thresholds, labels):
    """Of steps that each claim x > threshold, before the default label 0."""
    points = np.arange(6.0)[:, None]
    return needed_steps(points, np.ones((len(labels), 1)), -np.array(thresholds), np.array(labels), 0).tolist()


def test_a_step_goes_when_a_later_one_or_the_default_does_its_work():
    assert needed([4.5, 2.5], [1, 1]) == [1]
    assert needed([4.5, 2.5], [1, 0]) == [0]


def test_a_step_stays_when_another_class_would_take_its_rows():
    assert needed([4.5, 2.5], [0, 1]) == [0, 1]


def test_a_step_stays_when_its_rows_would_lie_on_a_later_hyperplane():
    assert needed([3.5, 4 - 1e-12], [1, 1]) == [0]


LINE = pd.DataFrame({"x": np.arange(6.0)}), list("aababb")


@pytest.mark.parametrize("rows", [pd.DataFrame({"x": [2.5]}), [{"x": 2.5, "other": 1}]])
def test_the_classifier_takes_the_users_validation_rows(rows):
    for label, first in ("ab", "ba"):
        classifier = AsymmetricClassifier(strategy="strict", selection="validation")
        model = classifier.fit(*LINE, X_val=rows, y_val=[label]).model_
        assert model.classes[model.steps[0].label] == first


@pytest.mark.parametrize(
    ("options", "given", "cause"),
    [
        ({"strategy": "auto", "selection": "coverage"}, {}, "Only the strict strategy"),
        ({"selection": "both"}, {}, "Only the strict strategy"),
        ({}, {"y_val": None}, "both X_val and y_val"),
        ({}, {"y_val": ["a", "b"]}, "1 rows and y_val 2 labels"),
        ({}, {"y_val": ["c"]}, "y_val: 'c' is not a class"),
        ({}, {"X_val": pd.DataFrame({"z": [1]})}, "X_val: The feature names should match"),
        ({}, {"X_val": [{"z": 1}]}, "Column 'x' is absent"),
        ({}, {"X_val": [{"x": "far"}]}, "In the validation rows: Row 0, column 'x'"),
    ],
)
def test_validation_rows_that_cannot_be_used_are_refused(options, given, cause):
    classifier = AsymmetricClassifier(**{"strategy": "strict", "selection": "validation"} | options)
    with pytest.raises(InvalidInput, match=cause):
        classifier.fit(*LINE, **{"X_val": pd.DataFrame({"x": [1]}), "y_val": ["a"]} | given)
