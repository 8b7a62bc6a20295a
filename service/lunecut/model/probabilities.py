"""From a row's margins to class probabilities."""

import numpy as np

from lunecut.records import Floats, Integers, Record


class Calibration(Record):
    shares: list[list[float]]
    """For each step and then the default, the share of each class."""

    def check(self, steps: int, classes: int) -> None:
        if len(self.shares) != steps + 1 or any(len(row) != classes for row in self.shares):
            raise ValueError("the calibration does not fit the steps and classes")


class Calibrator:
    def __init__(self, calibration: Calibration, labels: Integers) -> None:
        """`labels` holds the class of each step and then the default's."""
        self.shares = np.array(calibration.shares)
        self.labels = labels

    def probabilities(self, margins: Floats, steps: Integers) -> Floats:
        """(rows, classes), from (steps, rows) margins and the step that claimed each row."""
        return self.shares[steps]

    def confidence(self, margins: Floats, steps: Integers) -> Floats:
        """The probability of each row's label."""
        return self.shares[steps, self.labels[steps]]
