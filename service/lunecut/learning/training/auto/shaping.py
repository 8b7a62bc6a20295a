"""Simplify each table: drop the knots, and join the categories, that do not pay. Keep curves monotone."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import block_diag

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats
from lunecut.learning.training.auto.design import Design, Piece
from lunecut.learning.training.auto.planes import Objective, Planes
from lunecut.learning.training.auto.quadratic import Quadratic, free_directions, quadratics, refitted

MONOTONE_ROUNDS = 4  # flattening one stretch can turn the next; whatever still turns after these is cut off
TURNED = 1e-4  # log odds, above the rounding of single precision


class Shaping:
    def __init__(self, design: Design, detail_cost: float, direction: Callable[[int, int], int]) -> None:
        """`direction(label, feature)` is 1 if a step's curve must rise, −1 if it must fall, and otherwise 0."""
        self.design, self.detail_cost, self.direction = design, detail_cost, direction
        self.around: list[Quadratic] = []
        self.held: list[list[tuple[Piece, Floats]]] = []
        """For each step, its pieces and the (conditions, columns) that hold of their log odds."""

    def shape(self, objective: Objective, planes: Planes, updates: int) -> Planes:
        self.around = quadratics(objective, planes, self.design.features)
        self.held = list(map(self._cheap_conditions, self.around, planes.weights))
        for turn in range(MONOTONE_ROUNDS):
            if not self._flatten_turns(planes) and turn:
                break
            planes = self.refit(objective, planes, updates)
        return planes

    def refit(self, objective: Objective, planes: Planes, updates: int) -> Planes:
        """In the shape that `shape` has found."""
        for quadratic, plane in zip(self.around, planes.weights, strict=True):
            quadratic.move_to(plane)
        return refitted(objective, planes, self.around, self._spans(), updates)

    def log_odds(self, planes: Planes) -> Iterator[list[tuple[Piece, Floats]]]:
        """For each step, its pieces and their weights, of which the conditions hold to double precision."""
        for plane, label, held in zip(planes.weights, planes.labels, self.held, strict=False):
            found = []
            for piece, conditions in held:
                span, levels = free_directions(conditions), piece.basis.levels
                weights = span @ (span.T @ piece.root @ plane[piece.columns])
                if direction := self.direction(label, piece.basis.input.feature):
                    weights[:levels] = (
                        direction * (direction * weights[:levels]).clip(0) * (piece.basis.input.part is None)
                    )
                found.append((piece, weights))
            yield found

    def _cheap_conditions(self, quadratic: Quadratic, plane: Singles) -> list[tuple[Piece, Floats]]:
        pieces = [piece for piece in self.design.pieces if piece.columns.start in quadratic.columns and len(piece.root)]
        offered = [_conditions(piece, piece.root @ plane[piece.columns]) for piece in pieces]
        if not pieces:
            return []
        joined = block_diag(*(own @ piece.root for own, piece in zip(offered, pieces, strict=True)))
        prices = quadratic.prices(joined, np.arange(len(joined) + 1), np.zeros(len(joined), bool))
        cheap = np.split(prices < self.detail_cost, np.cumsum([len(own) for own in offered]))
        return [(piece, own[chosen]) for piece, own, chosen in zip(pieces, offered, cheap, strict=False)]

    def _flatten_turns(self, planes: Planes) -> bool:
        """Hold flat each ramp that runs the wrong way, and each part of such a date. Says whether there was any."""
        has_turns = False
        for plane, label, held in zip(planes.weights, planes.labels, self.held, strict=False):
            for place, (piece, conditions) in enumerate(held):
                if direction := self.direction(label, piece.basis.input.feature):
                    ramps = direction * (piece.root @ plane[piece.columns])[: piece.basis.levels]
                    turned = np.flatnonzero((ramps if piece.basis.input.part is None else -np.abs(ramps)) < -TURNED)
                    held[place] = piece, np.vstack([conditions, np.eye(len(piece.root))[turned]])
                    has_turns |= len(turned) > 0
        return has_turns

    def _spans(self) -> list[Floats]:
        return [
            block_diag(np.empty((0, 0)), *(free_directions(conditions @ piece.root) for piece, conditions in held))
            for held in self.held
        ]


def _conditions(piece: Piece, weights: Floats) -> Floats:
    """(conditions, columns): each is 0 where one detail of the table is gone."""
    basis, each = piece.basis, piece.basis.input
    alone = np.eye(len(weights))
    if each.kind == "number" and basis.levels:
        # A knot is gone where the slope is the same on both sides. Beyond the ends it is 0.
        widths = np.diff(basis.knots / 2)
        before, after = np.append(widths[0], widths), np.append(widths, widths[-1])
        ramps = np.pad(alone[: basis.levels], ((1, 1), (0, 0)))
        wider = np.maximum(before, after)
        bends = ramps[1:] * (before / wider)[:, None] - ramps[:-1] * (after / wider)[:, None]
        return np.vstack([bends, alone[basis.levels :]])
    if each.kind == "category" and not each.wide:
        return np.diff(alone[np.argsort(weights)], axis=0)
    return alone
