"""The walk: the first hyperplane that claims a row gives its label."""

from functools import lru_cache

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import Calibrator, Leads, LeadsInPasses, Odds
from lunecut.model.soft_list import SoftList
from lunecut.model.terms import Encoder

BLOCK_CELLS = 2**18
FEW_STEPS = 64
FOLDED_POINTS = 1e5  # sums this large are rounded by 1e-11
SNAP = np.array(1.5 * 2**22)  # to add and subtract it rounds to 1e-9, far less than TIE, so that equal points tie
ZERO = np.zeros(())  # numpy would convert a Python float on every call


def first_claims(margins: Floats) -> Integers:
    """For (steps, rows) margins, the step that claims each row. The default counts as the last."""
    if margins.shape[1] == 1 and len(margins) < FEW_STEPS:  # for one row, any numpy call costs more than this loop
        step = 0
        for margin in margins.ravel().tolist():
            if margin > 0:
                break
            step += 1
        return np.array([step])
    # The earliest claim has the most steps to come. That is found up to nine times as quickly as by `argmax`.
    most: Integers = np.maximum.reduce((margins > ZERO) * _to_come(len(margins)), initial=0)
    return len(margins) - most.astype(np.intp)


@lru_cache
def _to_come(steps: int) -> Integers:
    return np.arange(steps, 0, -1).astype(np.min_scalar_type(steps))[:, None]


class Walker:
    """A decision list laid out in arrays."""

    def __init__(self, model: DecisionList) -> None:
        self.model = model
        self.encoder = Encoder(model.features, model.terms)
        owners = [place if step.scorecard_of is None else step.scorecard_of for place, step in enumerate(model.steps)]
        self.owners, self.cards = np.unique(np.array(owners, np.intp), return_inverse=True)
        """The step that holds each scorecard, and each step's scorecard."""
        own = [model.steps[step].weights for step in self.owners]
        self.card_weights = np.array(own).reshape(len(own), len(model.terms))
        self.weights = self.card_weights[self.cards]
        self.biases: Floats = np.array([step.bias for step in model.steps])[:, None]
        self.labels = np.array([ending.label for ending in model.endings])
        self.calibrator = self._calibrator()
        self.passes = self.calibrator if isinstance(self.calibrator, LeadsInPasses) and not model.decision else None
        """Set if the first pass tells all."""
        self.decision, self.shifts, self.doubt = model.decision, model.shifts(), model.doubt
        lengths = [
            np.linalg.norm(model.weights_of(step)) if step.spread is None else step.spread for step in model.steps
        ]
        self.spreads: Floats = np.array([length or 1.0 for length in lengths])
        """A standard deviation of each step's margin."""
        self.folded = self._fold()

    def _calibrator(self) -> Calibrator:
        odds, count = self.model.calibration, len(self.owners)
        if not isinstance(odds, Odds):
            return SoftList(odds, self.labels, moves=self.model.decision is None)
        if count < len(self.cards) and len(self.cards) % count == 0 and len(set(odds.sharpness)) == 1:
            cards, labels, biases = (each.reshape(-1, count) for each in (self.cards, self.labels[:-1], self.biases))
            drops = biases - biases[0]
            are_alike = (cards == cards[0]).all() and (labels == labels[0]).all()
            whole = drops[:, 0].clip(0, FOLDED_POINTS).astype(np.intp)
            are_whole = (whole == drops.T).all() and (np.diff(whole) > 0).all()
            if are_alike and are_whole and {self.labels[-1]} < set(labels[0]):
                return LeadsInPasses(odds, self.labels, whole)
        return Leads(odds, self.labels)

    def _fold(self) -> tuple[Floats, Floats] | None:
        """The weights and offsets for terms that are not yet centred and scaled, which spares two passes over them.

        Only for scorecards. SNAP is in the offsets, and undoes the rounding that this adds to whole points.
        """
        are_ramps = all(term.kind == "value" or (term.centre, term.scale) == (0, 1) for term in self.model.terms)
        if not are_ramps or not self.model.is_scorecards:
            return None
        with np.errstate(all="ignore"):
            weights, centres = self.card_weights / self.encoder.scales.T, self.encoder.centres
            is_safe = (np.abs(weights) @ np.abs(centres) < FOLDED_POINTS).all()
        return (weights, SNAP - weights @ centres) if is_safe else None

    def margins(self, raw: Floats) -> Floats:
        """(steps, rows): positive where the step would claim the row."""
        return self.of_sums(self._sums(raw))

    def _sums(self, raw: Floats) -> Floats:
        weights, offsets = self.folded or (self.card_weights, ZERO)
        sums: Floats = weights.dot(self.encoder.encode(raw, not self.folded).T)
        return sums + offsets - SNAP if self.folded else sums

    def of_sums(self, sums: Floats) -> Floats:
        """The margins, from the scorecards' (scorecards, rows) points."""
        if len(sums) == len(self.biases):
            return np.add(sums, self.biases)
        margins = sums.take(self.cards, axis=0)
        return np.add(margins, self.biases, out=margins)

    def sums_in(self, margins: Floats) -> Floats:
        """The reverse."""
        return np.asarray(margins[self.owners] - self.biases[self.owners])

    def walk(self, raw: Floats) -> tuple[Floats, Integers]:
        """The margins that the calibrator needs, and the step that gives each row its label."""
        return self.walk_from(self._sums(raw))

    def walk_from(self, sums: Floats) -> tuple[Floats, Integers]:
        """The same from the scorecards' points."""
        if self.passes:
            margins = sums + self.biases[: len(sums)]
            return margins, self.passes.claims(margins)
        margins = self.of_sums(sums)
        return margins, self.steps(margins)

    def steps_of(self, raw: Floats) -> Integers:
        """The step that gives each row its label, for any number of rows."""
        return np.concatenate([self.walk(block)[1] for block in self.blocks(raw)])

    def labels_of(self, raw: Floats) -> Integers:
        """Indices into the model's `given_labels`, for any number of rows."""
        if (doubt := self.doubt) is None:
            return self.labels.take(self.steps_of(raw))
        pieces = []
        for margins, steps in map(self.walk, self.blocks(raw)):
            is_doubted = doubt.of(self.calibrator.confidence(margins, steps))
            pieces.append(np.where(is_doubted, len(self.model.classes), self.labels.take(steps)))
        return np.concatenate(pieces)

    def probabilities_of(self, raw: Floats) -> Floats:
        """(rows, classes), for any number of rows."""
        return np.concatenate([self.calibrator.probabilities(*self.walk(block)) for block in self.blocks(raw)])

    def blocks(self, raw: Floats) -> list[Floats]:
        """The rows in pieces small enough to walk in little memory."""
        weights = self.card_weights if self.passes else self.weights
        size = BLOCK_CELLS // max(*weights.shape, len(self.model.classes)) + 1
        return [raw[start : start + size] for start in range(0, max(len(raw), 1), size)]

    def steps(self, margins: Floats) -> Integers:
        """Where a decision overrules the first claim, the row goes to the likeliest step on its side."""
        if self.decision is None:
            return first_claims(margins)
        steps = first_claims(margins if self.shifts is None else margins + self.shifts[:, None])
        is_flagged = self.calibrator.chances(margins)[self.decision.label] >= self.decision.threshold
        gives = self.labels == self.decision.label
        if len(rows := np.flatnonzero(gives[steps] != is_flagged)):
            steps[rows] = self.calibrator.likeliest_step(margins[:, rows], gives[:, None] == is_flagged[rows])
        return steps
