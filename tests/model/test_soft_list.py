import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from lunecut.errors import InvalidInput
from lunecut.model.soft_list import LEAD, SoftList, SoftShares
from lunecut.model.walk import first_claims

WILD = [0.0, 1e-300, -1e-300, 1e308, -1e308, np.inf, -np.inf, np.nan]


def random_case(seed, steps, classes, rows):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(classes, 0.3), steps + 1)
    calibration = SoftShares(sharpness=(10 ** rng.uniform(-1, 1, steps)).tolist(), shares=shares.tolist())
    calibration.check([0] * (steps + 1), classes)
    return calibration, rng.integers(classes, size=steps + 1), rng.normal(-1, 2, (steps, rows))


def soft_list(calibration, margins):
    """One row's probabilities, by the definition."""
    reach, total = 1.0, 0.0
    for sharpness, margin, shares in zip(calibration.sharpness, margins, calibration.shares, strict=False):
        total += reach * expit(sharpness * margin) * np.array(shares)
        reach *= expit(-sharpness * margin)
    return total + reach * np.array(calibration.shares[-1])


cases = given(st.integers(0, 10**6), st.sampled_from([0, 1, 3, 200]), st.integers(1, 5), st.sampled_from([1, 7, 150]))
quickly = settings(max_examples=60)


@quickly
@cases
def test_probabilities_are_the_soft_list_unless_that_favours_another_class(seed, steps, classes, rows):
    calibration, labels, margins = random_case(seed, steps, classes, rows)
    claims = first_claims(margins)
    found = SoftList(calibration, labels).probabilities(margins, claims)
    for row in range(min(rows, 7)):
        soft, label = soft_list(calibration, margins[:, row]), labels[claims[row]]
        if soft[label] > np.delete(soft, label).max(initial=0) + 3 * LEAD:
            assert found[row] == pytest.approx(soft)
        else:
            assert 0 < found[row, label] - np.delete(found[row], label).max() <= 3 * LEAD


@quickly
@cases
def test_the_label_leads_and_is_the_confidence_whatever_the_margins(seed, steps, classes, rows):
    calibration, labels, margins = random_case(seed, steps, classes, rows)
    rng = np.random.default_rng(seed)
    margins = np.where(rng.random(margins.shape) < 0.2, rng.choice(WILD, margins.shape), margins)
    before, calibrator, claims = margins.copy(), SoftList(calibration, labels), first_claims(margins)
    found = calibrator.probabilities(margins, claims)
    assert ((found >= 0) & (found <= 1)).all() and found.sum(axis=1) == pytest.approx(1)
    assert (found.astype(np.float32).argmax(axis=1) == labels[claims]).all()
    assert calibrator.confidence(margins, claims) == pytest.approx(found.max(axis=1))
    assert calibrator.confidence(margins[:, :1], claims[:1]) == pytest.approx(found[0].max())
    for count in (1, rows):
        confidence, probabilities = calibrator.both(margins[:, :count], claims[:count])
        assert confidence.tolist() == calibrator.confidence(margins[:, :count], claims[:count]).tolist()
        assert probabilities == pytest.approx(found[:count]) and probabilities.min() >= 0
    np.testing.assert_array_equal(margins, before)


def test_rows_keep_their_order_where_they_are_moved_and_where_no_step_claims():
    calibrator = SoftList(SoftShares(sharpness=[1.0], shares=[[0.3, 0.7], [0.99, 0.01]]), np.array([1, 0]))
    margins = np.linspace(-20, 20, 401)[None]
    assert (np.diff(calibrator.probabilities(margins, first_claims(margins))[:, 1]) > 0).all()


def test_no_rows():
    calibration, labels, margins = random_case(0, 2, 3, 0)
    calibrator, claims = SoftList(calibration, labels), np.zeros(0, np.intp)
    assert calibrator.probabilities(margins, claims).shape == (0, 3)
    assert calibrator.confidence(margins, claims).shape == (0,)


@pytest.mark.parametrize(
    "fault",
    [
        {"sharpness": [0.0]},
        {"sharpness": [1e300]},
        {"sharpness": [float("nan")]},
        {"sharpness": []},
        {"shares": [[1.0, 0.0]]},
        {"shares": [[1.0], [0.5, 0.5]]},
        {"shares": [[0.0, 0.0], [0.5, 0.5]]},
        {"shares": [[1.5, -0.5], [0.5, 0.5]]},
    ],
)
def test_an_unusable_calibration_is_refused(fault):
    sound = {"sharpness": [1.0], "shares": [[1.0, 0.0], [0.5, 0.5]]}
    SoftShares.checked(sound).check([1, 0], 2)
    with pytest.raises((InvalidInput, ValueError)):
        SoftShares.checked(sound | fault).check([1, 0], 2)
