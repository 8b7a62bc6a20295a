"""The blend and the noise model recover what labels were drawn from."""

import numpy as np
import pytest
from scipy.special import softmax

from lunecut.learning.evidence.blend import Blend
from lunecut.learning.evidence.noise import Noise


def drawn(rates, steepness, rows=8000, shifts=0.0):
    """Log odds of the true class, and labels that went wrong at these rates."""
    rng = np.random.default_rng(0)
    scores = (steepness * rng.normal(size=(len(rates), rows)) + shifts).astype(np.float32)
    chances = rates.T @ softmax(scores, axis=0)
    return scores, (rng.random(rows) > np.cumsum(chances, axis=0)[:-1]).sum(axis=0), np.ones(rows)


def uniform(rate, classes):
    return (1 - rate) * np.eye(classes) + rate / (classes - 1) * (1 - np.eye(classes))


def test_the_blend_finds_the_useful_source_and_the_noise():
    scores, codes, weights = drawn(uniform(0.1, 3), 3)
    idle = np.random.default_rng(1).normal(size=scores.shape).astype(np.float32)
    blend = Blend.fitted(np.array([scores / 2, idle]), codes, weights)
    assert blend.weights == pytest.approx([2, 0], abs=0.15) and blend.noise == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize(("rate", "classes"), [(0.05, 2), (0.2, 2), (0.2, 5)])
def test_a_common_rate_is_recovered(rate, classes):
    assert Noise.fitted(*drawn(uniform(rate, classes), 5)).rates == pytest.approx(uniform(rate, classes), abs=0.03)


def test_missed_cases_of_a_rare_class_are_recovered():
    rates = np.array([[1, 0], [0.25, 0.75]])
    assert Noise.fitted(*drawn(rates, 5, shifts=np.array([[9], [0]]))).rates == pytest.approx(rates, abs=0.1)


def test_overlap_alone_blames_few_labels():
    scores, codes, weights = drawn(np.eye(2), 1.5)
    right = Noise.fitted(scores, codes, weights).posteriors(scores, codes)[codes, np.arange(len(codes))]
    assert np.mean(right < 0.5) < 0.01 < 0.15 < np.mean(scores.argmax(axis=0) != codes)
