import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lunecut import AsymmetricClassifier, SkeletonEditor
from lunecut.data.cells.frames import as_groups
from lunecut.errors import InvalidInput

KEYS = [2**62, 2**62 + 1, None, 2**62]


@pytest.mark.parametrize(
    "keys", [KEYS, pd.Series(KEYS, dtype="Int64"), pa.array(KEYS), ["b", "a", None, "b"], np.array([2, 1, np.nan, 2])]
)
def test_keys_of_any_type_become_groups(keys):
    assert as_groups(keys, 4).tolist() == [0, 1, -1, 0]


@pytest.mark.parametrize("estimator", [AsymmetricClassifier, SkeletonEditor])
def test_an_estimator_takes_one_group_for_each_row(estimator):
    X = np.random.default_rng(0).normal(size=(40, 2))
    assert estimator().fit(X, X[:, 0] > 0, groups=np.arange(40) // 2).classes_.tolist() == [False, True]
    for wrong in (np.arange(39), "customer_id"):
        with pytest.raises(InvalidInput, match="one group for each of the 40 rows"):
            estimator().fit(X, X[:, 0] > 0, groups=wrong)
