"""Two directions from which to look at many dimensions."""

import numpy as np

from lunecut.core.records import Floats, Integers

MAX_COMPONENTS = 40
ROWS_PER_COMPONENT = 10
RIDGE = 0.05
NEGLIGIBLE = 1e-9


def principal_directions(centred: Floats, count: int) -> Floats:
    """(dimensions, up to `count`): unit directions of most variance. Those without any are left out."""
    is_wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    leading = vectors[:, variances > NEGLIGIBLE * variances.max(initial=1)][:, ::-1][:, :count]
    return _unit(centred.T @ leading if is_wide else leading)


def across(centred: Floats, direction: Floats) -> Floats:
    """(dimensions,): the direction that shows most of what `direction` leaves unexplained, or zeros.

    The rows' places along the two are uncorrelated, so they fill the picture.
    """
    scores = centred @ direction
    slopes = scores @ centred / (scores @ scores or 1.0)
    rest = principal_directions(centred - np.outer(scores, slopes), 1)
    return _unit(rest - np.outer(direction, slopes @ rest))[:, 0] if rest.size else np.zeros_like(direction)


def separating_directions(centred: Floats, codes: Integers) -> Floats:
    """(dimensions, 2): Fisher's two best discriminants, or for two classes the one and the widest direction across it.

    They are sought among the leading principal components, since in all the dimensions of a wide table any labels
    can be told apart, wrong ones too.
    """
    basis = principal_directions(centred, int(np.clip(len(centred) // ROWS_PER_COMPONENT, 2, MAX_COMPONENTS)))
    if not basis.size:
        return np.zeros((centred.shape[1], 2))
    scores = centred @ basis
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    means = np.zeros((len(sizes), basis.shape[1]))
    np.add.at(means, codes, scores / sizes[codes, None])
    residuals = scores - means[codes]
    within = residuals.T @ residuals + RIDGE * len(scores) * scores.var(axis=0).mean() * np.eye(basis.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    between = principal_directions((means * np.sqrt(sizes)[:, None]) @ whitening, 2)
    best = _unit(basis @ whitening @ between) if between.size else basis
    return np.column_stack([best[:, 0], best[:, 1] if best.shape[1] > 1 else across(centred, best[:, 0])])


def _unit(directions: Floats) -> Floats:
    """Of length 1 with the largest entry positive, so that the picture does not flip between calls."""
    if not directions.size:
        return directions
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
    return np.asarray(directions * np.sign(largest) / np.linalg.norm(directions, axis=0))
