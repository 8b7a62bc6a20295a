"""A kept shape is scored without the help of the rows that chose it.

On those rows it would flatter by about 0.01 of ROC AUC, and so hide the harm of a change. So a fit that holds any of
them out has the shape chosen again from the others, and then takes the changes.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.jobs.earlier import Earlier
from lunecut.app.jobs.sources import Sources
from lunecut.app.tables import columns_for, shared_features
from lunecut.core.records import Floats, Mask
from lunecut.data.cells.telling import spread
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.data.rows.splits import Split
from lunecut.errors import InvalidInput
from lunecut.learning.training.examples import Examples
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.measure import trial_on
from lunecut.model.outline import Outline
from lunecut.store import datasets, jobs
from lunecut.wire.models import TrainRequest

FEW_VALUES = 50  # a person writes no more into a table, so a longer one holds points that were learned
MATCHED_ROWS = 1000  # by whose margins the steps of two lists are paired
REMEDY = "A validation dataset of other rows is free of that."

Fit = Callable[[Examples, TrainRequest], DecisionList]


@dataclass
class KeptShape:
    earlier: Earlier
    sources: Sources
    origin: Sources | None
    """The uploads that chose the shape, if the job holds them all."""
    names: Sequence[str]
    """The features that both have."""
    is_seen: bool = False
    """Whether any held-out row helped to choose the shape."""
    flatters: bool = False
    """Whether that shape has had to score them all the same."""

    @classmethod
    def of(cls, session: Session, job_id: str, earlier: Earlier, sources: Sources, request: TrainRequest) -> Self:
        digests = set(earlier.shape.digests if earlier.shape else ())
        names = list(sources.upload.features(request.exclude).by_name)
        if digests == {dataset.upload_digest() for dataset in sources.listed}:
            return cls(earlier, sources, sources, names)
        held = (datasets.get_dataset(session, dataset_id) for dataset_id in jobs.held_datasets(session, job_id))
        uploads = list({dataset.digest: dataset for dataset in held if dataset.digest in digests}.values())
        names = [name for name in shared_features(earlier.outline.model, *sources.listed, *uploads) if name in names]
        others = [column.name for dataset in uploads for column in dataset.columns if column.name not in names]
        is_known = names and uploads and len(uploads) == len(digests)
        return cls(earlier, sources, Sources(session, uploads, others) if is_known else None, names)

    def saw(self, table: Table) -> Mask:
        return seen_in_training(self.origin.upload, self.names, table) if self.origin else np.zeros(len(table), bool)

    def outline_for(self, split: Split, examples: Examples, request: TrainRequest, fit: Fit) -> Outline:
        """`examples` are those that the split trains on."""
        upload, outline, shape = self.sources.upload, self.earlier.outline, self.earlier.shape
        if not (shape and self.origin and (self.origin is self.sources or self.saw(upload.take(split.held)).any())):
            return outline
        self.is_seen = True
        if self.origin is not self.sources:
            own = self.origin.upload
            trained, present = (seen_in_training(rows, self.names, own) for rows in (upload.take(split.train), upload))
            rows = np.flatnonzero(trained | ~present)
            examples = self.origin.examples(rows, rows, own.labels()[rows], [*own.by_name.keys() - self.names])
        limits = {"max_steps": None if outline.is_contest else len(outline.cards), "max_tables": shape.max_tables}
        texts = {feature.name for feature in outline.weighed if feature.kind == "text"}
        if not any(texts & card.fixed.keys() for card in outline.cards):  # whose words another list does not know
            with suppress(InvalidInput):  # the rows that are left may be too few for a list
                if chosen := self._changed(Outline.of(fit(examples, request.model_copy(update=limits))), request):
                    return chosen
        self.flatters = True
        return outline

    def warnings(self) -> list[str]:
        """For a version that has metrics."""
        shape, cards = f"the shape of version {self.earlier.version}", self.earlier.outline.cards
        if self.earlier.shape and not self.origin:
            return [
                f"The rows that chose {shape} are not known. Any of them among the scored ones flatter the metrics."
            ]
        warnings = [f"The scored rows helped to choose {shape}, so the metrics flatter. {REMEDY}"] * self.flatters
        sizes = [sum(len(group.values) for group in own.groups) for card in cards for own in card.fixed.values()]
        if self.is_seen and max(sizes, default=0) > FEW_VALUES:
            cause = "If a long fixed table holds points that were learned from the rows that this version is scored on"
            warnings.append(f"{cause}, its metrics flatter greatly. {REMEDY}")
        return warnings

    def _changed(self, other: Outline, request: TrainRequest) -> Outline | None:
        """With each change in the step for the same class that ranks the rows most alike. None if there is no such."""
        outline, cards = self.earlier.outline, list(other.cards)
        labels = np.array([other.model.classes[card.step.label] for card in cards])
        for table in (change.table for change in self.earlier.changes(request, None)):
            if not (is_alike := labels == outline.model.classes[outline.cards[table.step].step.label]).any():
                return None
            likeness = self._margins(other) @ self._margins(outline)[table.step]
            card = cards[place := np.where(is_alike, likeness, -np.inf).argmax()]
            learned = {name: each for name, each in card.learned.items() if name != table.feature}
            fixed = card.fixed if table.is_removal else card.fixed | {table.feature: table}
            cards[place] = replace(card, learned=learned, fixed=fixed)
        return replace(other, cards=cards) if all(card.learned for card in cards) else None

    def _margins(self, outline: Outline) -> Floats:
        """(cards, rows), scaled so that the product of two says how well they correlate."""
        table = self.sources.upload.take(spread(np.arange(len(self.sources.upload)), MATCHED_ROWS))
        margins = np.hstack([*trial_on(outline.model, columns_for(outline.model, table)).margins()])[
            : len(outline.cards)
        ]
        return np.asarray(
            (margins - margins.mean(axis=1, keepdims=True)) / margins.std(axis=1, keepdims=True).clip(1e-9)
        )
