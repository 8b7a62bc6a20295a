"""A block is up to WIDTH points stored column by column: block b of `blocks` is its rows b·d to (b + 1)·d."""

import numpy as np

from lunecut.skeleton.compiled import Floats, helper
from lunecut.skeleton.lanes import WIDTH, Lanes, add_square, empty_lanes, first_lane, lane_zero, load, spread


def empty_blocks(points: int, columns: int) -> Floats:
    """Room for this many points."""
    return empty_lanes(int(np.ceil(points / WIDTH)) * columns)


@helper
def put(blocks: Floats, place: int, points: Floats, p: int) -> None:
    """Copy point p to lane `place % WIDTH` of block `place // WIDTH`."""
    columns = points.shape[1]
    for column in range(columns):
        blocks[place // WIDTH * columns + column, place % WIDTH] = points[p, column]


@helper
def lanes_below(count: int) -> int:
    """The bits of the first `count` lanes."""
    return (1 << min(max(count, 0), WIDTH)) - 1


@helper
def least_lane(values: Floats, row: int, lanes: int) -> int:
    """Which of these lanes holds the least of `values[row]`."""
    best, least = first_lane(lanes), np.inf
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - 1
        best = lane if values[row, lane] < least else best
        least = min(least, values[row, lane])
    return int(best)


@helper
def distances(blocks: Floats, block: int, points: Floats, p: int) -> Lanes:
    """Squared distances from point p to a block. Coordinate differences lose no digits far from the origin."""
    columns = points.shape[1]
    total = spread(0.0)
    for column in range(columns):
        # In this order the load folds into the subtraction, and the sums never leave their registers.
        total = add_square(total, points[p, column] - load(blocks, block * columns + column))
    return total


@helper
def distance(points: Floats, p: int, q: int) -> float:
    """The squared distance between two points, rounded exactly as in `distances`."""
    total = spread(0.0)
    for column in range(points.shape[1]):
        total = add_square(total, points[p, column] - points[q, column])
    return float(lane_zero(total))
