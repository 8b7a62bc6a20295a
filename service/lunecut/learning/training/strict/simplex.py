"""Minimise a sum of hinges, Σ cost · max(0, level − vector·z), by the simplex method.

The minimum lies at a vertex, where as many hinges are at their kink as z has entries. Those are the *basis*. A pivot
frees one of them and follows that *edge* for as long as the sum falls, past any number of other kinks.

A list needs thousands of small programmes, each close to the last. docs/benchmarks/strict.md times this beside HiGHS.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lunecut.core.kernels import kernel
from lunecut.core.records import Floats, Integers, Mask

# As in a CSR matrix: where each vector starts, and its entries' places and values. Unsigned indices are not wrapped.
Sparse: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]

NO_KEY = -1
TIE_BREAK = 1e-8  # levels are raised by up to this, or the many hinges that meet at one vertex could stall the pivots
MIN_RATE = 1e-9  # along an edge of length 1. A hinge that moves less is parallel to it.
MIN_SLOPE = 1e-12  # of the largest cost. A gentler edge is rounding.
MAX_DRIFT = 1e-9  # of the inverse, before it is computed afresh
NEVER = 1e300  # the kernels assume that there is no infinity


class Simplex:
    """Hinges that come and go, each with the caller's key, and the basis at which their sum was last least.

    Only the entries of z that are in `free` move. The others are 0, so a wide table costs only what it uses.
    """

    def __init__(self, size: int) -> None:
        self.keys: Integers = np.empty(0, np.intp)
        self.free: Integers = np.empty(0, np.intp)
        self.vectors, self.levels = np.empty((0, size)), np.empty(0)
        self._basis: Integers = np.empty(0, np.intp)
        self._edges = np.empty((0, 0))
        self._tie_breaks, self._rng = np.empty(0), np.random.default_rng(0)

    def add(self, keys: Integers | int, vectors: Floats, levels: Floats | float) -> None:
        self.keys = np.append(self.keys, np.broadcast_to(keys, len(vectors)))
        self.levels = np.append(self.levels, np.broadcast_to(levels, len(vectors)))
        self.vectors = np.concatenate([self.vectors, vectors])
        self._tie_breaks = np.append(self._tie_breaks, self._rng.uniform(0, TIE_BREAK, len(vectors)))

    def keep(self, wanted: Mask) -> None:
        """Drops the other hinges, but for those of the basis."""
        wanted[self._basis] = True
        self._basis = (np.cumsum(wanted) - 1)[self._basis]
        self.keys, self.vectors = self.keys[wanted], self.vectors[wanted]
        self.levels, self._tie_breaks = self.levels[wanted], self._tie_breaks[wanted]

    def axes(self, entries: Integers) -> Floats:
        """The unit vectors of these entries of z."""
        return np.asarray(entries[:, None] == np.arange(self.vectors.shape[1]), np.float64)

    def release(self, entries: Integers) -> None:
        """Lets these entries move. Each joins the basis as a hinge at 0 with NO_KEY, which must cost nothing."""
        self.free = np.append(self.free, entries)
        self._basis = np.append(self._basis, len(self.keys) + np.arange(len(entries)))
        self.add(NO_KEY, self.axes(entries), 0.0)
        self._invert()

    def minimise(self, costs: Floats) -> tuple[Floats, Floats]:
        """z, and the dual solution: for each hinge, from 0 to its cost, how hard it pulls z along its vector."""
        for attempt in range(3):
            hinges, levels = _compressed(self.vectors, self.free), self.levels + self._tie_breaks
            costs = np.append(costs, np.zeros(len(levels) - len(costs)))  # `_invert` may have added hinges
            pulls = _descend(hinges, levels, costs, self._basis, self._edges, MIN_SLOPE * costs.max())
            z = np.zeros(self.vectors.shape[1])
            z[self.free] = self._edges.sum(axis=0)
            if attempt == 2 or np.abs(self.vectors[self._basis] @ z - 1).max() < MAX_DRIFT:
                break
            self._invert()
        z[self.free] = self.levels[self._basis] @ self._edges
        return z, pulls

    def _invert(self) -> None:
        """Edge i raises hinge i of the basis by 1, and leaves the others at their kinks."""
        try:
            self._edges = np.ascontiguousarray(np.linalg.inv(self.vectors[np.ix_(self._basis, self.free)].T))
        except np.linalg.LinAlgError:  # rounding let a parallel hinge in, so start again from z = 0
            entries, self.free, self._basis = self.free, self.free[:0], self._basis[:0]
            self.release(entries)


@kernel
def _compressed(vectors: Floats, free: Integers) -> Sparse:
    room = len(vectors) * len(free) + 1
    starts, places, values = np.empty(len(vectors) + 1, np.uint32), np.empty(room, np.uint32), np.empty(room)
    starts[0] = filled = 0
    for hinge in range(len(vectors)):
        for place in range(len(free)):
            places[filled], values[filled] = place, vectors[hinge, free[place]]
            filled += values[filled] != 0
        starts[hinge + 1] = filled
    return starts, places, values


@kernel
def _descend(hinges: Sparse, levels: Floats, costs: Floats, basis: Integers, edges: Floats, least: float) -> Floats:
    """Pivots `basis` and `edges` until no edge falls more steeply than `least`. Returns the hinges' pulls."""
    count, size = len(levels), len(basis)
    z, gradient, edge, slopes, lengths = np.empty(size), np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    shortfalls, rates, steps, pulls = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    sides = np.empty(count)  # 1 if the hinge falls short, −1 if it is met, and 0 in the basis
    queue = np.empty(count, np.uint32)
    for place in range(size):
        z[place] = gradient[place] = edge[place] = 0.0
    for i in range(size):
        for place in range(size):
            z[place] += levels[basis[i]] * edges[i, place]
    for hinge in range(count):
        shortfalls[hinge] = levels[hinge] - _dot(hinges, hinge, z)
        sides[hinge] = 1.0 if shortfalls[hinge] > 0 else -1.0
    for i in range(size):
        sides[basis[i]] = shortfalls[basis[i]] = 0.0
    for hinge in range(count):
        if sides[hinge] > 0:
            _add(hinges, hinge, -costs[hinge], gradient)

    entering, leaving = 0, size
    for _ in range(50 * size + 1000):  # it takes a few times `size`, unless rounding sends it in circles
        # One pass over the edges finishes the last pivot and finds the steepest.
        steepest, chosen = least * least, size
        for i in range(size):
            factor = 0.0 if i == leaving or leaving == size else _dot(hinges, entering, edges[i])
            slope = length = 0.0
            for place in range(size):
                entry = edges[i, place] - factor * edge[place]
                edges[i, place] = entry
                slope += entry * gradient[place]
                length += entry * entry
            slopes[i], lengths[i] = slope, length
            fall = max(-slope, slope - costs[basis[i]])  # backwards, the freed hinge falls short
            if fall > 0 and fall * fall > steepest * length:
                steepest, chosen = fall * fall / length, i
        if (leaving := chosen) == size:
            break
        unit = (1.0 if slopes[leaving] < 0 else -1.0) / np.sqrt(lengths[leaving])
        for place in range(size):
            edge[place] = unit * edges[leaving, place]
        for hinge in range(count):
            rates[hinge] = _dot(hinges, hinge, edge)

        # Pass the kinks on the edge in turn. Each makes it less steep, and the one that stops the fall enters.
        fall = np.sqrt(steepest) - least
        ahead = _kinks_ahead(shortfalls, sides, rates, costs, fall, steps, queue)
        if not ahead:
            break
        while fall >= 0 and ahead:
            nearest = 0
            for place in range(1, ahead):
                nearest = place if steps[queue[place]] < steps[queue[nearest]] else nearest
            entering, ahead = int(queue[nearest]), ahead - 1
            queue[nearest] = queue[ahead]
            fall -= costs[entering] * abs(rates[entering])
            _add(hinges, entering, sides[entering] * costs[entering], gradient)
            sides[entering] = -sides[entering]

        step, freed = steps[entering], basis[leaving]
        for hinge in range(count):
            shortfalls[hinge] -= step * rates[hinge]
        if sides[entering] > 0:
            _add(hinges, entering, costs[entering], gradient)
        if unit < 0:
            _add(hinges, freed, -costs[freed], gradient)
        sides[freed], sides[entering], basis[leaving] = 1.0 if unit < 0 else -1.0, 0.0, entering
        for place in range(size):
            edges[leaving, place] = edge[place] = edge[place] / rates[entering]

    for hinge in range(count):
        pulls[hinge] = costs[hinge] if sides[hinge] > 0 else 0.0
    for i in range(size):
        pulls[basis[i]] = slopes[i]
    return pulls


