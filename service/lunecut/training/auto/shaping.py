"""Simplify each table: drop the knots, and join the categories, that do not pay. Hold monotone curves to their way."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import block_diag

from lunecut.numeric.kernels import Singles
from lunecut.records import Floats
from lunecut.training.auto.boundary import Boundary, boundaries, free_directions, refitted
from lunecut.training.auto.design import Design, Piece
from lunecut.training.auto.planes import Objective, Planes

MONOTONE_ROUNDS = 4  # flattening one stretch can turn the next; whatever still turns after these is cut off
TURNED = 1e-4  # log odds, above the rounding of single precision


class Shaping:
    def __init__(self, design: Design, detail_cost: float, way: Callable[[int, int], int]) -> None:
        """`way(label, feature)` is 1 if a step's curve must rise, −1 if it must fall, and otherwise 0."""
        self.design, self.detail_cost, self.way = design, detail_cost, way
        self.near: list[Boundary] = []
        self.held: list[list[tuple[Piece, Floats]]] = []
        """For each step, its pieces and the (conditions, columns) that hold of their log odds."""

    def shape(self, objective: Objective, planes: Planes, updates: int) -> Planes:
        self.near = boundaries(objective, planes, self.design.features)
        self.held = list(map(self._cheap_conditions, self.near, planes.weights))
        for turn in range(MONOTONE_ROUNDS):
            if not self._flatten_turns(planes) and turn:
                break
            planes = self.refit(objective, planes, updates)
        return planes

    def refit(self, objective: Objective, planes: Planes, updates: int) -> Planes:
        """In the shape that `shape` has found."""
        for boundary, plane in zip(self.near, planes.weights, strict=True):
            boundary.move_to(plane)
        return refitted(objective, planes, self.near, self._spans(), updates)

    def log_odds(self, planes: Planes) -> Iterator[list[tuple[Piece, Floats]]]:
        """For each step, its pieces and their weights, of which the conditions hold to double precision."""
        for plane, label, held in zip(planes.weights, planes.labels, self.held, strict=False):
            found = []
            for piece, conditions in held:
                span, levels = free_directions(conditions), piece.block.levels
                weights = span @ (span.T @ piece.root @ plane[piece.columns])
                if way := self.way(label, piece.block.input.feature):
                    weights[:levels] = way * (way * weights[:levels]).clip(0) * (piece.block.input.part is None)
                found.append((piece, weights))
            yield found

    def _cheap_conditions(self, boundary: Boundary, plane: Singles) -> list[tuple[Piece, Floats]]:
        pieces = [piece for piece in self.design.pieces if piece.columns.start in boundary.columns and len(piece.root)]
        offered = [_conditions(piece, piece.root @ plane[piece.columns]) for piece in pieces]
        if not pieces:
            return []
        joined = block_diag(*(own @ piece.root for own, piece in zip(offered, pieces, strict=True)))
        prices = boundary.prices(joined, np.arange(len(joined) + 1), np.zeros(len(joined), bool))
        cheap = np.split(prices < self.detail_cost, np.cumsum([len(own) for own in offered]))
        return [(piece, own[chosen]) for piece, own, chosen in zip(pieces, offered, cheap, strict=False)]

    def _flatten_turns(self, planes: Planes) -> bool:
        """Hold flat each ramp that runs against its way, and each part of such a date. Says whether there was any."""
        has_turns = False
        for plane, label, held in zip(planes.weights, planes.labels, self.held, strict=False):
            for place, (piece, conditions) in enumerate(held):
                if way := self.way(label, piece.block.input.feature):
                    ramps = way * (piece.root @ plane[piece.columns])[: piece.block.levels]
                    turned = np.flatnonzero((ramps if piece.block.input.part is None else -np.abs(ramps)) < -TURNED)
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
    block, each = piece.block, piece.block.input
    alone = np.eye(len(weights))
    if each.kind == "number" and block.levels:
        # A knot is gone where the slope is the same on both sides. Beyond the ends it is 0.
        widths = np.diff(block.knots / 2)
        before, after = np.append(widths[0], widths), np.append(widths, widths[-1])
        ramps = np.pad(alone[: block.levels], ((1, 1), (0, 0)))
        wider = np.maximum(before, after)
        bends = ramps[1:] * (before / wider)[:, None] - ramps[:-1] * (after / wider)[:, None]
        return np.vstack([bends, alone[block.levels :]])
    if each.kind == "category" and not each.wide:
        return np.diff(alone[np.argsort(weights)], axis=0)
    return alone
