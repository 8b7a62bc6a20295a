"""A model, its versions, and what is asked of a training."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from lunecut.core.options.exporting import SqlOptions
from lunecut.core.options.training import Reason, Scale, TrainOptions
from lunecut.core.records import Record
from lunecut.data.cells.feature import Feature
from lunecut.model.doubt import Doubt
from lunecut.model.lines import TableLines
from lunecut.model.metrics.metrics import Metrics, Scoring
from lunecut.model.outline import SetTable
from lunecut.model.rules import Rule
from lunecut.model.scorecards import PointsTable
from lunecut.wire.aliases import Target, VersionNumber
from lunecut.wire.datasets import AppliedEdit, Identifier
from lunecut.wire.operating_points import Derivation, Threshold

MAX_DATASETS = 120  # ten years of months
MAX_SET = 1000

ExportFormat = Literal["json", "text", "sql", "onnx"]
ScoredOn = Literal["held_out", "held_out_edited", "validation"]


class TrainRequest(TrainOptions):
    dataset_id: Identifier | None = None
    dataset_ids: list[Identifier] | None = Field(None, min_length=1, max_length=MAX_DATASETS)
    """Several datasets with the same columns, in place of `dataset_id`. Later files are read as the first was."""
    exclude: list[str] = []
    """Columns not to learn from."""
    validation_dataset_id: Identifier | None = None
    """Score on this dataset, such as a later period, in place of held-out rows. Training never sees it."""
    selection_dataset_id: Identifier | None = None
    """The rows by which `selection="validation"` chooses. They count as seen, so no score is taken on them."""
    from_version: VersionNumber | None = None
    """Keep this version's steps, features and knots, and any options that are not given. Learn only the points."""
    set: list[SetTable] | None = Field(None, max_length=MAX_SET)
    """With `from_version`: points tables to fix or to remove. By default, those that it had fixed stay so."""

    @model_validator(mode="after")
    def _names_datasets(self) -> Self:
        if (self.dataset_id is None) == (self.dataset_ids is None):
            raise ValueError("Give either dataset_id or dataset_ids")
        if self.set and self.from_version is None:
            raise ValueError("set changes the tables of an earlier version. Name that as from_version")
        return self

    def datasets(self) -> list[str]:
        return [self.dataset_id] if self.dataset_id else self.dataset_ids or []


class EvaluationRequest(Record):
    dataset_id: Identifier
    by: str | None = Field(None, min_length=1, max_length=1000)
    """Also score the rows of each value of this column, which need not be a feature."""
    reference: str | None = Field(None, max_length=1000, coerce_numbers_to_str=True)
    """The value whose shares of the labels the other groups' are divided by. By default the commonest."""

    @model_validator(mode="after")
    def _refers_to_a_group(self) -> Self:
        if self.reference is not None and self.by is None:
            raise ValueError("reference names a group of the column in by. Give that too")
        return self


class ExportQuery(SqlOptions):
    format: ExportFormat = "json"

    @model_validator(mode="after")
    def _fit_the_format(self) -> Self:
        if self.format != "sql" and (given := self.model_dump(exclude={"format"}, exclude_defaults=True)):
            raise ValueError(f"{min(given)} is an option of format=sql")
        return self


class Model(Record):
    name: str
    versions: int
    """How many are stored."""
    latest_version: int
    updated_at: datetime
    aliases: dict[str, Target]


class DatasetLineage(Record):
    dataset_id: str
    dataset_name: str
    dataset_digest: str
    edits: list[AppliedEdit]
    """The edits that led from an upload to the dataset, in order."""

    def upload_digest(self) -> str:
        return self.edits[0].source_digest if self.edits else self.dataset_digest


class Change(Record):
    """A table that was fixed or removed with `set`."""

    table: SetTable
    before: PointsTable | None
    """What it replaced. Null if the step had no such table."""
    author: str | None
    """The name of the key that first asked for it."""
    from_version: int
    """The version in which that key changed it."""


class ShapeOrigin(Record):
    """How a kept shape was first chosen, however many versions ago."""

    digests: list[str]
    """Of the uploads."""
    max_tables: int | None


class Lineage(DatasetLineage):
    further_datasets: list[DatasetLineage] = []
    """With `dataset_ids`, those after the first."""
    selection_dataset: DatasetLineage | None = None
    """With `selection_dataset_id`, that dataset."""
    from_version: int | None = None
    """The version whose shape was kept."""
    shape: ShapeOrigin | None = None
    changes: list[Change] = []
    """Those that hold in this version: the tables that it fixes, and those that it or its forebears removed."""
    rows: dict[str, int] = {}
    """How many rows of each class were learned from. Empty for a version from before 0.3.0, as is `left_out`."""
    left_out: dict[str, str] = {}
    """The columns that were not learned from, and why."""
    exclude: list[str]
    validation_dataset_id: str | None
    validation_digest: str | None
    seed: int
    job_id: str
    lunecut_version: str

    def sources(self) -> list[DatasetLineage]:
        """The datasets that had a say in the list."""
        return [self, *self.further_datasets, *filter(None, [self.selection_dataset])]

    def upload_digests(self) -> set[str]:
        """Of those, and of the uploads that chose a kept shape."""
        return {*(source.upload_digest() for source in self.sources()), *(self.shape.digests if self.shape else ())}


class Provenance(Record):
    """Where a version comes from, and how good it is."""

    options: TrainOptions | None = None
    lineage: Lineage | None = None
    derived_from: Derivation | None = None
    """Set if no training made this version, but another decision for an earlier one."""
    metrics: Metrics | None = None
    scored_on: ScoredOn | None = None
    """`held_out`: rows of the original upload, with their original labels. `validation`: the validation dataset.
    `held_out_edited`: rows of the edited dataset, because the upload was deleted; this flatters."""
    scoring: Scoring | None = None
    lines: list[TableLines] = []
    """The training rows on each line of the scorecards. Empty for a version from before 0.3.0, and for a strict one."""
    notes: list[str] = []
    warnings: list[str] = []
    imported: bool = False


class VersionSummary(Record, from_attributes=True):
    model: str
    version: int
    author: str | None
    """The name of the key that asked for it."""
    created_at: datetime
    hyperplanes: int
    accuracy: float | None


class Version(Provenance, VersionSummary):
    aliases: list[str]
    features: list[Feature]
    needed: list[str] = []
    """The features that a row with names must have. It may lack the others."""
    classes: list[str]
    steps: list[Rule]
    """The hyperplanes in order, and then the default label."""
    formula: list[str] = []
    """How the steps' points become probabilities, in sentences."""
    decision: Threshold | Doubt | None
    scale: Scale | None = None
    reasons: dict[str, Reason] = {}


class FeatureKind(Record):
    name: str
    kind: str
    date_format: str | None
    clock: str | None = None


class VersionInterface(Record):
    """What a caller needs of a version, and nothing that it learned from the training rows."""

    model: str
    version: int
    created_at: datetime
    aliases: list[str]
    features: list[FeatureKind]
    needed: list[str] = []
    """The features that a row with names must have. It may lack the others."""
    classes: list[str]
    otherwise: str | None = None
    """The label of the rows in doubt, if the version's decision has one."""
