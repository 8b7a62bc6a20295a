"""Options of the editor."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator, model_validator

from lunecut.core.records import ClassName, Record

VOTE_BETA = 1.0
AUTO_NEIGHBORS = 16
MAX_PASSES = 100


class RowRuling(Record):
    """The user's own word on one row."""

    row: int = Field(ge=0)
    """The row's position, counting from 0."""
    label: ClassName | None = None
    """The class that the row is given. None removes the row."""


class EditOptions(Record):
    rule: Literal["auto", "vote"] = "auto"
    """`auto` tells wrong labels from honest overlap. `vote` is the literal method: it flags every outvoted row."""
    beta: float | None = Field(None, gt=0, le=1e6)
    """Vote: the skeleton's β. Left out, it is 1, the Gabriel graph. 2 is the relative neighbourhood graph."""
    passes: Annotated[int, Field(ge=1, le=MAX_PASSES)] | Literal["stable"] = 1
    """How many times the rule is applied to the rows that are left. `stable` repeats it until it flags nothing."""
    second_order: bool = False
    """Vote: flag a row only if it also loses among the neighbours of itself and of its same-class neighbours."""
    scale: bool = True
    """Whether numeric columns are standardised before distances are taken."""
    max_neighbors: int | None = Field(None, ge=1, le=1_000)
    """Look for a row's edges among this many nearest rows. Left out, `vote` is exact and `auto` takes 16."""
    action: Literal["remove", "relabel"] = "remove"
    """Whether flagged rows are removed or given their suggested label."""
    confirmed: list[Annotated[int, Field(ge=0)]] = []
    """Rows whose labels are known to be right. They are never flagged."""
    answers: list[RowRuling] = []
    """Rows that someone has checked, each with its right label. They teach `auto` where to draw the line."""
    decisions: list[RowRuling] | None = None
    """The user's own list of rows to remove or relabel. It replaces the rule."""
    keep_classes: bool = True
    """Decisions: set it to false to let them empty a class, say to merge a misspelt label into the right one."""

    @field_validator("passes", mode="wrap")
    @classmethod
    def _name_both_forms(cls, passes: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(passes)
        except ValidationError:
            raise ValueError(f"Give a count from 1 to {MAX_PASSES}, or 'stable'") from None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        ruled = set()
        for ruling in self.decisions or self.answers:
            if ruling.row in ruled:
                raise ValueError(f"Row {ruling.row} has two {'decisions' if self.decisions else 'answers'}. Keep one")
            ruled.add(ruling.row)
        changed = [name for name, field in EditOptions.model_fields.items() if getattr(self, name) != field.default]
        if self.decisions is not None:
            if stray := [name for name in changed if name not in ("decisions", "keep_classes")]:
                raise ValueError(f"Decisions replace the rule, so {stray[0]} has no effect. Leave one of them out")
        elif not self.keep_classes:
            raise ValueError("Only decisions may empty a class. Give decisions, or leave keep_classes out")
        elif self.rule == "auto" and (stray := [name for name in changed if name in ("beta", "second_order")]):
            raise ValueError(f"{stray[0]} belongs to the literal vote. Set rule to 'vote', or leave {stray[0]} out")
        return self
