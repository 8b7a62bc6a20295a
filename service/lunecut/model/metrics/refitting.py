"""Lists that are learned from some of the rows, to be scored on the others."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from lunecut.core.limits import available_bytes
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress, in_parts
from lunecut.core.records import Integers
from lunecut.core.threads import in_threads
from lunecut.data.cells.columns import Columns
from lunecut.data.rows.splits import Split
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.held_out import Learned, sample_learned
from lunecut.model.metrics.measure import Trial, trial_on

# A default fit on this many cells takes under half a gigabyte. One more may run for each four times that in free
# memory, since each may start fits of its own, and other workers see the same memory.
MAX_SHARED_CELLS, FREE_BYTES_A_FIT = 2**21, 2**31

Refit: TypeAlias = Callable[[Integers, Progress], DecisionList]
"""Learns from the given rows."""


class Refits(NamedTuple):
    trials: list[Trial]
    """A fit for each split, with its held-out rows."""
    samples: list[Learned]
    """Of the rows that each learned from."""


def fits_at_once(columns: Columns, options: TrainOptions) -> int:
    """How many fits to this table the memory allows side by side. A strict fit's need is not known ahead."""
    if options.strategy == "strict" or len(columns) * len(columns.by_name) > MAX_SHARED_CELLS:
        return 1
    return 1 + available_bytes() // FREE_BYTES_A_FIT


def refit_on(
    splits: Sequence[Split], columns: Columns, codes: Integers, refit: Refit, at_once: int, progress: Progress
) -> Refits:
    tasks = [(split.train, part) for split, part in zip(splits, in_parts(progress, len(splits)), strict=True)]
    refits = Refits([], [])
    for model, (train, held) in zip(list(in_threads(lambda task: refit(*task), tasks, at_once)), splits, strict=True):
        refits.trials.append(trial_on(model, columns, held))
        refits.samples.append(sample_learned(model, columns, train, codes[train], 1 / len(splits)))
    return refits
