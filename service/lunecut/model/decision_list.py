"""The stored form of a model."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator, model_validator

from lunecut.core.options.training import Reason, Scale
from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.dates import PARTS
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.errors import InvalidInput
from lunecut.model.doubt import Doubt
from lunecut.model.probabilities import Odds
from lunecut.model.soft_list import SoftShares
from lunecut.model.terms import Term

POINTS_TO_DOUBLE = 20  # the odds, in a list of scorecards: the custom of credit scoring
TIE = 2.0**-20  # in the bias of a scorecard, so that points that add up to exactly its cut-off count in any order


class Ending(Record):
    """Where a row's walk ends: at a step, or at the default."""

    label: NonNegativeInt
    """An index into the classes."""
    rows: NonNegativeInt
    """How many training rows ended here."""
    purity: float = Field(ge=0, le=1)
    """The share of those rows that carry the label."""


class Step(Ending):
    """Claims a row when weights · terms + bias > 0."""

    weights: list[float]
    """Empty in a step that shares another's."""
    bias: float
    scorecard_of: NonNegativeInt | None = None
    """The earlier step whose weights this one shares."""
    spread: float | None = Field(None, ge=0)
    """The standard deviation of that sum in training. Unset where the terms are standardised."""
    idle: list[NonNegativeInt] = Field([], exclude_if=lambda places: not places)
    """Terms that weigh nothing, and whose knots or code the scorecard lists all the same."""


class OperatingPoint(Record):
    """Gives a row this label exactly when its probability is at least the threshold."""

    label: NonNegativeInt
    threshold: float = Field(ge=0, le=1)


class DecisionList(Record):
    format: Literal[3] = 3
    features: list[Feature] = Field(min_length=1)
    terms: list[Term]
    classes: list[str] = Field(min_length=1)
    steps: list[Step]
    default: Ending
    calibration: Odds | SoftShares
    decision: OperatingPoint | None = None
    doubt: Doubt | None = None
    """The other kind of decision. It changes no row's step or probabilities."""
    scale: Scale | None = None
    reasons: dict[str, Reason] = {}
    """By the feature's name."""

    @property
    def endings(self) -> list[Ending]:
        return [*self.steps, self.default]

    @property
    def otherwise(self) -> str | None:
        return self.doubt.otherwise if self.doubt else None

    @property
    def given_labels(self) -> list[str]:
        """The classes, and then any `otherwise`."""
        return [*self.classes, self.doubt.otherwise] if self.doubt else self.classes

    @property
    def is_scorecards(self) -> bool:
        """Whether the steps count in points. Those of the strict strategy, and of 0.1.0, do not."""
        return all(step.spread is not None for step in self.steps)

    @property
    def points_to_double(self) -> float:
        """The odds. Only for scorecards with `Odds`, whose steps all count alike."""
        return round(math.log(2) / self.calibration.sharpness[0], 6)

    def weights_of(self, step: Step) -> list[float]:
        return step.weights if step.scorecard_of is None else self.steps[step.scorecard_of].weights

    def shifts(self) -> Floats | None:
        """What the decision adds to each step's margin, or None if it does not come down to other cut-offs."""
        if self.decision is None:
            return np.zeros(len(self.steps))
        labels = np.array([ending.label for ending in self.endings])
        if not isinstance(self.calibration, Odds) or len(set(labels)) > 2:
            return None
        lead = self.calibration.lead_for(self.decision.label, self.decision.threshold)
        return np.where(labels[:-1] == self.decision.label, -lead, lead) / self.calibration.sharpness

    def decided(self, decision: OperatingPoint | Doubt | None) -> Self:
        own = {"doubt" if isinstance(decision, Doubt) else "decision": decision}
        return self.model_copy(update={"decision": None, "doubt": None} | own)

    def counting(self, steps: Integers, codes: Integers, sizes: Floats | None = None) -> Self:
        """With each ending's `rows` and `purity` from rows of these classes, each standing for `sizes` rows."""
        sizes = np.ones(len(steps)) if sizes is None else sizes
        labels = np.array([ending.label for ending in self.endings])
        rows, right = (np.bincount(steps, each, len(labels)) for each in (sizes, sizes * (labels[steps] == codes)))
        whole = np.diff(rows.cumsum().round(), prepend=0).astype(np.intp)  # rounded so that the total stays
        *counted, default = (
            ending.model_copy(update={"rows": count, "purity": purity})
            for ending, count, purity in zip(self.endings, whole.tolist(), (right / rows.clip(1)).tolist(), strict=True)
        )
        return self.model_copy(update={"steps": counted, "default": default})

    def require_step_for(self, label: int) -> None:
        """A decision needs a step that gives its class, and one that gives another."""
        if not {ending.label for ending in self.endings} > {label}:
            name = self.classes[label]
            raise InvalidInput(f"No step tells {name!r} from the other classes, so no decision can be made.")

    @field_validator("format", mode="before")
    @classmethod
    def _upgraded(cls, written: object) -> object:
        """Format 3 only adds to format 2."""
        return 3 if written == 2 else written

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if not all(_fits(term, self.features) for term in self.terms):
            raise ValueError("a term does not fit its feature")
        for place, step in enumerate(self.steps):
            if step.scorecard_of is not None and (step.weights or step.scorecard_of >= place):
                raise ValueError("a step that shares weights needs an earlier step's, and none of its own")
            if len(self.weights_of(step)) != len(self.terms):
                raise ValueError("each step needs one weight for each term")
            if self.terms and any(idle >= len(step.weights) or step.weights[idle] for idle in step.idle):
                raise ValueError("an idle term needs a weight of 0")
        if any(ending.label >= len(self.classes) for ending in self.endings):
            raise ValueError("a step's label is not among the classes")
        labels = {ending.label for ending in self.endings}
        if self.decision and not labels > {self.decision.label}:
            raise ValueError("a decision needs a step for its class and one for another")
        if self.scale and self.scale.label not in self.classes:
            raise ValueError("the scale's class is not among the classes")
        if self.doubt and (self.decision or self.otherwise in self.classes):
            raise ValueError("the label of the rows in doubt is no class, and goes with no other decision")
        self.calibration.check([ending.label for ending in self.endings], len(self.classes))
        return self


def _fits(term: Term, features: list[Feature]) -> bool:
    if term.feature >= len(features):
        return False
    feature = features[term.feature]
    if term.kind == "points":
        size = len(feature.words if feature.kind == "text" else feature.categories)
        if feature.kind == "numeric":
            size = PARTS[term.cycle][0] if term.cycle and feature.date_format else 0
        is_plain = (term.low, term.high, term.centre, term.scale) == (None, None, 0, 1)
        return is_plain and (feature.kind == "numeric") == bool(term.cycle) and size > max(dict(term.points), default=0)
    if term.cycle or term.points:
        return False
    if term.kind == "category":
        return feature.kind == "categorical" and term.category < len(feature.categories)
    if term.kind == "code" and feature.kind == "text":
        return term.code == UNSEEN
    ordered = term.low is None or term.high is None or term.low <= term.high
    return term.kind == "missing" or (feature.kind == "numeric" and ordered)
