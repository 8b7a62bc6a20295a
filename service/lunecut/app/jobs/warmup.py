"""Compile, or load from numba's cache, what jobs run, before the first job."""

from collections.abc import Iterator

import numpy as np

import lunecut.app.jobs.run  # noqa: F401
from lunecut.core.options.editing import EditOptions
from lunecut.core.options.training import TrainOptions
from lunecut.data.cells.columns import Categories, Columns, Texts
from lunecut.data.cells.frames import as_columns
from lunecut.learning.editing.edit import edit_labels
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import fit_list


def warm_up() -> None:
    """What a worker waits for: the defaults. Another method compiles in the first job that uses it."""
    _run([EditOptions()], TrainOptions())


def compile_all() -> None:
    """For a cache that is made ahead of time, as an image's is."""
    warm_up()
    _run([EditOptions(rule="vote"), EditOptions(rule="vote", beta=3, max_neighbors=5)], TrainOptions(strategy="strict"))


def _run(edits: list[EditOptions], training: TrainOptions) -> None:
    for examples in _tables():
        for options in edits:
            edit_labels(examples.columns, examples.codes, examples.classes, options)
        fit_list(examples, training)


def _tables(rows: int = 120) -> Iterator[Examples]:
    """Few numbers, many numbers, and texts beside categories each take their own path."""
    rng = np.random.default_rng(0)
    for dimensions, classes in ((2, ["a", "b"]), (20, ["a", "b", "c"])):
        points = rng.normal(size=(rows, dimensions))
        yield Examples(as_columns(points), np.digitize(points[:, 0], [0.0, 1.0][: len(classes) - 1]), classes)
    codes, (one, other) = rng.integers(2, size=rows), rng.integers(3, size=(2, rows))
    texts = Texts(2 * one + codes, [f"{word} {label}" for word in ("red", "green", "blue") for label in ("up", "down")])
    columns = Columns({"text": texts, "one": Categories(one, [*"abc"]), "other": Categories(other, [*"abc"])})
    yield Examples(columns, codes, ["a", "b"])
