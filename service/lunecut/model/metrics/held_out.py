"""What a version keeps of its scoring, so that another decision can be chosen and measured without any dataset.

That is margins and labels, and no cell of any feature. It stays under about 12 MB.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.feature import Feature
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.measure import CHUNK_CELLS, Learned, Trial, condensed
from lunecut.model.walk import Walker

# The most margins, and the most rows, that are kept of the scored rows.
HELD_CELLS, HELD_ROWS = 2**21, 120_000
LARGEST_MARGIN = 1e30  # they are stored in four bytes


class Fit(NamedTuple):
    """A list without its weights or a decision, which reads margins, and those of the rows that it did not see."""

    model: DecisionList
    margins: Floats
    """As `condensed` keeps them."""
    learned: Learned | None
    """None if the fit is the served model."""


class _Header(Record):
    models: list[DecisionList]
    labels: list[str]


@dataclass(frozen=True)
class HeldOut:
    learned: Learned
    """Of the served model."""
    fits: list[Fit]
    labels: Categories
    units: Integers
    """These two go fit after fit."""
    weights: Floats | None = None
    """What each of those rows counts for in choosing a threshold. They are not stored."""

    @classmethod
    def of(
        cls,
        learned: Learned,
        trials: Sequence[Trial],
        samples: Sequence[Learned | None],
        labels: Categories,
        units: Integers,
        weights: Floats | None = None,
    ) -> Self:
        """`samples` holds what each trial's fit learned from. Past the bound, rows are dropped at random."""
        walkers = [Walker(trial.model) for trial in trials]
        room = min(HELD_ROWS, HELD_CELLS // max(1, *(len(walker.owners) for walker in walkers)))
        kept, done, fits = np.random.default_rng(0).permutation(len(labels)) < room, 0, []
        for (model, runs), walker, sample in zip(trials, walkers, samples, strict=True):
            pieces = []
            for margins in runs():
                pieces.append(condensed(walker, margins)[:, kept[done : done + margins.shape[1]]])
                done += margins.shape[1]
            if (margins := np.concatenate(pieces, axis=1)).shape[1]:
                fits.append(Fit(_without_weights(model.decided(None)), margins, sample))
        return cls(learned, fits, labels[np.flatnonzero(kept)], units[kept], None if weights is None else weights[kept])

    def chances(self, served: DecisionList, label: int) -> tuple[Floats, Floats, Floats]:
        """Each row's probability of the class from its own fit, the served model's at the same rank, and all of those.

        Two fits differ more in their probabilities than in their order, so a rank among the rows that a fit learned
        from is what carries over.
        """
        name, own, carried = served.classes[label], [], []
        levels, below = _ranked(served, self.learned, name)
        for fit in self.fits:
            own.append(chances := _chances(fit.model, fit.margins, name))
            if fit.learned is not None:
                known, under = _ranked(fit.model, fit.learned, name)
                ranks = (under[known.searchsorted(chances, "left")] + under[known.searchsorted(chances, "right")]) / 2
                chances = levels[(below.searchsorted(ranks, "right") - 1).clip(0, len(levels) - 1)]
            carried.append(chances)
        return np.concatenate(own), np.concatenate(carried), levels

    def trials(self) -> list[Trial]:
        return [Trial(model, partial(_runs, model, margins)) for model, margins, _ in self.fits]

    def to_bytes(self) -> bytes:
        header = _Header(models=[fit.model for fit in self.fits], labels=self.labels.values)
        arrays: dict[str, Any] = {
            "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
            "labels": self.labels.codes.astype(np.int32),
            "units": np.diff(self.units, prepend=0).astype(np.int32),
        }
        for place, fit in enumerate(self.fits):
            arrays[f"{place}.held"] = _narrow(fit.margins)
        for key, sample in (("served", self.learned), *enumerate(fit.learned for fit in self.fits)):
            if sample is not None:
                narrow = sample._replace(margins=_narrow(sample.margins), codes=sample.codes.astype(np.int32))
                arrays |= {f"{key}.{name}": array for name, array in narrow._asdict().items()}
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:

            def sample(key: object) -> Learned:
                margins, sizes, codes = (arrays[f"{key}.{name}"] for name in Learned._fields)
                return Learned(margins.astype(np.float64), sizes, codes)

            header = _Header.model_validate_json(arrays["header"].tobytes())
            fits = [
                Fit(model, arrays[f"{key}.held"].astype(np.float64), sample(key) if f"{key}.sizes" in arrays else None)
                for key, model in enumerate(header.models)
            ]
            return cls(sample("served"), fits, Categories(arrays["labels"], header.labels), arrays["units"].cumsum())


def recounted(model: DecisionList, learned: Learned) -> DecisionList:
    """With each step's rows and purity as they are under the model's decision."""
    kept, walker = learned.codes >= 0, Walker(model)
    steps = np.concatenate([walker.steps(margins) for margins in _runs(model, learned.margins)])
    return model.counting(steps[kept], learned.codes[kept], learned.sizes[kept])


def _without_weights(model: DecisionList) -> DecisionList:
    steps = [step.model_copy(update={"weights": []}) for step in model.steps]
    return model.model_copy(update={"features": [Feature(name="", kind="numeric")], "terms": [], "steps": steps})


def _runs(model: DecisionList, margins: Floats) -> Iterator[Floats]:
    size = max(1, CHUNK_CELLS // max(len(model.steps), len(model.classes)))
    runs = (margins[:, start : start + size] for start in range(0, margins.shape[1], size))
    return runs if len(margins) == len(model.steps) else map(Walker(model).of_sums, runs)


def _chances(model: DecisionList, margins: Floats, name: str) -> Floats:
    if name not in model.classes:
        return np.zeros(margins.shape[1])
    calibrator, label = Walker(model).calibrator, model.classes.index(name)
    return np.concatenate([calibrator.chances(run)[label].copy() for run in _runs(model, margins)])


def _ranked(model: DecisionList, learned: Learned, name: str) -> tuple[Floats, Floats]:
    """The rows' probabilities of a class in rising order, and the share of the rows before each and after the last."""
    chances = _chances(model, learned.margins, name)
    order = chances.argsort()
    return chances[order], np.append(0, learned.sizes[order].cumsum()) / learned.sizes.sum()


def _narrow(margins: Floats) -> Any:
    return margins.clip(-LARGEST_MARGIN, LARGEST_MARGIN).astype(np.float32)
