"""The picture of an edit: rows, the skeleton between them, and the flagged ones."""

from collections.abc import Sequence

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.schema import raw_matrix
from lunecut.learning.editing.space import editing_points
from lunecut.learning.plots.axes import Viewer, centred
from lunecut.learning.plots.description import MAX_EDGES, SkeletonOptions, SkeletonPlot
from lunecut.learning.plots.sampling import Sample
from lunecut.learning.skeleton.graph import distinct_skeleton

# In many dimensions the exact skeleton joins most pairs, which is slow to find and shows nothing.
MAX_EXACT_DIMENSIONS = 8
NEIGHBORS = 16


class SkeletonPlotter:
    """Keeps what does not depend on β."""

    def __init__(self, sample: Sample, features: Sequence[Feature], flagged: Sequence[int], scale: bool) -> None:
        self.sample, self.scale = sample, scale
        self.viewer = Viewer(features, raw_matrix(features, sample.columns), sample.labels.codes)
        self.points = editing_points(sample.columns, scale)
        self.flagged = np.searchsorted(sample.rows, np.array(flagged, np.intp)[np.isin(flagged, sample.rows)])

    def plot(self, options: SkeletonOptions) -> SkeletonPlot:
        view = self.viewer.view(options.x, options.y)
        points, notes = self.points, [*view.notes, *self.sample.notes()]
        if len(self.sample.rows) < self.sample.total_rows:
            favoured = "It favours the most suspect rows and their neighbours. " if len(self.flagged) else ""
            notes.append(f"{favoured}The edges are those of the sample.")
        if options.space == "picture":
            points = editing_points(Columns({"x": np.array(view.x.values), "y": np.array(view.y.values)}), self.scale)
            if len(self.viewer.features) != 2:
                notes.append("The edges are built in this picture. An edit builds its own in all the columns.")
        elif len(self.viewer.features) > 2:
            notes.append("The edges are built in all the columns, so here they may cross.")
        edges, edge_notes = drawn_edges(points, options.beta)
        return SkeletonPlot(
            view=view.kind,
            x=view.x,
            y=view.y,
            rows=self.sample.rows.tolist(),
            labels=self.sample.label_texts(),
            total_rows=self.sample.total_rows,
            notes=notes + edge_notes,
            edges=edges.tolist(),
            flagged=self.flagged.tolist(),
        )


def drawn_edges(points: Floats, beta: float) -> tuple[Integers, list[str]]:
    """(edges, 2) between rows, and a sentence for each way in which they fall short of the whole skeleton."""
    is_bounded = (points.shape[1] > MAX_EXACT_DIMENSIONS or beta < 1) and len(points) > NEIGHBORS + 1
    notes = [f"Edges are sought among each row's {NEIGHBORS} nearest."] if is_bounded else []
    groups, pairs = distinct_skeleton(points, beta, NEIGHBORS if is_bounded else None)
    edges = np.unique(groups, return_index=True)[1][pairs]
    if len(edges) > MAX_EDGES:
        notes.append(f"The shortest {MAX_EDGES:,} of {len(edges):,} edges are drawn.")
        points = centred(points)
        products = points @ points.T
        squared_lengths = products.diagonal()[edges].sum(axis=1) - 2 * products[edges[:, 0], edges[:, 1]]
        edges = edges[np.sort(np.argsort(squared_lengths, kind="stable")[:MAX_EDGES])]
    return edges, notes
