"""Grow the list: one step for each class, and then steps split off from those that fit worst, while they pay."""

from dataclasses import dataclass, replace

import numpy as np

from lunecut.core.kernels import Singles
from lunecut.core.progress import Progress
from lunecut.core.records import Integers
from lunecut.learning.training.auto.lesson import in_proportion
from lunecut.learning.training.auto.planes import Objective, Planes
from lunecut.model.walk import first_claims

RARE_SHARE = 0.25  # of an equal share
PATIENCE = 3  # rounds without gain. New steps are drawn at random, so two often miss one that pays
MAX_ROUNDS = 16  # growing by a third, a list is past reading by then
MAX_WORK = 1e8  # weights moved by the refits, which bounds the time whatever the table
ADDED_SHARE, LEAST_ADDED = 1 / 3, 2  # so that a long list needs few rounds
TRIED_REMOVALS = 12  # of the steps that decide least; trying all would take time in the square of the length
TURNED_SHARE = 0.5  # of the new steps are turned copies of old ones, which add to a ranking. The others are cut afresh
CUT_ROWS, CUT_UPDATES = 2048, 80  # a new step is only a start, which the refit mends
TURNS = 3  # of a power iteration. The refit does the rest
SPLIT_ANGLE = 1.0  # log odds for each standard deviation along the new direction


@dataclass(frozen=True)
class Growth:
    objective: Objective
    step_cost: float
    """How much a step must lower the loss."""
    max_steps: int
    updates: int
    """Batches in each refit of the whole list."""
    leading_class: int | None
    """A class whose steps must stand before all others."""

    def grow(self, progress: Progress) -> Planes:
        sample, first = self.objective.sample(), self._one_step_a_class()
        planes = self.objective.fit(first, self.updates * min(len(first), 2), 1.5)
        cost, failures, work = sample.loss(planes) + self.step_cost * len(planes), 0, 0.0
        for turn in range(MAX_ROUNDS):
            count = min(max(int(ADDED_SHARE * len(planes)), LEAST_ADDED), self.max_steps - len(planes))
            if not count or failures == PATIENCE or work >= MAX_WORK:
                break
            trial = self._extended(sample, planes, count)
            work += trial.weights.size * self.updates
            trial, trial_cost = pruned(sample, self.objective.fit(trial, self.updates), self.step_cost)
            failures = 0 if trial_cost < cost - self.step_cost / 2 else failures + 1
            if trial_cost < cost:
                planes, cost = trial, trial_cost
            progress(min(max(1 - 0.8**turn, work / MAX_WORK), 1.0))
        return planes

    def _one_step_a_class(self) -> Planes:
        """Each at the log odds of its class among those that remain."""
        sizes = self.objective.targets.sum(axis=1, dtype=np.float64)
        labels = np.argsort(sizes, kind="stable") if len(sizes) == 2 else self._cleanest_first()
        # A rare class is ranked best by a step of its own, which no other step's errors reach.
        labels = labels[np.argsort(sizes[labels] >= RARE_SHARE * sizes.mean(), kind="stable")]
        if self.leading_class is not None:
            labels = np.append(self.leading_class, labels[labels != self.leading_class])
        weights = np.zeros((len(labels) - 1, len(self.objective.decay)), np.float32)
        weights[:, -1] = np.log(sizes[labels[:-1]] / np.cumsum(sizes[labels[::-1]])[::-1][1:])
        return Planes(weights, labels)

    def _cleanest_first(self) -> Integers:
        """The classes in the order in which one plane cuts each off most cleanly from those that remain."""
        sample = self.objective.sample()
        weights = sample.targets.sum(axis=0)
        planes = [_cut(sample, target, weights - target) for target in sample.targets]
        gains = 2 * sample.targets - weights
        won, stakes = gains * (np.array(planes) @ sample.points.T > 0), gains.clip(0)
        remaining = np.ones_like(weights)
        order: list[int] = []
        for _ in planes:
            coverage = won @ remaining / (stakes @ remaining + 1)
            coverage[order] = -np.inf
            order.append(int(coverage.argmax()))
            remaining = (remaining * (1 - sample.targets[order[-1]] / weights).clip(1e-3)).clip(1e-9)
        return np.array(order)

    def _extended(self, sample: Objective, planes: Planes, count: int) -> Planes:
        """With new steps, each aimed where the list fits badly and standing before the step that errs there."""
        rng, margins = sample.rng, sample.margins(planes)
        chances, slopes = sample.chances(margins, planes.labels), sample.slopes(margins, planes.labels)
        curvatures, claims = sample.curvatures(margins, planes.labels), first_claims(margins.astype(np.float64))
        misfits = np.square(slopes).sum(axis=1, dtype=np.float64) / np.sqrt(curvatures.sum(axis=1)) + 1e-12
        lacks = (sample.targets - chances * sample.targets.sum(axis=0)).clip(0)
        regrets = (lacks**2 / (sample.targets + np.float32(1e-6))).astype(np.float64) + 1e-18
        proposals = []
        for _ in range(count):
            if rng.random() < TURNED_SHARE:
                step = int(rng.choice(len(planes), p=misfits / misfits.sum()))
                # The last of two classes' steps can also be narrowed, by a copy that faces the other way.
                may_narrow = len(chances) == 2 and step == len(planes) - 1
                side = int(rng.choice([-1, 1])) if may_narrow else 1
                weights = side * planes.weights[step] + _turn(sample, -side * slopes[step], curvatures[step])
                proposals.append((step, weights, planes.labels[step if side > 0 else -1]))
                continue
            label, row = divmod(int(rng.choice(regrets.size, p=regrets.ravel() / regrets.sum())), len(claims))
            first = np.count_nonzero(planes.labels[:-1] == self.leading_class)
            place = 0 if label == self.leading_class else max(int(claims[row]), int(first))
            alike = np.flatnonzero((claims == claims[row]) & (lacks[label] > 0))
            nearest = alike[np.argsort(np.square(sample.points[alike] - sample.points[row]).sum(axis=1))]
            wanted, aimed = np.zeros(len(claims), np.float32), nearest[: int(rng.uniform(0.25, 1) * len(alike)) + 1]
            wanted[aimed] = lacks[label, aimed]
            unwanted = (sample.targets.sum(axis=0) - sample.targets[label]) * np.where(claims >= place, 1, 0.01)
            proposals.append((place, _cut(sample, wanted, unwanted.astype(np.float32)), label))
        for place, weights, label in sorted(proposals, key=lambda proposal: -proposal[0]):
            planes = planes.with_step(place, weights, label)
        return planes


