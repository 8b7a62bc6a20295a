"""Rows become a stored list, by either strategy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lunecut.features.columns import Columns
from lunecut.features.schema import learn_features, raw_matrix
from lunecut.features.terms import Encoder, standard_terms
from lunecut.model.decision_list import DecisionList, Outcome, Step
from lunecut.model.probabilities import Calibration
from lunecut.model.walk import first_claims
from lunecut.options.training import TrainOptions
from lunecut.records import Integers


@dataclass(frozen=True)
class Fitted:
    model: DecisionList
    notes: list[str]
    """What training chose and met, in plain sentences."""


def fit_list(
    columns: Columns,
    codes: Integers,
    classes: list[str],
    options: TrainOptions,
    progress: Callable[[float], None] = lambda share: None,
    validation: tuple[Columns, Integers] | None = None,
) -> Fitted:
    """Learn a list from rows whose labels are `codes`, indices into `classes`."""
    from sklearn.linear_model import LogisticRegression

    features = learn_features(columns)
    raw = raw_matrix(features, columns)
    terms = standard_terms(features, raw)
    points = Encoder(features, terms).encode(raw)
    counts = np.bincount(codes, minlength=len(classes))
    order = [int(label) for label in np.argsort(counts, kind="stable") if counts[label]]
    labels = order[:-1][: options.max_steps] if terms else []
    planes = np.zeros((len(labels), len(terms) + 1))
    left = np.ones(len(codes), bool)
    for step, label in enumerate(labels):
        logistic = LogisticRegression(max_iter=1000).fit(points[left], codes[left] == label)
        planes[step] = np.append(logistic.coef_, logistic.intercept_)
        left &= codes != label
        progress((step + 1) / len(labels))
    labels.append(order[-1])
    claims = first_claims(planes[:, :-1] @ points.T + planes[:, -1:])
    table = np.zeros((len(labels), len(classes)))
    np.add.at(table, (claims, codes), 1)
    outcomes = [
        {"label": label, "rows": int(row.sum()), "purity": row[label] / max(row.sum(), 1)}
        for label, row in zip(labels, table, strict=True)
    ]
    table += np.eye(len(classes))[labels] * (table.max(axis=1, keepdims=True) + 1) + 0.5
    model = DecisionList(
        features=features,
        terms=terms,
        classes=classes,
        steps=[Step(**o, weights=p[:-1].tolist(), bias=p[-1]) for o, p in zip(outcomes, planes, strict=False)],
        default=Outcome(**outcomes[-1]),
        calibration=Calibration(shares=(table / table.sum(axis=1, keepdims=True)).tolist()),
    )
    return Fitted(model, [f"The list has {len(planes)} steps."])
