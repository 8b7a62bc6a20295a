"""Samples of a long table that do not lose its rare classes."""

import numpy as np

from lunecut.records import Floats, Integers

RARE_SHARE = 0.2


class Samples:
    """Samples of about `size` rows, which together hold every row.

    Each class has its share of a sample, but no less than RARE_SHARE of an equal share while it has the rows.
    """

    def __init__(self, codes: Integers, size: int, rng: np.random.Generator) -> None:
        counts = np.bincount(codes)
        order = rng.permutation(len(codes))
        self.by_class = np.split(order[np.argsort(codes[order], kind="stable")], np.cumsum(counts)[:-1])
        self.count = -(-len(codes) // size)
        least = int(RARE_SHARE * size / len(counts)) + 1
        self.quotas = np.minimum(counts, np.maximum(-(-counts * size // len(codes)), least))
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
