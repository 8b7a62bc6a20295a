"""Samples of a long table that keep all the rows of its rare classes."""

import numpy as np

from lunecut.records import Floats, Integers


class Samples:
    """Samples of about `size` rows, in which the common classes are cut to one quota. Together they hold every row."""

    def __init__(self, codes: Integers, size: int, rng: np.random.Generator) -> None:
        counts = np.bincount(codes)
        order = rng.permutation(len(codes))
        self.by_class = np.split(order[np.argsort(codes[order], kind="stable")], np.cumsum(counts)[:-1])
        ranked = np.sort(counts)
        quota = max(int(((size - np.cumsum(ranked) + ranked) / np.arange(len(ranked), 0, -1)).max()), 1)
        self.quotas = np.minimum(counts, quota)
        self.count = -(-int(counts.max()) // quota)
        self.class_weights: Floats = counts / self.quotas.clip(1)
        """How many rows of each class a sampled row stands for."""
        self.rng = rng

    def rows(self, number: int) -> Integers:
        """One of the samples, in random order."""
        parts = [
            rows.take(number * quota + np.arange(quota), mode="wrap")
            for rows, quota in zip(self.by_class, self.quotas, strict=True)
        ]
        return self.rng.permutation(np.concatenate(parts))
