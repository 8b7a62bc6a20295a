import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from lunecut import AsymmetricClassifier
from lunecut.core.options.training import TrainOptions
from lunecut.errors import InvalidInput

# As for scikit-learn's forests: repeating a row changes the folds and the random draws, so the fits are alike but not
# equal. test_a_weight_counts_as_that_many_rows compares them.
INEXACT = {"check_sample_weight_equivalence_on_dense_data": "the fit is randomised"}


@parametrize_with_checks([AsymmetricClassifier()], expected_failed_checks=lambda _: INEXACT)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    check(estimator)


def test_column_names_are_checked_as_in_scikit_learn():
    check_dataframe_column_names_consistency("AsymmetricClassifier", AsymmetricClassifier())


def test_the_parameters_are_the_training_options():
    assert AsymmetricClassifier().get_params() == TrainOptions().model_dump() | {"from_version": None, "set": None}


def customers(rows=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"plan": rng.choice(["basic", "plus", None], rows), "spend": rng.exponential(50, rows)})
    labels = np.where((frame.plan == "basic") & (frame.spend < 60), "left", "stayed")
    frame.loc[::10, "spend"] = np.nan
    return frame, labels


def test_a_frame_with_text_and_gaps():
    frame, labels = customers()
    assert cross_val_score(AsymmetricClassifier(), frame, labels, cv=2).mean() > 0.92


def test_unseen_categories_and_no_rows_can_be_predicted():
    frame, labels = customers()
    model = pickle.loads(pickle.dumps(AsymmetricClassifier().fit(frame, labels)))
    assert model.predict(pd.DataFrame({"plan": ["new", "basic"], "spend": [500.0, 5.0]})).tolist() == ["stayed", "left"]
    assert model.predict_proba(frame[:0]).shape == (0, 2)
    assert [feature.name for feature in model.model_.features] == ["plan", "spend"]
    assert model.n_steps_ == len(model.model_.steps)


def test_class_weights_may_be_keyed_as_the_labels_are():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(200, 2)), rng.random(200) < 0.3
    assert AsymmetricClassifier(class_weight={True: 50}).fit(points, labels).predict(points).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"max_steps": 0}, [0, 1, 0], "max_steps"),
        ({"l1": 1.0}, [0, 1, 0], "l1 belongs to the strict strategy"),
        ({"class_weight": {2: 1.0}}, [0, 1, 0], "'2'"),
        ({}, [0, 1], "3 rows but 2 labels"),
        ({}, [0.5, 1, 0], "continuous"),
        ({}, ["a", None, "b"], "row 1"),
        ({}, pd.Series(["a", 1, "b"]), "mix"),
    ],
)
def test_bad_input_names_its_cause(options, labels, message):
    with pytest.raises(InvalidInput, match=message):
        AsymmetricClassifier(**options).fit(np.eye(3), labels)
