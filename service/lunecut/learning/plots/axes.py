"""Where each row is drawn."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.errors import InvalidInput
from lunecut.learning.plots.description import Axis
from lunecut.learning.plots.projection import separating_directions
from lunecut.model.terms import Encoder, standard_terms
from lunecut.model.wording import unit_text

MAX_CATEGORIES = 12
JITTER = 0.3
NAMED_FEATURES = 2
FAR = 1e100  # sums of squares stay finite below this


class View(NamedTuple):
    kind: Literal["columns", "projection", "edge_on"]
    x: Axis
    y: Axis
    notes: list[str]


class Viewer:
    """Views of a (rows, features) raw matrix."""

    def __init__(self, features: Sequence[Feature], raw: Floats, codes: Integers) -> None:
        self.features, self.raw, self.codes = features, np.asarray(raw), codes
        self.places = {feature.name: index for index, feature in enumerate(features)}

    def view(self, x: str | None, y: str | None) -> View:
        """The named columns. Without names, all the columns if there are one or two, and otherwise a projection."""
        if x is not None:
            return self.columns(x, y)
        return self.columns(*self.places) if len(self.places) <= 2 else self.projection

    def columns(self, x: str, y: str | None = None) -> View:
        names = [x] if y is None else [x, y]
        if absent := [name for name in names if name not in self.places]:
            raise InvalidInput(f"There is no feature {absent[0][:100]!r} to draw. Name one of the columns in use.")
        notes = []
        if (hidden := len(self.places) - len(set(names))) > 0:
            notes.append(f"{hidden} of the {len(self.places)} columns {'is' if hidden == 1 else 'are'} out of sight.")
        for name in dict.fromkeys(names):
            index = self.places[name]
            if self.features[index].kind == "numeric" and np.isnan(self.raw[:, index]).any():
                notes.append(f"Rows with no {name} are drawn at its median.")
        return View("columns", self._column_axis(x), self.random_axis() if y is None else self._column_axis(y), notes)

    @cached_property
    def projection(self) -> View:
        terms = standard_terms(self.features, self.raw) if len(self.raw) else []
        if not terms or (self.raw == self.raw[0]).all():
            return self.columns(*list(self.places)[:2])
        points = centred(Encoder(self.features, terms).encode(self.raw))
        sources = [term.feature for term in terms]
        x, y = (self.along(points, way, sources) for way in separating_directions(points, self.codes).T)
        note = f"This is a projection of {len(self.features)} columns, chosen to set the classes apart."
        return View("projection", x, y, [note])

    def along(self, points: Floats, direction: Floats, sources: list[int]) -> Axis:
        """An axis named after the features that weigh most in it. `sources` gives each dimension's feature."""
        if not direction.any():
            return self.random_axis()
        weights = np.bincount(sources, direction**2)
        leading = [index for index in np.argsort(-weights)[:NAMED_FEATURES] if weights[index] > weights.max() / 10]
        names = " and ".join(self.features[index].name for index in leading)
        title = f"Mostly {names}" if weights[leading].sum() > 0.5 else f"A blend led by {names}"
        return Axis(title=title, values=(points @ direction).round(5).tolist())

    def random_axis(self) -> Axis:
        return Axis(title="Spread at random", kind="spread", values=self._jitter(len(self.features)).tolist())

    def _column_axis(self, name: str) -> Axis:
        feature, cells = self.features[self.places[name]], self.raw[:, self.places[name]]
        if feature.kind == "numeric":
            values = np.where(np.isnan(cells), feature.fill, cells).tolist()
            title = f"{name} ({unit})" if (unit := unit_text(feature)) else name
            return Axis(title=title, column=name, kind="date" if feature.date_format else "number", values=values)
        categories = feature.categories[:MAX_CATEGORIES]
        named = (cells >= 0) & (cells < len(categories))
        values = (np.where(named, cells, len(categories)) + self._jitter(self.places[name])).tolist()
        rest = [] if named.all() else ["(other)"]
        return Axis(title=name, column=name, kind="category", categories=categories + rest, values=values)

    def _jitter(self, seed: int) -> Floats:
        return np.random.default_rng(seed).uniform(-JITTER, JITTER, len(self.raw)).round(4)


def centred(points: Floats) -> Floats:
    points = np.nan_to_num(points).clip(-FAR, FAR)
    return np.asarray(points - points.mean(axis=0))
