"""What is known of a table apart from its cells: enough to show it, and to read a later file the same way."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Record
from lunecut.data.cells.columns import MissingWords, Notation
from lunecut.data.cells.dates import Clock
from lunecut.data.cells.spelling import number_markers
from lunecut.data.files.names import column_markers, match_columns
from lunecut.errors import InvalidInput

ColumnKind: TypeAlias = Literal["numeric", "categorical", "text", "ignored"]
Format: TypeAlias = Literal["delimited", "workbook", "parquet", "arff", "json", "jsonl"]

# The reasons that code tells apart. They are stored, so they never change.
ROW_NUMBER, IDENTIFIER, EMPTY, GROUP, ON_REQUEST = (
    "row number",
    "identifier",
    "no values",
    "group",
    "ignored on request",
)


class ColumnDescription(Record):
    name: str
    kind: ColumnKind
    missing: int = 0
    reason: str | None = None
    """Why the column is not learned from."""
    date_format: str | None = None
    """Set for a date, which counts as days since 1970: how its text is written, for `strptime`."""
    local_time: bool = False
    """A date counts as the time that it shows. In datasets of 0.2.0, one with an offset counts in UTC."""
    clock: Clock | None = None
    """Set for a time of day or a duration, which counts in seconds: what two parts, as in `12:30`, mean."""
    before: str | None = None
    """A model counts this date as days before that column's, or this clock as seconds before that one."""
    markers: list[str] = []
    """The spellings of a missing cell in this column alone."""
    thousands: str | None = None
    """The point or comma that separated thousands."""
    unit: str | None = None
    """The currency sign or unit that was written with the numbers."""
    verbatim: bool = False
    """The column was set as categorical, so `NA` is a value and no two spellings were merged."""

    def has_offsets(self) -> bool:
        return "%z" in (self.date_format or "")


class Roles(Record):
    id: str | None = None
    """The column that names a row in the user's own system."""
    group: str | None = None
    """The column whose rows belong together, and never fall on both sides of a split."""
    time: str | None = None
    """The column that says when a row happened. Scores come from the latest rows."""


class Detected(Record):
    format: Format = "delimited"
    compression: str | None = None
    encoding: str | None = None
    separator: str | None = None
    """A space stands for runs of spaces."""
    decimal: str = "."
    header: bool = True
    header_notes: list[str] = []
    """What stood in the rows between the column names and the data, such as units."""
    sheet: str | None = None
    skipped_rows: int = 0
    """Rows with text that were no data: titles, units, repeated headers, totals, and uneven rows on request."""


class ColumnWarning(Record):
    column: str
    kind: Literal["leak", "reading", "coverage"] = "leak"
    """`leak`: the column all but gives the label away. `reading`: check how it was read.
    `coverage`: of the logged rows, a model's answers chose those that got this label."""
    message: str


class TableDescription(Record):
    rows: int
    label: str
    label_position: int = 0
    """How many columns stand before the label in the file."""
    classes: dict[str, int]
    columns: list[ColumnDescription]
    """In file order, without the label."""
    roles: Roles | None = None
    """Null for a dataset that 0.1.0 stored, whose roles are found when it is used."""
    unlabelled_rows: int = 0
    """Rows left out because their label was empty."""
    last_row: int | None = None
    """If rows were left out: the number of the last that was kept. A row's number is its place in the file, from 0."""
    detected: Detected = Detected()
    options: ReadOptions = ReadOptions()
    """The options that the file was read with."""
    warnings: list[ColumnWarning] = []

    def names(self) -> list[str]:
        """All columns in file order, with the label."""
        names = [column.name for column in self.columns]
        names.insert(self.label_position, self.label)
        return names

    def role(self, role: Literal["id", "group", "time"]) -> str | None:
        """The column that has it."""
        return getattr(self.roles, role, None)

    def require_kinds(self, needed: Mapping[str, str]) -> None:
        """Refuse a dataset whose columns were not read as a model's were."""
        kinds = {column.name: column.kind for column in self.columns}
        for name, kind in needed.items():
            if (found := kinds.get(name, "absent")) != kind:
                raise InvalidInput(
                    f"Column {name!r} is {found} in that dataset, but the model needs it {kind}. "
                    "Upload that file with like= set to the training dataset."
                )

    def notations(self) -> dict[str, Notation]:
        """What each column's feature must remember of how it was read."""
        options, notations = self.options, {}
        lenient = set(match_columns(options.numeric, self.names()).values())
        _, anywhere = column_markers(options.missing, self.names())
        for column in self.columns:
            words: MissingWords = "none" if column.verbatim else "any" if column.name in lenient else "usual"
            markers = anywhere + column.markers
            markers = number_markers(markers, self.detected.decimal) if column.kind == "numeric" else markers
            latest_year = options.latest_year if column.date_format else None
            notations[column.name] = Notation(
                column.date_format, latest_year, markers, words, column.local_time, column.clock
            )
        return notations
