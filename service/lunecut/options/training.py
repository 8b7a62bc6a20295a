"""Options of the classifier."""

from typing import Literal

from pydantic import Field, PositiveFloat

from lunecut.options.strict import StrictOptions


class TrainOptions(StrictOptions):
    strategy: Literal["auto", "strict"] = "auto"
    """`auto` tolerates overlap and wrong labels. `strict` is the papers' method, which fits every training row."""
    edit: Literal["auto"] | bool = "auto"
    """Whether to leave out rows with suspect labels first."""
    class_weight: Literal["balanced"] | dict[str, PositiveFloat] | None = None
    """How much a row of each class counts."""
    max_steps: int | None = Field(None, ge=1, le=10_000)
    """The most hyperplanes in the list."""
    random_state: int = Field(0, ge=0, lt=2**32)
    """The seed. The same data, options and seed give the same model."""
