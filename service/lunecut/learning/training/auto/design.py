"""The columns that scorecards weigh, and what is expected of their weights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.core.rounding import roundest
from lunecut.learning.evidence.basis import Basis, quantile_knots
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.members import Members
from lunecut.learning.training.codes import special_codes

# Of one number, and of all between two classes. Twelve lost 0.1 of ROC AUC, and time grows with the square of all.
MAX_RAMPS, ALL_RAMPS = 20, 160
BENDING_NUMBERS = 100  # the most telling. Straight lines for the rest halve the time, at the same mean ROC AUC
LEEWAY = 0.3  # of the way to the next knot, within which the roundest number is taken
# Expected sizes in log odds: wide, since the members have done the smoothing. Halving them lost 0.1 of ROC AUC.
STRAIGHT, BEND, CATEGORY, WIDE = 1.8, 2.7, 1.3, 3.6
COMMON = 0.3  # for a common one among many categories, which its wide score has weighed already
# In a shorter table the members have shrunk every effect by then, so the prior and the prices shrink too.
FULL_ROWS = 4000
LOG_COUNT = 0.1  # log odds for each factor of e in a category's count: how common it is often tells by itself
ALIKE = 0.99  # correlation, short of which one column is not looked at as a copy of another


@dataclass(frozen=True)
class Table:
    """One input's columns: its ramps or categories, a flag for gaps, one for each code, and then the wide scores."""

    basis: Basis
    codes: Floats = field(default_factory=lambda: np.empty(0))
    wide: Singles | None = None
    """(categories or words, scores): the weights behind the linear member's scores, and then a category's count."""
    start: int = 0

    @property
    def input(self) -> Input:
        return self.basis.input

    @property
    def columns(self) -> Integers:
        count = len(self.basis) + len(self.codes) + (0 if self.wide is None else self.wide.shape[1])
        return np.arange(self.start, self.start + count)

    @property
    def levels(self) -> Integers:
        """The columns of its ramps or categories."""
        return self.columns[: self.basis.levels]

    @property
    def scores(self) -> Integers:
        return self.columns[len(self.basis) + len(self.codes) :]


class Design:
    def __init__(self, members: Members, tables: Iterable[Table]) -> None:
        """The `tables` come without their wide scores or their places."""
        self.members, raw = members, members.sample.raw
        self.tables, self.size = list[Table](), 1
        for table in tables:
            each, table = table.input, replace(table, start=self.size - 1)
            if each.wide:
                wide = members.linear.weights_of(each)
                if each in members.trees.counts:  # with the new row, as a training row counts itself
                    wide = np.column_stack([wide, LOG_COUNT * np.log1p(members.trees.counts[each])])
                table = replace(table, wide=wide.astype(np.float32))
            if len(table.columns):
                self.tables.append(table)
                self.size += len(table.columns)

        self.centre = np.zeros((self.size, 1), np.float32)
        points = self.encode(raw, members.sample.folds)
        self.centre[:-1, 0] = points[:-1].mean(axis=1)
        self.precision: Floats = block_diag(*(_precision(table, points) for table in self.tables), [[1e-4]])
        """Of the normal prior on the weights. The last is the bias."""
        self.fullness = float(np.sqrt(min(len(raw) / FULL_ROWS, 1)))
        self.precision *= self.fullness
        self.starts = np.array([*(table.start for table in self.tables), self.size - 1])
        self.widths = np.ones(self.size)
        """Of each ramp, as a share of its curve. Ramps that are joined rise in proportion to these."""
        for table in self.tables:
            if len(knots := table.basis.knots / 2) > 1:
                self.widths[table.levels] = (np.diff(knots) / np.ptp(knots)).clip(1e-100)

    def offsets(self, raw: Floats) -> Singles:
        """What each card's margin has besides its columns, in log odds. It is (cards, rows), or stands for that."""
        return np.zeros(1, np.float32)

    def encode(self, raw: Floats, folds: Integers) -> Singles:
        """(columns, rows), centred. The last column is 1."""
        points = np.ones((self.size, len(raw)), np.float32)
        for table in self.tables:
            basis, lines = table.basis, points[table.start :]
            lines[: len(basis)] = basis.encode(raw)
            if len(table.codes):  # a code counts as the usual value, and its flag does the rest
                lines[len(basis) :][: len(table.codes)] = flags = table.input.cells(raw) == table.codes[:, None]
                usual = np.diff(np.minimum(basis.knots / 2, table.input.fill / 2)) / np.diff(basis.knots / 2)
                lines[: basis.levels, flags.any(axis=0)] = usual[:, None]
            if table.wide is not None:
                own = self.members.linear.scores_of(table.input, raw, folds)
                points[table.scores[: len(own)]] = own
                if table.input in self.members.trees.counts:
                    points[table.scores[-1]] = LOG_COUNT * np.log(self.members.trees.commonness(table.input, raw))
        points -= self.centre
        return points

    def first_ties(self, own_scores: int | None = None) -> Integers:
        """Every column free, but the commonest of a few categories, from which the others are measured.

        With `own_scores`, of the linear member's scores only that class's count.
        """
        ties = np.arange(self.size)
        for table in self.tables:
            if table.input.kind == "category" and table.wide is None:
                ties[table.start] = -1
            if own_scores is not None and table.wide is not None:
                ties[np.delete(table.scores[: len(self.members.sample.classes)], own_scores)] = -1
        return ties


