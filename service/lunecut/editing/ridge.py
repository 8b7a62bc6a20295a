"""Evidence from ridge regressions on the labels, each row predicted as if it had been left out."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from lunecut.editing.cells import Cells

PENALTIES = np.array([0.05, 0.3, 2, 10, 60, 400])
LANDMARKS = 160
SHARPNESSES = (1.0, 4.0)

Singles = NDArray[np.float32]


def ridge_shares(cells: Cells, terms: Singles) -> Singles:
    """(cells, classes): the fit of one-hot labels on `terms` (sites, terms), with the penalty that predicts best.

    With leverage h and fitted value f, the fit without a row whose target is t is exactly (f − h·t) / (1 − h).
    """
    sizes, rows = cells.sizes.astype(np.float32), np.float32(cells.sizes.sum())
    targets = np.zeros((len(cells), cells.class_count), np.float32)
    targets[np.arange(len(cells)), cells.classes] = 1
    centred = targets - sizes @ targets / rows
    terms = terms[cells.sites]
    terms -= sizes @ terms / rows
    weighted = terms * np.sqrt(sizes)[:, None]
    spectrum, axes = eigh(weighted.T @ weighted, driver="evd", check_finite=False)
    terms = terms @ axes
    moments = terms.T @ (centred * sizes[:, None])
    # The floor keeps a penalty above the rounding error of the spectrum.
    penalties = np.maximum(PENALTIES * spectrum.sum() / rows, 1e-6 * spectrum[-1]) + 1e-12
    shrinkages = (1 / (spectrum.clip(0) + penalties[:, None])).astype(np.float32)
    freedoms = np.maximum(1 - 1 / rows - shrinkages @ np.square(terms).T, 1e-3)
    misses = (
        (centred - terms @ (moments * shrinkage[:, None])) / freedom[:, None]
        for shrinkage, freedom in zip(shrinkages, freedoms, strict=True)
    )
    best: Singles = min(misses, key=lambda miss: float((sizes @ np.square(miss)).sum()))
    return targets - best


def kernel_shares(cells: Cells, points: Singles) -> list[Singles]:
    """`ridge_shares` for a wide and a narrow Gaussian kernel, on Nyström's approximation through a few landmarks."""
    chosen = np.random.default_rng(0).permutation(len(points))[: min(LANDMARKS, 5 * int(len(points) ** 0.5) + 20)]
    norms = np.einsum("ij,ij->i", points, points)
    squared = (norms[:, None] + norms[chosen] - 2 * (points @ points[chosen].T)).clip(0)
    squared /= np.median(squared[chosen]) + np.float32(1e-12)
    shares = []
    for sharpness in SHARPNESSES:
        # Capped, because the subnormal numbers that far points would give are very slow to multiply.
        kernel = np.exp(-np.minimum(sharpness * squared, 20))
        spectrum, axes = eigh(kernel[chosen], driver="evd", check_finite=False)
        sound = spectrum > 1e-6 * spectrum[-1]
        shares.append(ridge_shares(cells, kernel @ (axes[:, sound] / np.sqrt(spectrum[sound]))))
    return shares
