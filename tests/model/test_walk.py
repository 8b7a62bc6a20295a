import numpy as np
import pytest

from lunecut.data.cells.feature import Feature
from lunecut.model.decision_list import TIE
from lunecut.model.terms import Term
from lunecut.model.walk import Walker, first_claims
from tests.model.lists import listed


def test_whole_points_give_exact_margins():
    features = [Feature(name=name, kind="numeric") for name in "ab"]
    ramps = [
        Term(feature=index, kind="value", low=low, high=high, centre=low, scale=high - low)
        for index, (low, high) in enumerate([(0.1, 0.7), (130.3, 171.9)])
    ]
    model = listed([([7.0, -7.0], TIE - 3)], features, ramps)
    walker = Walker(model.model_copy(update={"steps": [model.steps[0].model_copy(update={"spread": 1.0})]}))
    rows = np.array([[0, 0], [1, 200], [1, 0], [0, 200]], float)
    assert walker.folded and walker.margins(rows).tolist() == [[TIE - 3, TIE - 3, TIE + 4, TIE - 10]]


@pytest.mark.parametrize("rows", [0, 1, 50])
@pytest.mark.parametrize("steps", [0, 1, 5, 255, 256, 300])
def test_the_first_margin_above_zero_claims_a_row(steps, rows):
    margins = np.random.default_rng(steps).choice([-1, 0, np.nan, 1e-300], (steps, rows), p=[0.5, 0.25, 0.24, 0.01])
    margins[:1, 1:2] = 1
    wanted = [next((step for step, margin in enumerate(row) if margin > 0), steps) for row in margins.T]
    assert first_claims(margins).tolist() == wanted
