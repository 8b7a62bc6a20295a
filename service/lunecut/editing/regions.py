"""A large table is judged region by region, so that time and memory grow in step with its rows."""

import numpy as np

from lunecut.editing.cells import Cells
from lunecut.editing.metric import unit_cloud
from lunecut.records import Floats, Integers

REGION_SITES = 4096
REGION_SHARES = 2**21  # cells × classes
SAMPLED_SITES = 1024


def split_regions(cells: Cells) -> list[Integers]:
    """Compact groups of sites, each sorted, found by cutting across the direction in which the sites spread most."""
    loads = np.bincount(cells.sites) * max(cells.class_count, 128)
    regions, waiting = [], [np.arange(len(cells.points))]
    while waiting:
        sites = waiting.pop()
        pieces = int(np.ceil(max(len(sites) / REGION_SITES, loads[sites].sum() / REGION_SHARES)))
        if pieces == 1:
            regions.append(sites)
            continue
        direction = _widest_direction(cells.points[sites[:: len(sites) // SAMPLED_SITES + 1]])
        cut = len(sites) * (pieces // 2) // pieces
        order = np.argpartition(cells.points[sites] @ direction, cut)
        waiting += [np.sort(sites[order[:cut]]), np.sort(sites[order[cut:]])]
    return regions


def _widest_direction(points: Floats) -> Floats:
    """Roughly the first principal axis, by power iteration, with outliers pulled in."""
    points = unit_cloud(points)
    points = unit_cloud(points.clip(*np.quantile(points, [0.01, 0.99], axis=0)))
    direction: Floats = np.random.default_rng(0).normal(size=(points.shape[1],))
    for _ in range(8):
        direction = points.T @ (points @ direction) + 1e-9 * direction
        direction /= np.abs(direction).sum()
    return direction
