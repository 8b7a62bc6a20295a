"""The default rule: flag a row if its label is more likely wrong than right, and its skeleton neighbours object."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from lunecut.editing.cells import Cells, blocks
from lunecut.editing.electorate import Electorate, Verdict
from lunecut.editing.evidence import gather_evidence
from lunecut.editing.noise_fit import fit_noise
from lunecut.editing.regions import split_regions
from lunecut.errors import TooLarge
from lunecut.options.editing import AUTO_NEIGHBORS, EditOptions
from lunecut.options.limits import TableLimits
from lunecut.records import Floats, Integers
from lunecut.skeleton.points import distinct_points

MAX_CLASSES = TableLimits().max_classes
MIN_OPPOSITION = 1 / 3
MIN_GAIN = 4.0  # log-likelihood; with less, the evidence may be chance
SAMPLE_SHARES = 2**18

_POOLS = ThreadpoolController()


def judge_by_evidence(
    points: Floats, codes: Integers, options: EditOptions, progress: Callable[[float], None]
) -> Verdict:
    cells, cell_of_row = Cells.gather(points, distinct_points(points).groups, codes)
    if cells.class_count > MAX_CLASSES:
        raise TooLarge(f"There are {cells.class_count} classes, and auto takes {MAX_CLASSES}. Set rule to 'vote'.")
    marked, scores, suggested = np.zeros(len(cells), bool), np.zeros(len(cells)), cells.classes.copy()
    if cells.class_count == 1:
        return Verdict(Electorate(cells, cell_of_row, np.empty((0, 2), int)), marked, scores, suggested, None, [])

    bound = options.max_neighbors or AUTO_NEIGHBORS
    # The matrices are small, so regions share the cores better than BLAS does, and no sum depends on the thread count.
    with _POOLS.limit(limits=1, user_api="blas"):
        regions = split_regions(cells)
        evidence, edges = gather_evidence(cells, regions, options.scale, bound, lambda share: progress(0.8 * share))
        sample, sizes = _sample(cells)
        noise, gain = fit_noise(evidence.of(sample), cells.classes[sample], sizes)
        electorate = Electorate(cells, cell_of_row, edges)
        for judged in blocks(np.arange(len(cells)), cells.class_count + electorate.mean_degree):
            posteriors = noise.posteriors(evidence.of(judged), cells.classes[judged])
            posteriors[cells.classes[judged], np.arange(len(judged))] = 0
            scores[judged], suggested[judged] = posteriors.sum(axis=0).clip(0, 1), posteriors.argmax(axis=0)
            suspects = judged[scores[judged] > 0.5]
            votes, own = electorate.tally(suspects)
            marked[suspects] = votes.sum(axis=1) - own >= MIN_OPPOSITION * votes.sum(axis=1)

    notes = []
    if len(regions) > 1:
        notes.append(f"The table was judged in {len(regions)} compact regions, and no edge runs between two.")
    if gain < MIN_GAIN:
        marked[:] = False
        notes.append("The columns say too little about the labels: no row is flagged, and the noise rate is a guess.")
    is_bounded = len(regions) > 1 or bound < len(cells.points) - 1
    return Verdict(electorate, marked, scores, suggested, bound if is_bounded else None, notes)


def _sample(cells: Cells) -> tuple[Integers, Floats]:
    """Cells to fit the noise model on, sorted by class, and their weights. Only large classes are thinned."""
    quota = max(SAMPLE_SHARES // cells.class_count**2, 32)
    by_class = np.argsort(cells.classes, kind="stable")
    random = np.random.default_rng(0)
    chosen, weights, drawn = [], [], 0
    for members in np.split(by_class, np.cumsum(np.bincount(cells.classes))[:-1]):
        ends = np.cumsum(cells.sizes[members])
        count = min(int(ends[-1]), quota)
        step = ends[-1] / count
        # One row from each stretch, at random: even steps would meet the same few sites in every class.
        rows = np.minimum((np.arange(count) + random.random(count)) * step, ends[-1] - 1)
        places, copies = np.unique(np.searchsorted(ends, rows, side="right"), return_counts=True)
        chosen.append(members[places])
        weights.append(copies * step)
        drawn += count
    return np.concatenate(chosen), np.concatenate(weights) * (drawn / cells.sizes.sum())