def offered_tables(members: Members, time: int | None, monotone: set[int]) -> Iterator[Table]:
    """`time` is the feature that says when a row happened, and `monotone` holds those with a given direction."""
    raw, numbers = members.sample.raw, [each for each in members.inputs if each.kind == "number"]
    copies = set() if monotone else _copies(numbers, raw)
    ramps = int(np.clip(ALL_RAMPS / np.sqrt(len(members.sample.classes) - 1) / max(len(numbers), 1), 3, MAX_RAMPS))
    gains = dict(zip(members.inputs, members.trees.relevance(), strict=True))
    straight = set(sorted(numbers, key=lambda each: (-each.signal, -gains[each]))[BENDING_NUMBERS:])
    for each in members.inputs:
        if each in copies or (each.part and each.feature in monotone):
            continue
        if each.kind != "number":
            yield Table(Basis(each))
            continue
        codes = special_codes(each.cells(raw))
        # Later rows all lie past the end of the time column, where a bend would keep the last burst alive.
        is_straight = each.feature == time or each in straight
        each, values = without_codes(each, raw, codes)
        yield Table(Basis(each, _round_knots(values, 1 if is_straight else ramps)), codes)


def without_codes(each: Input, raw: Floats, codes: Floats) -> tuple[Input, Floats]:
    """A number that is filled with the median of its ordinary values, and those values in order."""
    cells = each.cells(raw)
    values = np.sort(cells[~np.isnan(cells) & ~np.isin(cells, codes)])
    return replace(each, fill=float(values[len(values) // 2])) if len(codes) and len(values) else each, values


def _round_knots(values: Floats, ramps: int) -> Floats:
    """Round numbers near the quantiles of these sorted values."""
    knots = quantile_knots(values, ramps)
    if len(knots) < 2 or len(knots) == len(np.unique(values)):
        return knots
    gaps = np.diff(knots / 2) * (2 * LEEWAY)
    # The ends move inwards, so that the curve is level beyond the training range.
    lows, highs = knots - np.append(0, gaps), knots + np.append(gaps, 0)
    is_crowded = (np.searchsorted(values, knots, "right") - np.searchsorted(values, knots)) * ramps > len(values)
    lows[is_crowded] = highs[is_crowded] = knots[is_crowded]
    return np.array([roundest(*each) for each in zip(knots.tolist(), lows.tolist(), highs.tolist(), strict=True)])


def _precision(table: Table, points: Singles) -> Floats:
    basis, count = table.basis, table.basis.levels
    precision = np.eye(len(table.columns)) / STRAIGHT**2
    precision[table.scores - table.start, table.scores - table.start] = 1 / WIDE**2
    root = basis.prior(points[table.levels], STRAIGHT, BEND, CATEGORY if table.wide is None else COMMON)[:count, :count]
    precision[:count, :count] = np.linalg.inv(root @ root.T)
    if table.input.kind == "category" and table.wide is None:  # only their differences count
        precision[:count, :count] -= 1 / CATEGORY**2 / count
    return precision


def _copies(numbers: list[Input], raw: Floats) -> set[Input]:
    """Those that only restate an earlier one, as a charge does the minutes. They would share out its points."""
    if len(numbers) < 2:
        return set()
    cells = np.array([each.filled(raw) for each in numbers])
    with np.errstate(all="ignore"):
        likeness = np.corrcoef(cells)
    copies = set()
    for first, second in np.argwhere(np.triu(np.abs(likeness) > ALIKE, 1)):
        own = cells[second] * np.sign(likeness[first, second])
        order = np.lexsort((own, cells[first]))
        rises = np.diff(own[order])
        if not numbers[second].has_gaps and (rises >= 0).all() and not rises[np.diff(cells[first, order]) == 0].any():
            copies.add(numbers[second])
    return copies
