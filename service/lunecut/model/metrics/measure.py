"""Fits and the rows that they are scored on: a model's own, or those that refits were kept from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from lunecut.core.limits import available_bytes
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress, in_parts
from lunecut.core.records import Floats, Integers
from lunecut.core.threads import in_threads
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.rows.splits import Split, stratified
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics import metrics
from lunecut.model.metrics.metrics import LengthPoint, Metrics
from lunecut.model.metrics.scores import ScoredRows, Scores
from lunecut.model.walk import Walker, first_claims

CHUNK_CELLS = 2**21
KEPT_CELLS = 2**23  # margins that are kept, in 64 MB, so that the metrics' four passes read the rows only once
LEARNED_CELLS, LEARNED_ROWS = 2**18, 30_000  # the most margins and rows that are kept of those that a fit learned from
# A default fit on this many cells takes under half a gigabyte. One more may run for each four times that in free
# memory, since each may start fits of its own, and other workers see the same memory.
MAX_SHARED_CELLS, FREE_BYTES_A_FIT = 2**21, 2**31

Refit: TypeAlias = Callable[[Split, Progress], DecisionList]
"""Learns from the rows that a split trains on."""


class Trial(NamedTuple):
    """A fit, and the (steps, rows) margins of the rows that it is scored on, in runs."""

    model: DecisionList
    margins: Callable[[], Iterable[Floats]]


def trial_on(model: DecisionList, columns: Columns, rows: Integers | None = None) -> Trial:
    chosen = np.arange(len(columns)) if rows is None else rows
    size = max(1, CHUNK_CELLS // max(len(model.features), len(model.terms), len(model.steps), len(model.classes)))

    def margins() -> Iterator[Floats]:
        walker = Walker(model)
        for start in range(0, len(chosen), size):
            try:
                raw = raw_matrix(model.features, columns[chosen[start : start + size]])
            except InvalidInput:
                raw_matrix(model.features, columns)  # fails again, naming the row by its place in the table
                raise
            yield walker.margins(raw)

    if len(chosen) * len(model.steps) > KEPT_CELLS:
        return Trial(model, margins)
    return Trial(model, cache(lambda: list(margins())))


def measure(
    model: DecisionList,
    columns: Columns,
    labels: Categories,
    units: Integers | None = None,
    positive: str | None = None,
) -> Metrics:
    """`units` numbers the rows that are no independent witnesses. `positive` is by default the rarer of two classes."""
    if len(labels) != len(columns):
        raise InvalidInput(f"There are {len(columns)} rows but {len(labels)} labels. Give one label for each row.")
    found = _measure([trial_on(model, columns)], labels, units, positive)
    with_steps = {model.classes[ending.label] for ending in model.endings}
    never = [one.label for one in found.classes if not one.predicted and (one.support or one.label not in with_steps)]
    return found.model_copy(update={"never_predicted": never})


def measure_trials(
    served: DecisionList, trials: Sequence[Trial], labels: Categories, units: Integers, positive: str | None = None
) -> Metrics:
    """The pooled answers of fits that stand in for the served model. `labels` and `units` go trial after trial."""
    found = _measure(trials, labels, units, positive)
    given = {served.classes[ending.label] for ending in served.endings if ending.rows}
    return found.model_copy(update={"never_predicted": [one.label for one in found.classes if one.label not in given]})


def scored_rows(trials: Sequence[Trial], labels: Categories) -> ScoredRows:
    known = list(dict.fromkeys(name for trial in trials for name in trial.model.classes))

    def scores() -> Iterator[Scores]:
        for model, runs in trials:
            walker, codes = Walker(model), _codes(model, known)
            for margins in runs():
                steps = walker.steps(margins)
                probabilities = np.zeros((len(steps), len(known)))
                probabilities[:, codes] = walker.calibrator.probabilities(margins, steps)
                predicted = codes[walker.labels[steps]]
                is_doubted = model.doubt.of(probabilities[np.arange(len(steps)), predicted]) if model.doubt else None
                yield Scores(predicted, probabilities, is_doubted)

    return ScoredRows(known, labels, scores, next((trial.model.otherwise for trial in trials), None))


def _measure(trials: Sequence[Trial], labels: Categories, units: Integers | None, positive: str | None) -> Metrics:
    answers = scored_rows(trials, labels).about(positive)
    by_length = _accuracy_by_length(trials, answers) if len(labels) else []
    return answers.metrics(units).model_copy(update={"accuracy_by_length": by_length})


def _accuracy_by_length(trials: Sequence[Trial], answers: ScoredRows) -> list[LengthPoint]:
    count = max(len(model.endings) for model, _ in trials)
    lengths = np.arange(count)
    if count > metrics.MAX_LENGTHS:  # the first steps claim the most rows, so they get the finest view
        lengths = np.unique(np.geomspace(1, count, metrics.MAX_LENGTHS).round().astype(np.intp) - 1)
    hits, done = np.zeros(len(lengths)), 0
    for model, runs in trials:
        labels = _codes(model, answers.names)[[ending.label for ending in model.endings]]
        trained = np.array([ending.rows * ending.purity for ending in model.endings])
        steps = np.concatenate(list(map(Walker(model).steps, runs())))
        right, truth = (each[done : done + len(steps)] for each in (answers.right, answers.truth))
        done += len(steps)
        for place, length in enumerate(lengths.tolist()):
            left = np.bincount(labels[length:], trained[length:])
            default = left.argmax() if left.any() else labels[-1]
            hits[place] += np.where(steps < length, right, truth == default).sum()
    return [LengthPoint(steps=length, accuracy=hit / done) for length, hit in zip(lengths.tolist(), hits, strict=True)]


def _codes(model: DecisionList, names: list[str]) -> Integers:
    places = {name: place for place, name in enumerate(names)}
    return np.array([places[name] for name in model.classes])


class Learned(NamedTuple):
    """A sample of the rows that a fit learned from."""

    margins: Floats
    """As `condensed` keeps them."""
    sizes: Floats
    """How many rows each stands for."""
    codes: Integers
    """Each row's class, or −1 if an edit removed it."""


