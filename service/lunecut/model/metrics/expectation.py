"""The performance that a model's own probabilities expect: each row counts as that much of each class."""

import numpy as np

from lunecut.core.records import Floats, Record
from lunecut.model.metrics.scores import LEAST_PROBABILITY, Scores

# Rows are ranked by their log odds in steps of 1/32, which moves an AUC by less than 0.001.
LARGEST_LOGIT, RANKS = 16, 1024


class ExpectedClass(Record):
    label: str
    support: float
    predicted: int
    precision: float | None
    recall: float | None


class Estimate(Record):
    """No measurement: what the version's own probabilities expect. It cannot see that they have become wrong."""

    rows: int
    accuracy: float
    balanced_accuracy: float
    positive_class: str | None
    roc_auc: float | None
    average_precision: float | None
    log_loss: float
    classes: list[ExpectedClass]


class Expectation:
    """Adds up runs of scores, in memory that does not grow with them."""

    def __init__(self, classes: list[str]) -> None:
        self.classes, self.loss = classes, 0.0
        self.given, self.hits = np.zeros((2, len(classes)))
        self.rows, self.members = np.zeros((2, len(classes) * RANKS))

    def add(self, scores: Scores) -> None:
        predicted, probabilities = scores
        count = len(self.classes)
        self.given += np.bincount(predicted, minlength=count)
        self.hits += np.bincount(predicted, probabilities[np.arange(len(predicted)), predicted], count)
        logs = np.log(probabilities.clip(LEAST_PROBABILITY))
        self.loss -= float(np.vdot(probabilities, logs))
        logits = logs - np.log((1 - probabilities).clip(LEAST_PROBABILITY))
        ranks = ((LARGEST_LOGIT - logits) * (RANKS / 2 / LARGEST_LOGIT)).clip(0, RANKS - 1).astype(np.intp)
        places = (ranks + np.arange(count) * RANKS).ravel()
        self.rows += np.bincount(places, minlength=len(self.rows))
        self.members += np.bincount(places, probabilities.ravel(), len(self.rows))

    def estimate(self) -> Estimate:
        """Call once there is a row."""
        rows, members = self.rows.reshape(-1, RANKS), self.members.reshape(-1, RANKS)
        total, support = self.given.sum(), members.sum(axis=1)
        positive = int(support.argmin()) if len(self.classes) == 2 else None
        ranked = [
            _ranking(rows[code], members[code])
            for code in range(len(self.classes))
            if positive in (None, code) and 0 < support[code] < total
        ]
        roc_auc, average_precision = np.mean(ranked, axis=0).tolist() if ranked else (None, None)
        return Estimate(
            rows=int(total),
            accuracy=self.hits.sum() / total,
            balanced_accuracy=(self.hits[support > 0] / support[support > 0]).mean(),
            positive_class=None if positive is None else self.classes[positive],
            roc_auc=roc_auc,
            average_precision=average_precision,
            log_loss=self.loss / total,
            classes=[
                ExpectedClass(
                    label=label,
                    support=expected,
                    predicted=int(given),
                    precision=hits / given if given else None,
                    recall=hits / expected if expected else None,
                )
                for label, expected, given, hits in zip(self.classes, support, self.given, self.hits, strict=True)
            ],
        )


def _ranking(rows: Floats, members: Floats) -> tuple[float, float]:
    """ROC AUC and average precision, from the rows and the class's members at each rank, likeliest first."""
    others, found = rows - members, members.cumsum()
    roc_auc = others @ (found - members / 2) / (others.sum() * members.sum())
    return float(roc_auc), float(members @ (found / rows.cumsum().clip(1)) / members.sum())
