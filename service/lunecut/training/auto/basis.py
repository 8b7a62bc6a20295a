"""The terms on offer: each number whole, and in pieces between its quantiles."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lunecut.features.schema import Feature
from lunecut.features.terms import MAX_CATEGORY_TERMS, Encoder, Term
from lunecut.records import Floats, Integers
from lunecut.training.auto.soft import Singles

FENCE = 3.0
MAX_WHOLE_TERMS = 512
MAX_TERMS_WITH_PIECES = 320
BLOCK_CELLS = 2**21


def whole_terms(features: Sequence[Feature], raw: Floats, codes: Integers) -> list[Term]:
    """A term for each number, common category and column with gaps; of a wide table, the most telling."""
    terms = []
    for index, feature in enumerate(features):
        gaps = np.isnan(raw[:, index])
        if feature.kind == "categorical":
            counts = np.bincount(raw[~gaps, index].astype(np.intp) + 1)[1 : MAX_CATEGORY_TERMS + 1]
            varied = np.flatnonzero((counts > 0) & (counts < len(raw))).tolist()
            terms += [Term(feature=index, kind="category", category=category) for category in varied]
        elif len(values := np.unique(filled := np.where(gaps, feature.fill, raw[:, index]))) > 1:
            terms.append(ramp(index, filled, *_fences(values)))
        if gaps.any() and not gaps.all():
            terms.append(Term(feature=index, kind="missing"))
    if len(terms) <= MAX_WHOLE_TERMS:
        return terms
    width = BLOCK_CELLS // len(raw) + 1
    blocks = (encode(features, terms[start : start + width], raw) for start in range(0, len(terms), width))
    scores = np.concatenate([separation(block, codes) for block in blocks])
    return [terms[index] for index in np.sort(np.argsort(-scores, kind="stable")[:MAX_WHOLE_TERMS])]


def piece_terms(
    features: Sequence[Feature], raw: Floats, wholes: list[Term], relevance: Floats, count: int
) -> tuple[list[Term], list[Term]]:
    """Up to `count` adjoining ramps for each of the most relevant numbers, and the hinges at the same knots."""
    pieces: list[Term] = []
    hinges: list[Term] = []
    for index in np.argsort(-relevance, kind="stable"):
        whole = wholes[index]
        if whole.kind != "value" or len(pieces) >= max(MAX_TERMS_WITH_PIECES - len(wholes), 16 * count):
            continue
        cells = raw[:, whole.feature]
        values = np.sort(np.where(np.isnan(cells), features[whole.feature].fill, cells))
        clipped = _clipped(values, whole.low, whole.high)
        inner = values[(clipped > clipped[0]) & (clipped < clipped[-1])]
        if len(inner):
            knots = np.unique(inner[np.arange(1, count) * len(inner) // count]).tolist()
            pieces += [ramp(whole.feature, values, *ends) for ends in pairwise([whole.low, *knots, whole.high])]
            hinges += [ramp(whole.feature, values, whole.low, knot) for knot in knots[1:]]
            hinges += [ramp(whole.feature, values, knot, whole.high) for knot in knots[:-1]]
    return pieces, hinges


def ramp(feature: int, values: Floats, low: float | None, high: float | None) -> Term:
    """The values clipped to a range, and standardised."""
    clipped = _clipped(values, low, high)
    unit = np.abs(clipped).max()
    clipped /= unit  # so that the sums cannot overflow
    centre = clipped.mean()
    clipped -= centre
    scale = max(np.sqrt(clipped @ clipped / len(clipped)) * unit, np.finfo(float).tiny)
    return Term(feature=feature, kind="value", low=low, high=high, centre=centre * unit, scale=scale)


def encode(features: Sequence[Feature], terms: Sequence[Term], raw: Floats) -> Singles:
    """(rows, terms) in single precision, a block at a time. A wild value counts as merely far."""
    encoder = Encoder(features, terms)
    points = np.empty((len(raw), len(terms)), np.float32)
    height = BLOCK_CELLS // 16 // (len(terms) + 1) + 64
    with np.errstate(over="ignore"):
        for start in range(0, len(raw), height):
            points[start : start + height] = encoder.encode(raw[start : start + height])
    return points.clip(-1e3, 1e3, out=points)


def separation(points: Singles, codes: Integers) -> Floats:
    """The share of each column's variance that lies between the classes."""
    members = (codes == np.unique(codes)[:, None]).astype(np.float32)
    centred = points - points.mean(axis=0)
    between = ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    return np.asarray(between / (np.einsum("ij,ij->j", centred, centred) + 1e-6), np.float64)


def _clipped(values: Floats, low: float | None, high: float | None) -> Floats:
    return values.clip(-np.inf if low is None else low, np.inf if high is None else high)


def _fences(values: Floats) -> tuple[float | None, float | None]:
    """Where to clip sorted distinct values, on each side that has far outliers."""
    if len(values) < 5:
        return None, None
    tail = len(values) // 20 + 1
    low, high = float(values[tail]), float(values[-1 - tail])
    low, high = low - FENCE * (high - low), high + FENCE * (high - low)
    return low if values[0] < low else None, high if values[-1] > high else None
