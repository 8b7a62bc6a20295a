import numpy as np

from lunecut.training.strict.redundancy import needed_steps

POINTS = np.arange(6.0)[:, None]


def needed(thresholds, labels):
    """Of steps that each claim x > threshold, before the default label 0."""
    return needed_steps(POINTS, np.ones((len(labels), 1)), -np.array(thresholds), np.array(labels), 0).tolist()


def test_a_step_goes_when_a_later_one_or_the_default_does_its_work():
    assert needed([4.5, 2.5], [1, 1]) == [1]
    assert needed([4.5, 2.5], [1, 0]) == [0]


def test_a_step_stays_when_another_class_would_take_its_rows():
    assert needed([4.5, 2.5], [0, 1]) == [0, 1]


def test_a_step_stays_when_its_rows_would_lie_on_a_later_hyperplane():
    assert needed([3.5, 4 - 1e-12], [1, 1]) == [0]
