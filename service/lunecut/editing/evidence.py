"""What the other rows say of each row's class. No source sees the label of the row that it judges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunecut.editing.cells import Cells
from lunecut.editing.ridge import kernel_shares, ridge_shares
from lunecut.editing.trees import tree_shares
from lunecut.editing.walks import skeleton_shares
from lunecut.records import Floats, Integers
from lunecut.skeleton.compiled import in_threads
from lunecut.skeleton.graph import distinct_skeleton

SOURCES = 5
PART_SITES = 4096
SHORTLIST = 8
MAX_LINEAR_TERMS = 1024


@dataclass(frozen=True)
class Evidence:
    """Class shares from each source. Only a cell's likeliest classes are held, so many classes cost no memory."""

    shortlist: Integers
    """(cells, up to SHORTLIST): class codes."""
    shares: NDArray[np.float32]
    """(SOURCES, cells, up to SHORTLIST)"""
    class_count: int

    def of(self, cells: Integers) -> Floats:
        """(SOURCES, classes, cells)"""
        shares = np.zeros((SOURCES, self.class_count, len(cells)))
        shares[:, self.shortlist[cells], np.arange(len(cells))[:, None]] = self.shares[:, cells]
        return shares


def gather_evidence(
    cells: Cells, scale: bool, max_neighbors: int, progress: Callable[[float], None]
) -> tuple[Evidence, Integers]:
    """The evidence on every cell, and the skeleton's edges between sites."""
    width = min(SHORTLIST, cells.class_count)
    shortlist, shares = np.empty((len(cells), width), np.int16), np.empty((SOURCES, len(cells), width), np.float32)

    def fill(sites: Integers) -> Integers:
        part, places = cells.at(sites)
        found, edges = _examine(part, scale, max_neighbors)
        likeliest = np.argpartition(-found.sum(axis=0), width - 1, axis=1)[:, :width]
        shortlist[places], shares[:, places] = likeliest, np.take_along_axis(found, likeliest[None], axis=2)
        return sites.astype(np.int32)[edges]

    parts, edges = _parts(cells.points, np.arange(len(cells.points))), []
    for found in in_threads(fill, parts):
        edges.append(found)
        progress(len(edges) / len(parts))
    return Evidence(shortlist, shares, cells.class_count), np.concatenate(edges)


def _examine(cells: Cells, scale: bool, max_neighbors: int) -> tuple[NDArray[np.float32], Integers]:
    """(SOURCES, cells, classes) and the Gabriel edges, for a table of at most PART_SITES sites."""
    evened = _evened(cells.points)
    terms = evened.astype(np.float32)
    by_trees, importance = tree_shares(cells, terms)
    space = evened * np.sqrt(importance / (importance.mean() + 1e-12) + 0.05) if scale else cells.points
    groups, edges = distinct_skeleton(space, 1.0, max_neighbors)
    edges = np.argsort(groups)[edges]
    space = _unit(space)
    shares = [
        skeleton_shares(cells, space, edges),
        by_trees,
        ridge_shares(cells, terms[:, np.argsort(-importance, kind="stable")[:MAX_LINEAR_TERMS]]),
        *kernel_shares(cells, space.astype(np.float32)),
    ]
    return np.array(shares, np.float32).clip(-0.5, 1.5), edges


def _evened(points: Floats) -> Floats:
    """Each column as the mean of its standardised values and ranks, which tames long tails and keeps sites apart.

    A column of two values becomes 0 and 1, so that a rare category does not dominate distances.
    """
    evened = np.zeros(points.shape, order="F")
    for column, values in zip(evened.T, points.T, strict=True):
        distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(distinct) <= 2:
            column[:] = places
            continue
        for measure in (distinct / max(-distinct[0], distinct[-1]), np.cumsum(counts) - counts / 2):
            measure = measure - measure @ counts / len(values)
            column += (measure / np.sqrt(measure**2 @ counts / len(values))).clip(-4, 4)[places] / 2
    return np.ascontiguousarray(evened)


def _unit(points: Floats) -> Floats:
    """Centred, and shrunk to a size whose squares cannot overflow."""
    points = points / (np.abs(points).max() or 1.0)
    points -= points.mean(axis=0)
    return points / (np.abs(points).max() or 1.0)  # type: ignore[no-any-return]


def _parts(points: Floats, sites: Integers) -> list[Integers]:
    """Compact groups of at most PART_SITES sites, cut across the direction in which they spread most."""
    if len(sites) <= PART_SITES:
        return [np.sort(sites)]
    sample = _unit(points[sites[:: len(sites) // 1024]])
    sample = np.clip(sample, *np.quantile(sample, [0.01, 0.99], axis=0))
    sample = _unit(sample)
    direction = np.random.default_rng(0).normal(size=points.shape[1])
    for _ in range(8):
        direction = sample.T @ (sample @ direction) + 1e-9 * direction
        direction /= np.abs(direction).sum()
    pieces = -(-len(sites) // PART_SITES)
    cut = len(sites) * (pieces // 2) // pieces
    order = np.argpartition(points[sites] @ direction, cut)
    return _parts(points, sites[order[:cut]]) + _parts(points, sites[order[cut:]])
