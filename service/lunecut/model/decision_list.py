"""The stored form of a model."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.dates import PARTS
from lunecut.data.cells.schema import Feature
from lunecut.errors import InvalidInput
from lunecut.model.probabilities import Calibration
from lunecut.model.terms import Term

POINTS_TO_DOUBLE = 20  # the odds, in a list of scorecards: the custom of credit scoring
TIE = 2.0**-20  # in the bias of a scorecard, so that points that add up to exactly its cut-off count in any order


class Outcome(Record):
    label: NonNegativeInt
    """An index into the classes."""
    rows: NonNegativeInt
    """How many training rows ended here."""
    purity: float = Field(ge=0, le=1)
    """The share of those rows that carry the label."""


class Step(Outcome):
    """Claims a row when weights · terms + bias > 0."""

    weights: list[float]
    bias: float
    spread: float | None = Field(None, ge=0)
    """The standard deviation of that sum in training. Unset where the terms are standardised."""


class OperatingPoint(Record):
    """Gives a row this label exactly when its probability is at least the threshold."""

    label: NonNegativeInt
    threshold: float = Field(ge=0, le=1)


class DecisionList(Record):
    format: Literal[2] = 2
    features: list[Feature] = Field(min_length=1)
    terms: list[Term]
    classes: list[str] = Field(min_length=1)
    steps: list[Step]
    default: Outcome
    calibration: Calibration
    decision: OperatingPoint | None = None

    @property
    def outcomes(self) -> list[Outcome]:
        return [*self.steps, self.default]

    def decided(self, decision: OperatingPoint | None) -> Self:
        return self.model_copy(update={"decision": decision})

    def counting(self, steps: Integers, codes: Integers, sizes: Floats | None = None) -> Self:
        """With each outcome's `rows` and `purity` from rows of these classes, each standing for `sizes` rows."""
        sizes = np.ones(len(steps)) if sizes is None else sizes
        labels = np.array([outcome.label for outcome in self.outcomes])
        rows, right = (np.bincount(steps, each, len(labels)) for each in (sizes, sizes * (labels[steps] == codes)))
        whole = np.diff(rows.cumsum().round(), prepend=0).astype(np.intp)  # rounded so that the total stays
        *counted, default = (
            outcome.model_copy(update={"rows": count, "purity": purity})
            for outcome, count, purity in zip(
                self.outcomes, whole.tolist(), (right / rows.clip(1)).tolist(), strict=True
            )
        )
        return self.model_copy(update={"steps": counted, "default": default})

    def require_step_for(self, label: int) -> None:
        """A decision needs a step that gives its class, and one that gives another."""
        if not {outcome.label for outcome in self.outcomes} > {label}:
            name = self.classes[label]
            raise InvalidInput(f"No step tells {name!r} from the other classes, so no decision can be made.")

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len({feature.name for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("two classes have the same name")
        if not all(_fits(term, self.features) for term in self.terms):
            raise ValueError("a term does not fit its feature")
        if any(len(step.weights) != len(self.terms) for step in self.steps):
            raise ValueError("each step needs one weight for each term")
        if any(outcome.label >= len(self.classes) for outcome in self.outcomes):
            raise ValueError("a step's label is not among the classes")
        labels = {outcome.label for outcome in self.outcomes}
        if self.decision and not labels > {self.decision.label}:
            raise ValueError("a decision needs a step for its class and one for another")
        self.calibration.check(len(self.steps), len(self.classes))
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
    ordered = term.low is None or term.high is None or term.low <= term.high
    return term.kind == "missing" or (feature.kind == "numeric" and ordered)
