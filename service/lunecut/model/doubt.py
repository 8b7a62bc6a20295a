"""The decision to answer only the rows that a model is sure enough of."""

from pydantic import Field

from lunecut.core.options.training import Decision, Otherwise
from lunecut.core.records import Floats, Mask, Record
from lunecut.data.cells.spelling import Spellings, class_code
from lunecut.errors import InvalidInput


class Doubt(Record):
    """A row keeps its likeliest class exactly when the probability of that is at least the threshold."""

    threshold: float = Field(ge=0, le=1)
    otherwise: Otherwise
    """The label of the other rows. It is no class."""

    def of(self, confidence: Floats) -> Mask:
        """Which rows are in doubt."""
        return confidence < self.threshold


def check_decision(asked: Decision, classes: list[str]) -> None:
    """Before anything is trained: its `class` must be one, and its `otherwise` must not."""
    if asked.otherwise is None:
        class_code("decision", asked.label, classes)
    elif Spellings(classes).find(asked.otherwise) is not None:
        cause = f"{asked.otherwise[:40]!r} is a class, so a row in doubt could not be told from an answer."
        raise InvalidInput.of("decision.otherwise", f"{cause} Use another text.")
