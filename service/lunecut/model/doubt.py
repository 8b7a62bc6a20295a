"""The decision to answer only the rows that a model is sure enough of."""

from pydantic import Field

from lunecut.core.options.training import Otherwise
from lunecut.core.records import Floats, Mask, Record


class Doubt(Record):
    """A row keeps its likeliest class exactly when the probability of that is at least the threshold."""

    threshold: float = Field(ge=0, le=1)
    otherwise: Otherwise
    """The label of the other rows. It is no class."""

    def of(self, confidence: Floats) -> Mask:
        """Which rows are in doubt."""
        return confidence < self.threshold
