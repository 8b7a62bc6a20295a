"""What a plot holds. Light enough for a process that only serves."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lunecut.core.records import Record

MAX_ROWS = 1500
MAX_EDGES = 6000
ColumnName = Annotated[str, Field(max_length=1000)]


class ViewOptions(Record):
    x: ColumnName | None = None
    """The column to draw across. Give both `x` and `y`, or neither."""
    y: ColumnName | None = None
    """The column to draw upwards."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("Give both x and y, or neither")
        return self


class SkeletonOptions(ViewOptions):
    beta: float = Field(1.0, ge=0.5, le=10)
    """1 is the Gabriel graph and 2 the relative neighbourhood graph. More gives fewer edges."""
    space: Literal["table", "picture"] = "table"
    """Where the skeleton is built: in all the columns, as an edit builds it, or in the two drawn coordinates."""


class StepOptions(ViewOptions):
    step: int = Field(0, ge=0, le=10_000)
    """The step whose hyperplane is shown, from 0. The default label counts as the last."""


class Axis(Record):
    title: str
    column: str | None = None
    """Null for a computed coordinate."""
    kind: Literal["number", "date", "category", "spread"] = "number"
    """A date is days since 1970. A category is its index, jittered. A spread only keeps rows apart."""
    categories: list[str] = []
    values: list[float]
    """One for each row that is drawn."""


class Scatter(Record):
    view: Literal["columns", "projection", "edge_on"]
    """`edge_on` looks along a hyperplane, which is then the line x = 0."""
    x: Axis
    y: Axis
    rows: list[int]
    """The rows that are drawn, counting from 0 in the dataset."""
    labels: list[str]
    total_rows: int
    notes: list[str]
    """How to read the picture, in plain sentences."""


class SkeletonPlot(Scatter):
    edges: list[tuple[int, int]]
    """Pairs of positions in `rows`. Of rows that are copies, the first stands for all."""
    flagged: list[int]
    """Positions in `rows`, most suspect first."""


class Regions(Record):
    """Two grids over one rectangle. Their points are evenly spaced, ends included, and their rows go upwards."""

    x: tuple[float, float]
    y: tuple[float, float]
    width: int
    height: int
    runs: list[tuple[int, int]]
    """The step that claims each point of the fine grid, row after row, as (step, count)."""
    distances: list[list[float]] | None
    """A coarser grid that is 0 on the asked step's hyperplane. Null for the default label."""


class StepPlot(Scatter):
    claims: list[int]
    """The step that claims each row."""
    regions: Regions | None
    """Given when the two drawn columns are numeric and the version weighs no other."""