@kernel
def _kinks_ahead(
    shortfalls: Floats,
    sides: Floats,
    rates: Floats,
    costs: Floats,
    fall: float,
    steps: Floats,
    queue: NDArray[np.uint32],
) -> int:
    """Fills `steps` with the distance to each kink. Queues those up to the first that would stop the fall alone."""
    for hinge in range(len(steps)):
        rate = sides[hinge] * rates[hinge]
        step = max(sides[hinge] * shortfalls[hinge], 0.0) / max(rate, MIN_RATE)
        steps[hinge] = step if rate > MIN_RATE else 2 * NEVER
    farthest, found, queued = NEVER, 0, 0
    for hinge in range(len(steps)):
        if steps[hinge] <= farthest:
            queue[found] = hinge
            found += 1
            if costs[hinge] * abs(rates[hinge]) > fall:
                farthest = steps[hinge]
    for place in range(found):
        queue[queued] = queue[place]
        queued += steps[queue[place]] <= farthest
    return queued


@kernel
def _dot(hinges: Sparse, hinge: int, other: Floats) -> float:
    starts, places, values = hinges
    total = 0.0
    for entry in range(starts[hinge], starts[hinge + 1]):
        total += values[entry] * other[places[entry]]
    return total


@kernel
def _add(hinges: Sparse, hinge: int, factor: float, total: Floats) -> None:
    starts, places, values = hinges
    for entry in range(starts[hinge], starts[hinge + 1]):
        total[places[entry]] += factor * values[entry]
