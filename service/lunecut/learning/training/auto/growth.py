"""Grow the list: a scorecard for each class, and then cards split in two for as long as that pays.

A card is split along an extreme eigenvector of Σ residual · x xᵀ against the Hessian (Liu, Wu and Wang, 2019).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from lunecut.core.progress import Progress
from lunecut.core.records import Floats
from lunecut.learning.training.auto.objective import Cards, Objective, Root
from lunecut.learning.training.leads import Reading
from lunecut.model.walk import first_claims

SOFTNESS = 4.0  # log odds. So wide that the loss has few local minima; from 1 to 4, accuracy is the same
TOLERANCE = 5e-3  # of a step's price
SPLIT_PRIOR = 30.0  # a stronger prior, or a split would follow some rare category, and another when retrained
SPLIT_ANGLE = 0.5  # log odds for each standard deviation along the new direction
BUSY_SHARE = 0.01  # of the rows. A further step of two classes that claims fewer counts for that much less
MAX_WORK = 2e9  # of cards × columns × rows over all rounds, which bounds the time whatever the table


class Split(NamedTuple):
    promise: float
    """The gain that the slopes foretell."""
    card: int
    widens: bool
    """Whether either half then claims a row. If it narrows, both must."""
    direction: Floats


def first_cards(objective: Objective, floor: float, is_contest: bool, leading: int | None) -> Cards:
    """One for each class, but for the default. `leading` is a class whose steps must stand before all others."""
    design, sizes = objective.design, objective.targets.sum(axis=1, dtype=np.float64)
    if is_contest:
        labels, odds = np.arange(len(sizes)), sizes / sizes.mean()
        reading, ties = Reading(labels, None, floor), np.array([design.first_ties(label) for label in labels.tolist()])
    else:
        # The rarest first, since a class is ranked best by a step that no other step's errors reach.
        order = np.lexsort((sizes, np.arange(len(sizes)) != leading))
        reading = Reading(order[:-1], int(order[-1]), floor, leading)
        odds, ties = (
            sizes[order[:-1]] / sizes[order[:0:-1]].cumsum()[::-1],
            np.tile(design.first_ties(), (len(sizes) - 1, 1)),
        )
    weights = np.zeros(ties.shape)
    weights[:, -1] = np.log(odds)
    # The curvature at the start is far from that at the end, so the first fit only finds a better one.
    return objective.fit(Cards(weights, ties, reading), SOFTNESS, TOLERANCE * sizes.sum())[0]


def grow(objective: Objective, cards: Cards, price: float, most: int, progress: Progress) -> Cards:
    """With each further card that gains its price, up to `most` cards."""
    tolerance, work = TOLERANCE * price, 0
    cards, loss = objective.fit(cards, SOFTNESS, tolerance)
    while len(cards) < most and (work := work + len(cards) * objective.points.size) < MAX_WORK:
        roots, best = objective.roots(cards, objective.curvatures(cards, SOFTNESS)), (0.0, cards, loss)
        for splits in _choices(objective, cards, price, most - len(cards)):
            trial, trial_roots = _with_splits(cards, roots, splits)
            trial, trial_loss = objective.fit(trial, SOFTNESS, 2 * tolerance, trial_roots)
            if loss - trial_loss > price / 2:  # so it is fitted as far as the list that it would replace
                trial, trial_loss = objective.fit(trial, SOFTNESS, tolerance)
            profit = (loss - trial_loss) * _busyness(objective, trial, splits[0]) - price * len(splits)
            best = max(best, (profit, trial, trial_loss), key=lambda each: each[0])
        if best[1] is cards:
            break
        _, cards, loss = best
        progress(max(1 - len(objective.targets) / (len(cards) + 1), work / MAX_WORK))
    return cards


def _choices(objective: Objective, cards: Cards, price: float, room: int) -> list[list[Split]]:
    """The best way to widen and to narrow. Among several classes, all cards that promise well are widened at once."""
    splits = sorted(_splits(objective, cards), key=lambda split: -split.promise)
    widening = list({split.card: split for split in reversed(splits) if split.widens}.values())
    widening.sort(key=lambda split: -split.promise)
    promising = [split for split in widening if split.promise > max(price, widening[0].promise / 3)][:room]
    if len(promising) > 1 and len(objective.targets) > 2:
        return [promising]
    narrowing = [split for split in splits if not split.widens]
    return [own for own in (widening[:1], narrowing[:1]) if own]


def _splits(objective: Objective, cards: Cards) -> list[Split]:
    reading, points, found = cards.reading, objective.points, []
    slopes = reading.loss(objective.margins(cards), objective.targets, SOFTNESS)[1]
    curvatures = objective.curvatures(cards, SOFTNESS) + np.float32(1e-12)
    for card, (columns, directions) in enumerate(objective.roots(cards, curvatures, SPLIT_PRIOR)):
        wanted, shares = -slopes[card], curvatures[card] / curvatures[card].sum()
        rows = np.flatnonzero(np.abs(wanted) > np.abs(wanted).mean() / 20)
        near = points.take(rows, axis=1)[columns]
        directions = directions.astype(np.float32)
        axes = eigh(directions.T @ ((near * wanted[rows]) @ near.T) @ directions, driver="evd")[1]
        # A step that narrows this one gives the default, so only steps of this class may come after it.
        is_last = card == len(cards) - 1 or (len(objective.targets) == 2 and len(set(reading.labels[card:])) == 1)
        for widens in (True, False) if is_last and reading.default is not None else (True,):
            for axis in (axes.T[::-1] if widens else axes.T)[:2] @ directions.T:
                direction = np.zeros(len(points))
                direction[columns] = axis * np.sign(axis[np.abs(axis).argmax()])
                along = direction.astype(np.float32) @ points
                direction[-1] -= (middle := shares @ along)
                bend = np.abs(along - middle)
                direction *= SPLIT_ANGLE / (np.sqrt(shares @ bend**2) + 1e-20)
                bend -= shares @ bend
                pull = float(wanted @ bend) * (1 if widens else -1)
                found.append(
                    Split(pull * abs(pull) / (2 * curvatures[card] @ bend**2 + 1e-20), card, widens, direction)
                )
    return found


def _with_splits(cards: Cards, roots: list[Root], splits: list[Split]) -> tuple[Cards, list[Root]]:
    """Each half takes its card's root, for half the rows."""
    steps = list(zip(cards.weights, cards.ties, cards.reading.labels.tolist(), roots, strict=True))
    for _, card, widens, direction in sorted(splits, key=lambda split: -split.card):
        weights, ties, label, root = steps.pop(card)
        sign, root = (1 if widens else -1), root._replace(directions=root.directions * np.sqrt(2))
        weights = np.append(weights[:-1], weights[-1] - sign * SOFTNESS / 4)  # what the rounded corner adds
        first = sign * (weights + direction), ties, label if widens else cards.reading.default, root
        place = card if widens else len(steps)
        steps[place:place] = [first, (weights - direction, ties, label, root)]
    weights, ties, labels, halves = zip(*steps, strict=True)
    return Cards(np.array(weights), np.array(ties), replace(cards.reading, labels=np.array(labels))), list(halves)


def _busyness(objective: Objective, cards: Cards, split: Split) -> float:
    """From 0 to 1. A reader distrusts a step that gives hardly any row its label, however well it ranks them."""
    if len(objective.targets) > 2 or not split.widens:
        return 1.0
    claims = np.bincount(first_claims(objective.margins(cards).astype(np.float64)), objective.sizes, len(cards) + 1)
    return min(float(claims[split.card : split.card + 2].min() / claims.sum()) / BUSY_SHARE, 1.0)
