"""Whether the rows that have an outcome can stand for all the rows that a model answered.

They cannot where the answer decides who gets an outcome, as when only approved loans are ever repaid or not. Those rows
are picked by the answering version's own errors, so any other version looks better on them.
"""

from collections.abc import Sequence

import numpy as np

from lunecut.core.records import Floats, Integers, Mask, Record
from lunecut.model.metrics.scores import Scores

# A team may act on the probability and not on the label, so each label's rows are also counted in bands of confidence.
BAND_EDGES = np.array([0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.998])
BANDS = len(BAND_EDGES) + 1
TOLERATED = 0.95  # a share this near to that of all the rows moves a gain in ROC AUC by a few thousandths at most
SURPRISE = np.log(1e5)  # so that chance is taken for a pattern in under one look in a thousand, even with 100 bands


class LabelCoverage(Record):
    label: str
    rows: int
    """That were given the label."""
    with_outcome: int
    share: float


class Coverage(Record):
    """Which of the answered rows have an outcome."""

    labels: list[LabelCoverage]
    is_lopsided: bool
    """Whether having one depends on the answer. Then figures on those rows say nothing of the others."""
    summary: str
    """The same in a sentence."""


def count_coverage(answered: Scores, has_outcome: Mask) -> Integers:
    """(labels, BANDS, 2): the rows without an outcome and with one. The counts of several runs add up.

    The labels are the classes, and then any `otherwise`.
    """
    labels, probabilities, is_doubted = answered
    count = probabilities.shape[1]
    bands = BAND_EDGES.searchsorted(probabilities[np.arange(len(labels)), labels], "right")
    if is_doubted is not None:
        labels, count = np.where(is_doubted, count, labels), count + 1
    places = (labels.astype(np.intp) * BANDS + bands) * 2 + has_outcome
    return np.bincount(places, minlength=count * BANDS * 2).reshape(-1, BANDS, 2)


def coverage_of(classes: Sequence[str], counts: Integers) -> Coverage:
    """From the sum of `count_coverage`, for at least one row."""
    by_label, overall = counts.sum(axis=1), counts[..., 1].sum() / counts.sum()
    labels = [
        LabelCoverage(label=label, rows=without + known, with_outcome=known, share=known / (without + known))
        for label, (without, known) in zip(classes, by_label.tolist(), strict=True)
        if without + known
    ]
    odd_labels, odd_bands = _surprise(by_label, overall), _surprise(counts, overall)
    summary = f"Outcomes are known for {overall:.1%} of the rows"
    if odd_labels.max() > SURPRISE:
        code = int(odd_labels.argmax())
        summary = _contrast(f"were given {classes[code]!r}", by_label[code], counts)
    elif odd_bands.max() > SURPRISE:
        code, band = divmod(int(odd_bands.argmax()), BANDS)
        low, high = np.concatenate([[0], BAND_EDGES, [1]])[band : band + 2]
        which = f"were given {classes[code]!r} with a confidence of {low:g} to {high:g}"
        summary = _contrast(which, counts[code, band], counts)
    return Coverage(
        labels=labels, is_lopsided=bool(max(odd_labels.max(), odd_bands.max()) > SURPRISE), summary=f"{summary}."
    )


def _surprise(counts: Integers, overall: float) -> Floats:
    """For each pair of counts, the log likelihood ratio against the nearest share that would be tolerated."""
    rows = counts.sum(axis=-1, keepdims=True)
    tolerated = (counts[..., 1:] / rows.clip(1)).clip(overall * TOLERATED, overall / TOLERATED)
    expected = rows * np.concatenate([1 - tolerated, tolerated], axis=-1)
    return np.asarray((counts * np.log(counts.clip(1) / expected.clip(1e-12))).sum(axis=-1))


def _contrast(which: str, own: Integers, counts: Integers) -> str:
    others = counts.sum(axis=(0, 1)) - own
    return (
        f"Outcomes are known for {own[1] / own.sum():.1%} of the {own.sum():,} rows that {which}, and for "
        f"{others[1] / others.sum():.1%} of the others"
    )
