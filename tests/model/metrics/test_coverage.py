import numpy as np
import pytest

from lunecut.model.metrics.coverage import count_coverage, coverage_of
from lunecut.model.metrics.scores import Scores


def covered(rows, chance_of_outcome, seed=0, bias=0.0):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(bias - 1.5 * rng.normal(size=rows)))
    answered = Scores((risk > 0.5).astype(int), np.column_stack([1 - risk, risk]))
    return coverage_of(["good", "bad"], count_coverage(answered, rng.random(rows) < chance_of_outcome(risk)))


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.97, 1])
def test_outcomes_that_come_at_random_are_not_lopsided(share):
    assert not any(covered(rows, lambda _: share, seed).is_lopsided for rows in (1, 30, 3000) for seed in range(100))


def test_outcomes_of_one_label_alone_are_lopsided():
    found = covered(200, lambda risk: risk <= 0.5)
    assert found.is_lopsided and [(one.label, one.share) for one in found.labels] == [("good", 1), ("bad", 0)]
    assert sum(one.rows for one in found.labels) == 200 and "of the others" in found.summary
    assert covered(5000, lambda risk: np.where(risk > 0.5, 0.7, 1)).is_lopsided


def test_outcomes_that_follow_the_probability_are_lopsided_though_all_rows_have_one_label():
    found = covered(3000, lambda risk: risk < 0.02, bias=6)
    assert len(found.labels) == 1 and found.is_lopsided and "with a confidence of" in found.summary