def pruned(sample: Objective, planes: Planes, step_cost: float) -> tuple[Planes, float]:
    """The list without the steps that do not pay, and its cost. Every class keeps a step, which ranks its rows."""
    margins, kept = sample.margins(planes), np.arange(len(planes))

    def cost_of(steps: Integers) -> float:
        fewer = planes.only(steps)
        if len(set(fewer.labels)) < len(set(planes.labels)):
            return np.inf
        return sample.loss(fewer, margins[steps]) + step_cost * len(steps)

    doubtful = kept[np.bincount(planes.labels)[planes.labels[:-1]] > 1]
    if len(doubtful) > TRIED_REMOVALS:
        doubtful = doubtful[
            np.argsort(sample.curvatures(margins, planes.labels).sum(axis=1)[doubtful])[:TRIED_REMOVALS]
        ]
    cost = cost_of(kept)
    for alone, step in sorted((cost_of(kept[kept != step]), step) for step in doubtful):
        trial = alone if len(kept) == len(planes) or alone == np.inf else cost_of(kept[kept != step])
        if trial >= cost:
            break
        cost, kept = trial, kept[kept != step]
    return planes.only(kept), cost


def _cut(sample: Objective, wanted: Singles, unwanted: Singles) -> Singles:
    """One plane, whose margin is about the log odds of a row's wanted weight against its unwanted."""
    wanted, unwanted, few = wanted + np.float32(1e-12), unwanted + np.float32(1e-12), CUT_ROWS // 4
    order = sample.rng.permutation(CUT_ROWS)
    rows = np.append(in_proportion(wanted, few), in_proportion(unwanted, CUT_ROWS - few))[order]
    # A plane for few rows weighs little against the penalty, so it is kept smooth.
    targets = np.array([order >= few, order < few]) * np.sqrt(wanted.mean() + np.float32(1e-6))
    alone = replace(sample, points=sample.points[rows], targets=targets, floor=0.0)
    plane: Singles = alone.fit(
        Planes(np.zeros((1, len(sample.decay)), np.float32), np.array([1, 0])), CUT_UPDATES, 2.0
    ).weights[0]
    plane[-1] += np.log(wanted.sum() / few) - np.log(unwanted.sum() / (CUT_ROWS - few))
    return plane


def _turn(sample: Objective, wanted: Singles, curvature: Singles) -> Singles:
    """A direction along which, among the rows near a plane, the far ones on one side want a larger margin."""
    points, shares = sample.points, curvature / curvature.sum()
    centre = shares @ points
    direction = sample.rng.standard_normal(len(centre), np.float32)
    for turn in range(TURNS + 1):
        direction[-1] = 0
        direction[-1] = -centre @ direction
        along = points @ direction
        spread = np.sqrt(shares @ along**2) + np.float32(1e-20)
        if turn < TURNS:
            pull = wanted * np.tanh(2 * along / spread) + 0.1 * np.abs(wanted).sum() * shares * along / spread
            direction = pull @ points - centre * pull.sum()
    direction *= SPLIT_ANGLE / spread
    direction[-1] -= 0.3 * SPLIT_ANGLE  # a little behind the old step, which keeps most of its rows
    return direction
