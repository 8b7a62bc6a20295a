"""The default rule."""

import numpy as np

from lunecut.editing.electorate import Electorate, Verdict, distinct_sites
from lunecut.options.editing import EditOptions
from lunecut.records import Floats, Integers
from lunecut.skeleton.graph import distinct_skeleton


def judge_by_evidence(points: Floats, codes: Integers, classes: int, options: EditOptions) -> Verdict:
    """Mark the rows that lose clearly among the neighbours within two hops."""
    bound = options.max_neighbors or 16
    site_of_row, edges = distinct_skeleton(points, 1.3, bound)
    electorate = Electorate.build(distinct_sites(points, site_of_row), site_of_row, edges, codes, classes)
    cells = np.arange(len(electorate.cell_sites))
    votes = electorate.tally(cells, electorate.links[electorate.cell_sites] @ electorate.links)
    own = votes[cells, electorate.cell_classes]
    scores = votes.max(axis=1) / (votes.max(axis=1) + own + 1)
    return Verdict(electorate, scores > 0.62, scores, votes.argmax(axis=1), bound)
