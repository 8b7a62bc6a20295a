"""Options of the classifier."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveFloat, model_validator

from lunecut.core.options.strict import StrictOptions
from lunecut.core.records import ClassName, Record
from lunecut.errors import InvalidInput

Share = Annotated[float, Field(gt=0, le=1)]


def _one_line(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("Write it on one line, with no space at either end")
    return text


Otherwise = Annotated[ClassName, Field(min_length=1, max_length=200), AfterValidator(_one_line)]


class AboutClass(Record):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True, coerce_numbers_to_str=True)

    label: ClassName = Field(alias="class")


class Costs(Record):
    missed: PositiveFloat
    """Of a row of the class that is not given it."""
    false_alarm: PositiveFloat
    """Of another row that is given it."""


class Decision(Record):
    """The operating point: when a row is given one class, or when it is answered at all. Set one aim."""

    model_config = AboutClass.model_config

    label: ClassName | None = Field(None, alias="class")
    otherwise: Otherwise | None = Field(None, exclude_if=lambda text: text is None)
    """In place of `class`: the label of the rows that are not answered, such as "a person"."""
    min_accuracy: Share | None = Field(None, exclude_if=lambda share: share is None)
    """With `otherwise`: answer as many rows as leaves this share of them right."""
    threshold: Share | None = None
    """When the probability of the class, or with `otherwise` of the likeliest one, is at least this."""
    top_share: Share | None = None
    """For this share of the rows, the likeliest."""
    min_precision: Share | None = None
    """For as many rows as leaves this share of them right."""
    min_recall: Share | None = None
    """For as few rows as catches this share of the class."""
    costs: Costs | None = None
    """Wherever that costs less."""

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        aims = [name for name in type(self).model_fields if name not in ("label", "otherwise")]
        if sum(getattr(self, name) is not None for name in aims) != 1:
            raise ValueError(f"Give exactly one of {', '.join(aims)}")
        if self.min_accuracy and not self.otherwise:
            raise ValueError("min_accuracy needs otherwise, the label of the rows that are not answered")
        if self.otherwise and (self.label is not None or not (self.min_accuracy or self.threshold)):
            raise ValueError("otherwise is about all classes. Give it with min_accuracy or threshold, and no class")
        if self.label is None and not self.otherwise:
            raise ValueError("Name the class that the decision is about")
        return self


class Monotone(AboutClass):
    """This class's probability never turns back along these numeric columns."""

    rises_with: list[str] = []
    falls_with: list[str] = []

    @model_validator(mode="after")
    def _one_way_each(self) -> Self:
        if both := set(self.rises_with) & set(self.falls_with):
            raise ValueError(f"Column {min(both)!r} both rises and falls. Keep one")
        if not self.rises_with and not self.falls_with:
            raise ValueError("Name a column in rises_with or falls_with")
        return self


class Scale(AboutClass):
    """Gives each row a score: `score` at `odds` to 1 on this class, and `double` more each time that they double."""

    score: float = Field(ge=-1e9, le=1e9)
    odds: PositiveFloat
    double: float = Field(gt=0, le=10_000)


class Reason(Record):
    """What a feature is called when it is a reason for a label. Features with the same one count together."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    code: str | None = Field(None, min_length=1, max_length=100)
    wording: str | None = Field(None, min_length=1, max_length=1000)
    """By default the feature's name."""


class TrainOptions(StrictOptions):
    strategy: Literal["auto", "strict"] = "auto"
    """`auto` tolerates overlap and wrong labels. `strict` is the papers' method, which fits every training row."""
    edit: Literal["auto"] | bool = "auto"
    """`true` leaves out rows with suspect labels first. `auto` keeps them, and lets the strategy deal with them."""
    class_weight: Literal["balanced"] | dict[ClassName, PositiveFloat] | None = None
    """How much a row of each class counts."""
    decision: Decision | None = None
    """When a class is given, or a row is answered. Left out, each row gets its likeliest."""
    monotone: Monotone | None = None
    scale: Scale | None = None
    reasons: dict[str, Reason] | None = None
    """The user's own code and wording for each of these features."""
    max_steps: int | None = Field(None, ge=1, le=10_000)
    """The most hyperplanes in the list."""
    max_tables: int | None = Field(None, ge=1, le=1_000_000)
    """The most tables in the list. A table is one feature in one step."""
    random_state: int = Field(0, ge=0, lt=2**32)
    """The seed. The same data, options and seed give the same model."""

    def refuse_unused(self, strategy: str) -> None:
        super().refuse_unused(strategy)
        if strategy == "strict":
            self.refuse_scorecard_options()

    def refuse_scorecard_options(self) -> None:
        for name in ("monotone", "max_tables"):
            if getattr(self, name) is not None:
                cause, remedy = f"The strict strategy cannot keep to {name}.", f"Leave {name} or strategy out."
                raise InvalidInput(cause, remedy, **{name: (), "strategy": ()})
