"""Compact regions of points, in which work that is quadratic or worse is done apart."""

from dataclasses import dataclass

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.records import Integers


@dataclass(frozen=True)
class Partition:
    """Points cut across their widest direction again and again, into compact regions of at most a given size."""

    direction: Singles | None = None
    level: float = 0.0
    lower_count: int = 0
    sides: tuple["Partition", ...] = ()

    @classmethod
    def of(cls, points: Singles, size: int) -> "Partition":
        if (pieces := -(-len(points) // size)) <= 1:
            return cls()
        sample = points[:: len(points) // 1024 + 1]
        sample = sample - sample.mean(axis=0)
        direction = np.cos(np.arange(points.shape[1]), dtype=np.float32)
        for _ in range(8):  # power iteration
            direction = (sample @ direction) @ sample + np.float32(1e-9) * direction
            direction /= np.abs(direction).sum()
        along, count = points @ direction, len(points) * (pieces // 2) // pieces
        order = np.argsort(along, kind="stable")
        sides = tuple(cls.of(points[np.sort(side)], size) for side in np.split(order, [count]))
        return cls(direction, float(along[order[count]]), count, sides)

    def regions(self, points: Singles, are_new: bool = False) -> list[Integers]:
        """The sorted rows in each region. The points that were cut are parted by count, so that ties are parted too."""
        if self.direction is None:
            return [np.arange(len(points))]
        along = points @ self.direction
        count = np.count_nonzero(along < self.level) if are_new else self.lower_count
        halves = map(np.sort, np.split(np.argsort(along, kind="stable"), [count]))
        return [
            half[rows]
            for half, side in zip(halves, self.sides, strict=True)
            for rows in side.regions(points[half], are_new)
        ]
