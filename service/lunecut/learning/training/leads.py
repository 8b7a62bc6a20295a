"""The loss of a list whose probabilities follow its leads, as `model.probabilities` defines them, and its slopes.

Larger and smaller are rounded off over a `softness` in log odds, so that a step that nearly decides a row learns too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lunecut.core.kernels import ONE, Singles, compiled
from lunecut.core.records import Integers

FAR = np.float32(30)  # log odds past which single precision sees no more
HALF, ZERO = np.float32(0.5), np.float32(0)
# A block's gates stay in the cache, and its rows fill whole vectors. That halves the time of a list of 60 classes.
BLOCK_CELLS, VECTOR_ROWS = 2**20, 32


@dataclass(frozen=True)
class Reading:
    """How scorecards give classes: as a list, or without a default as a contest that the most points win."""

    labels: Integers
    default: int | None
    floor: float
    """The least probability of a class."""
    apart: int | None = None

    def chances(self, margins: Singles, classes: int, softness: float) -> Singles:
        """(classes, rows), for (steps, rows) margins in log odds."""
        shares = [self._forward(margins[:, rows], classes, softness)[0] for rows in self._blocks(margins, classes)]
        return np.hstack(shares) * np.float32(1 - classes * self.floor) + np.float32(self.floor)

    def loss(self, margins: Singles, targets: Singles, softness: float) -> tuple[float, Singles]:
        """The log loss on (classes, rows) counts, and its slope in each margin."""
        loss, slopes, span = 0.0, np.empty_like(margins), np.float32(1 - len(targets) * self.floor)
        for rows in self._blocks(margins, len(targets)):
            shares, room, gates = self._forward(margins[:, rows], len(targets), softness)
            chances = span * shares + np.float32(self.floor + 1e-30)
            loss -= float((targets[:, rows] * np.log(chances)).sum(dtype=np.float64))
            owed = targets[:, rows] * (span * shares / chances)
            slopes[:, rows] = _backward(self._by_lead(shares, room, owed), gates, self.labels, -ONE)
        return loss, slopes

    def curvatures(self, margins: Singles, targets: Singles, softness: float) -> Singles:
        """About how the loss bends in each margin: exactly Fisher's information for one step between two classes."""
        curvatures, span = np.empty_like(margins), np.float32(1 - len(targets) * self.floor)
        for rows in self._blocks(margins, len(targets)):
            shares, room, gates = self._forward(margins[:, rows], len(targets), softness)
            by_lead = np.square(span * shares) / (span * shares + np.float32(self.floor + 1e-30))
            by_lead *= (1 - shares if self.default is None else np.square(room)) * targets[:, rows].sum(axis=0)
            curvatures[:, rows] = _backward(by_lead, gates, self.labels, ONE)
        return curvatures

    def _blocks(self, margins: Singles, classes: int) -> Iterator[slice]:
        row_cells = len(margins) * (1 if self.default is None else classes)
        size = (BLOCK_CELLS // row_cells // VECTOR_ROWS + 1) * VECTOR_ROWS
        return (slice(start, start + size) for start in range(0, margins.shape[1], size))

    def _forward(self, margins: Singles, classes: int, softness: float) -> tuple[Singles, Singles, Singles]:
        """Each class's share, the slope of the logarithm of its weight in its lead, and the gates."""
        default = -1 if self.default is None else self.default
        leads, gates = _leads(np.ascontiguousarray(margins), self.labels, default, classes, np.float32(softness))
        if self.default is None:
            weights, room = np.exp(leads - leads.max(axis=0)), np.ones_like(leads)
        else:
            weights = 1 / (1 + np.exp(-leads))
            room = 1 - weights
        if self.apart is None:
            return weights / weights.sum(axis=0), room, gates
        shares = weights * (room[self.apart] / np.delete(weights, self.apart, 0).sum(axis=0))
        shares[self.apart] = weights[self.apart]
        return shares, room, gates

    def _by_lead(self, shares: Singles, room: Singles, owed: Singles) -> Singles:
        """The loss's slope in each lead. `owed` is minus its slope in the logarithm of each share."""
        if self.apart is None:
            return np.asarray((shares * owed.sum(axis=0) - owed) * room)
        rest, own = owed.sum(axis=0) - owed[self.apart], self.apart
        slopes: Singles = (shares * (rest / room[own].clip(1e-30)) - owed) * room
        slopes[own] = rest * shares[own] - owed[own] * room[own]
        return slopes


@compiled
def _leads(
    margins: Singles, labels: Integers, default: int, classes: int, softness: np.float32
) -> tuple[Singles, Singles]:
    """(classes, rows) leads, and (classes, steps, rows) gates: how far each step, and not those after it, sets one.

    In a contest, which has no default, a class meets only its own steps, so all classes share one layer of gates.
    """
    steps, rows = margins.shape
    leads = np.full((classes, rows), -FAR - softness, np.float32)
    gates = np.empty((classes if default >= 0 else 1, steps, rows), np.float32)
    if default >= 0:
        leads[default] = FAR + softness
    for label in range(classes):
        lead = leads[label]
        for step in range(steps - 1, -1, -1):
            if default < 0 and labels[step] != label:
                continue
            sign = ONE if labels[step] == label else -ONE
            own, gate = margins[step], gates[label if default >= 0 else 0, step]
            for row in range(rows):
                margin, later = min(max(own[row], -FAR), FAR), sign * lead[row]
                gate[row] = part = min(max(HALF + HALF * (margin - later) / softness, ZERO), ONE)
                lead[row] = sign * (part * margin + (ONE - part) * (later + softness * part))
    return leads, gates


@compiled
def _backward(by_lead: Singles, gates: Singles, labels: Integers, rival_sign: np.float32) -> Singles:
    """Deals (classes, rows) amounts out to the steps that set the leads. Overwrites them."""
    layers, steps, rows = gates.shape
    by_step = np.zeros((steps, rows), np.float32)
    for label in range(len(by_lead)):
        left = by_lead[label]
        for step in range(steps):
            if layers == 1 and labels[step] != label:
                continue
            sign = ONE if labels[step] == label else rival_sign
            own, gate = by_step[step], gates[label if layers > 1 else 0, step]
            for row in range(rows):
                taken = gate[row] * left[row]
                own[row] += sign * taken
                left[row] -= taken
    return by_step
