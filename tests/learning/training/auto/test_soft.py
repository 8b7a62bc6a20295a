"""The loss that a list is fitted by: its slopes, and that it is the reading that is served."""

import numpy as np
import pytest

from lunecut.core.rounding import roundest
from lunecut.learning.training.auto.planes import Objective, Planes
from lunecut.learning.training.auto.quadratic import Quadratic
from lunecut.learning.training.auto.soft import SHARPNESS
from lunecut.model.soft_list import SoftList, SoftShares

FLOOR = 0.05


def case(classes, steps=5, rows=128):
    rng = np.random.default_rng(classes)
    points = np.column_stack([rng.normal(size=(rows, 6)), np.ones(rows)]).astype(np.float32)
    targets = np.ascontiguousarray(rng.dirichlet(np.ones(classes), rows).T, np.float32)
    objective = Objective(points, targets, FLOOR, np.zeros(7, np.float32), rng)
    planes = Planes(rng.normal(0, 0.5, (steps, 7)).astype(np.float32), np.arange(steps + 1) % classes)
    return objective, planes


def served(margins, labels, classes):
    shares = (np.eye(classes)[labels] + FLOOR**2) / (1 + classes * FLOOR**2)
    calibration = SoftShares(sharpness=[SHARPNESS] * len(margins), shares=shares.tolist(), root=True)
    calibrator = SoftList(calibration, labels)
    return calibrator.chances(margins.astype(np.float64))


@pytest.mark.parametrize("classes", [2, 4])
def test_the_probabilities_are_the_served_ones_and_the_slopes_their_finite_differences(classes):
    objective, planes = case(classes)
    margins = objective.margins(planes)
    chances, slopes = objective.chances(margins, planes.labels), objective.slopes(margins, planes.labels)
    assert chances == pytest.approx(served(margins, planes.labels, classes), abs=1e-4)
    for step, nudge in enumerate(1e-6 * np.eye(len(planes))[:, :, None]):
        up, down = (np.log(served(margins + sign * nudge, planes.labels, classes)) for sign in (1, -1))
        assert slopes[step] == pytest.approx(-(objective.targets * (up - down)).sum(axis=0) / 2e-6, abs=2e-4)


def test_the_curvature_of_two_classes_is_fishers_information():
    objective, planes = case(2)
    margins = objective.margins(planes)
    chances, found = served(margins, planes.labels, 2), objective.curvatures(margins, planes.labels)
    for step, nudge in enumerate(1e-6 * np.eye(len(planes))[:, :, None]):
        moves = (served(margins + nudge, planes.labels, 2) - served(margins - nudge, planes.labels, 2)) / 2e-6
        assert found[step] == pytest.approx((moves**2 / chances).sum(axis=0), abs=2e-4)


def test_a_tables_price_is_what_the_best_plane_without_it_loses():
    objective, planes = case(2, steps=1, rows=1024)
    quadratic = Quadratic(objective, planes.weights[0], np.full(1024, 0.2, np.float32), np.arange(6) // 2)
    prices = quadratic.prices(np.eye(6), np.array([0, 2, 4, 6]), np.zeros(3, bool))
    kept = np.arange(6) // 2 != prices.argmin()
    pulls = (quadratic.hessian @ quadratic.weights)[kept]
    explained = pulls @ np.linalg.solve(quadratic.hessian[kept][:, kept], pulls)
    assert prices.min() == pytest.approx(quadratic.whole * (quadratic.whole / explained - 1) / 2)


@pytest.mark.parametrize(
    ("number", "low", "high", "found"),
    [
        (123.4, 90, 130, 100),
        (123.4, 121, 127, 125),
        (123.4, 123.3, 123.45, 123.4),
        (-0.2, -1, 3, 0),
        (-47, -52, -41, -50),
    ],
)
def test_the_roundest_number_in_a_range(number, low, high, found):
    assert roundest(number, low, high) == found