def sample_learned(model: DecisionList, columns: Columns, rows: Integers, codes: Integers, share: float = 1) -> Learned:
    """Of these rows, with a code for each, in this share of the room. Counts by step and class stay exact."""
    walker, claims, confidences = Walker(model.decided(None)), [], []
    for margins in trial_on(model, columns, rows).margins():
        claims.append(first_claims(margins))
        confidences.append(walker.calibrator.confidence(margins, claims[-1]))
    room = max(1, int(share * min(LEARNED_ROWS, LEARNED_CELLS / max(1, len(walker.owners)))))
    strata = np.concatenate(claims) * (codes.max() + 2) + codes + 1
    chosen, sizes = stratified(strata, room, np.concatenate(confidences))
    runs = [condensed(walker, margins) for margins in trial_on(model, columns, rows[chosen]).margins()]
    return Learned(np.concatenate(runs, axis=1), sizes, codes[chosen])


def condensed(walker: Walker, margins: Floats) -> Floats:
    """To be kept. Where steps share scorecards, only those scorecards' points, from which `of_sums` gives the rest."""
    return margins if len(walker.owners) == len(margins) else walker.sums_in(margins)


def fits_at_once(columns: Columns, options: TrainOptions) -> int:
    """How many fits to this table the memory allows side by side. A strict fit's need is not known ahead."""
    if options.strategy == "strict" or len(columns) * len(columns.by_name) > MAX_SHARED_CELLS:
        return 1
    return 1 + available_bytes() // FREE_BYTES_A_FIT


def refit_on(
    splits: Sequence[Split],
    columns: Columns,
    codes: Integers,
    refit: Refit,
    options: TrainOptions,
    progress: Progress,
    is_by_time: bool,
) -> tuple[list[Trial], list[Learned]]:
    """A fit for each split with its held-out rows, and a sample of the rows among which those are ranked.

    These stand for the served model's training rows. Earlier rows cannot, since the latest may be riskier or safer.
    """
    tasks, trials, samples = list(zip(splits, in_parts(progress, len(splits)), strict=True)), [], []
    models = list(in_threads(lambda task: refit(*task), tasks, fits_at_once(columns, options)))
    for model, (train, held) in zip(models, splits, strict=True):
        rows = np.arange(len(codes)) if is_by_time else train
        trials.append(trial_on(model, columns, held))
        samples.append(sample_learned(model, columns, rows, codes[rows], 1 / len(splits)))
    return trials, samples
