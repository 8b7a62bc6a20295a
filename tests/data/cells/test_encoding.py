import numpy as np
import pandas as pd
import pytest

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.frames import as_columns, as_labels
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput
from lunecut.model.terms import MANY_ROWS, MAX_CATEGORY_TERMS, Encoder, Term, standard_terms

TRAINING = pd.DataFrame({"x": [1.0, 3.0, None, 11.0], "c": ["b", "a", "b", None], "same": 5})


def test_everything_is_learned_from_the_training_rows():
    features = learn_features(as_columns(TRAINING))
    assert (features[0].fill, features[0].low, features[0].high, features[1].categories) == (3, 1, 11, ["b", "a"])
    encoder = Encoder(features, standard_terms(features, raw_matrix(features, as_columns(TRAINING))))
    later = raw_matrix(features, as_columns(pd.DataFrame({"same": 0, "c": ["a", "new", None], "x": [None, 4.5, 99]})))
    np.testing.assert_equal(later[:, 1], [1, UNSEEN, np.nan])
    spread = np.std([1, 3, 3, 11])
    expected = [[-1.5 / spread, 1, 0, 1, 0], [0, 0, 0, 0, 0], [94.5 / spread, 0, 0, 0, 1]]
    np.testing.assert_allclose(encoder.encode(later), expected, atol=1e-12)


@pytest.mark.parametrize("times", [1, MANY_ROWS])
def test_clips_and_squares_follow_their_definition(times):
    features = learn_features(as_columns(TRAINING[["x"]]))
    terms = [Term(feature=0, kind="value", centre=2, scale=2, low=2, high=6), Term(feature=0, kind="square", centre=1)]
    raw, buffer = np.array([[0.0], [4.0], [9.0], [np.nan]] * times), np.getbufsize()
    np.testing.assert_equal(Encoder(features, terms).encode(raw), [[0, 1], [1, 9], [2, 64], [0.5, 4]] * times)
    assert np.isnan(raw[3, 0]) and np.getbufsize() == buffer


def test_very_many_categories_make_few_terms():
    columns = as_columns(pd.DataFrame({"c": [f"v{number}" for number in range(3000)]}))
    features = learn_features(columns)
    assert len(standard_terms(features, raw_matrix(features, columns))) == MAX_CATEGORY_TERMS


def test_lists_and_frames_give_the_same_kinds():
    rows = [[1, "a", True], [None, None, False], [2.5, 7, True]]
    for table in (rows, pd.DataFrame(rows)):
        numbers, texts, truths = as_columns(table).by_name.values()
        np.testing.assert_equal(numbers, [1, np.nan, 2.5])
        assert [texts.values[code] if code >= 0 else None for code in texts.codes] == ["a", None, "7"]
        assert truths.values == ["true", "false"]


def test_labels_are_sorted_and_unused_ones_dropped():
    classes, codes = as_labels(Categories(np.array([2, 0, 2]), ["z", "unused", "a"]))
    assert (classes.tolist(), codes.tolist()) == (["a", "z"], [0, 1, 0])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: as_columns([[1.0], [np.inf]]), "Row 1, column 'column_1'"),
        (lambda: as_labels(["a", None]), "row 1"),
        (lambda: raw_matrix(learn_features(as_columns(TRAINING)), as_columns(TRAINING[["x"]])), "'c' is absent"),
        (lambda: raw_matrix(learn_features(as_columns([[1], [2]])), as_columns([[None], ["many"]])), "Row 1"),
    ],
)
def test_bad_input_is_named(attempt, cause):
    with pytest.raises(InvalidInput, match=cause):
        attempt()
