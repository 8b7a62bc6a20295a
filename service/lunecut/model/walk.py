"""The walk: the first hyperplane that claims a row gives its label."""

from functools import lru_cache

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.model.decision_list import DecisionList
from lunecut.model.probabilities import Calibrator, Leads, Odds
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
        own, self.cards = np.unique(np.array(owners, np.intp), return_inverse=True)
        self.card_weights = np.array([model.steps[step].weights for step in own]).reshape(len(own), len(model.terms))
        """(scorecards, terms). `cards` holds each step's."""
        self.weights = self.card_weights[self.cards]
        self.biases = np.array([step.bias for step in model.steps])[:, None]
        self.labels = np.array([ending.label for ending in model.endings])
        self.calibrator: Calibrator = (
            Leads(model.calibration, self.labels)
            if isinstance(model.calibration, Odds)
            else SoftList(model.calibration, self.labels, moves=model.decision is None)
        )
        self.decision, self.shifts, self.doubt = model.decision, model.shifts(), model.doubt
        lengths = [
            np.linalg.norm(model.weights_of(step)) if step.spread is None else step.spread for step in model.steps
        ]
        self.spreads: Floats = np.array([length or 1.0 for length in lengths])
        """A standard deviation of each step's margin."""
        self.folded = self._fold()

    def _fold(self) -> tuple[Floats, Floats] | None:
        """The weights and biases for terms that are not yet centred and scaled, which spares two passes over them.

        Only for scorecards. SNAP is in the biases, and undoes the rounding that this adds to whole points.
        """
        are_ramps = all(term.kind == "value" or (term.centre, term.scale) == (0, 1) for term in self.model.terms)
        if not are_ramps or not self.model.is_scorecards:
            return None
        with np.errstate(all="ignore"):
            weights, centres = self.card_weights / self.encoder.scales.T, self.encoder.centres
            is_safe = (np.abs(weights) @ np.abs(centres) < FOLDED_POINTS).all()
        return (weights, self.biases - (weights @ centres)[self.cards] + SNAP) if is_safe else None

    def margins(self, raw: Floats) -> Floats:
        """(steps, rows): positive where the step would claim the row."""
        weights, biases = self.folded or (self.card_weights, self.biases)
        sums: Floats = weights.dot(self.encoder.encode(raw, not self.folded).T)
        margins = (sums if len(sums) == len(biases) else sums[self.cards]) + biases
        return margins - SNAP if self.folded else margins

    def walk(self, raw: Floats) -> tuple[Floats, Integers]:
        """The margins, and the step that gives each row its label."""
        margins = self.margins(raw)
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
        size = BLOCK_CELLS // max(*self.weights.shape, len(self.model.classes)) + 1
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
