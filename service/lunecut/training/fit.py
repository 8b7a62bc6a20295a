"""Rows become a stored list, by either strategy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from lunecut.editing.edit import edit_labels
from lunecut.errors import InvalidInput
from lunecut.features.columns import Columns
from lunecut.features.schema import Feature, learn_features, raw_matrix
from lunecut.model.decision_list import DecisionList, Outcome, Step
from lunecut.model.walk import first_claims
from lunecut.options.editing import EditOptions
from lunecut.options.training import TrainOptions
from lunecut.records import Floats, Integers
from lunecut.training.auto.strategy import grow_auto
from lunecut.training.auto.study import Study
from lunecut.training.calibration import calibrate
from lunecut.training.grown import Grown
from lunecut.training.strict.growth import grow_strict

Progress = Callable[[float], None]

NOTABLE_NOISE = 0.02
HEAVY_NOISE = 0.08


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
    progress: Progress = lambda share: None,
    validation: tuple[Columns, Integers] | None = None,
    groups: Integers | None = None,
) -> Fitted:
    """Learn a list from rows whose labels are `codes`, indices into `classes`. `progress` is told 0 to 1.

    Only `selection="validation"` of the strict strategy reads `validation`. `groups` numbers the rows that belong
    together, and is negative for a row that stands alone.
    """
    if not len(codes) or not columns.by_name:
        raise InvalidInput("The table is empty. Training needs at least one row and one feature column.")
    if len(columns) != len(codes):
        raise InvalidInput(f"There are {len(columns)} rows but {len(codes)} labels. Give one label for each row.")
    weights = _class_weights(codes, classes, options)
    features = learn_features(columns)
    raw = raw_matrix(features, columns)
    notes: list[str] = []

    def edited() -> tuple[Floats, Integers]:
        findings = edit_labels(columns, codes, classes, EditOptions(), _between(progress, 0.2, 0.4), groups)
        notes.append(f"Editing left out {findings.summary.removed:,} of {len(codes):,} rows first.")
        return raw[findings.kept], findings.labels

    # One thread: the matrices are small, and sums split between threads would round differently on each machine.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if options.strategy == "strict":
            rows = edited() if options.edit is True else (raw, codes)
            judge = validation and (raw_matrix(features, validation[0]), validation[1])
            growing = _between(progress, 0.4 if options.edit is True else 0.0, 0.9)
            strict = grow_strict(features, *rows, len(classes), options, growing, judge, weights)
            grown = Grown(strict.terms, strict.weights, strict.biases, np.append(strict.labels, strict.default))
            notes += strict.notes
            study = Study(features, raw, codes, options.random_state)
            lesson = study.lesson
        else:
            study = source = Study(features, raw, codes, options.random_state)
            progress(0.2)
            # The teacher discounts wrong labels as well as editing does, but only in the rows that it has seen.
            is_long = study.samples.count > 2
            if options.edit is True or (options.edit == "auto" and is_long and study.noise >= HEAVY_NOISE):
                source = Study(features, *edited(), options.random_state)
            else:
                notes.append(_on_labels(study))
            grown = grow_auto(source, weights[source.present], options.max_steps, _between(progress, 0.4, 0.95))
            notes.append(_on_size(grown, len(features), options))
            # A short list cannot have learned a long table by heart, and by now may know more of it than the teacher.
            lesson = study.plain_lesson(1) if is_long else study.lesson
        # On the labels as given: edited ones would flatter.
        calibration = calibrate(study, grown, lesson.weighted(weights[study.present]), len(classes))
        *steps, default = _outcomes(features, grown, raw, codes)

    model = DecisionList(
        features=features,
        terms=grown.terms,
        classes=classes,
        steps=[
            Step(**dict(outcome), weights=weights.tolist(), bias=bias)
            for outcome, weights, bias in zip(steps, grown.weights, grown.biases, strict=True)
        ],
        default=default,
        calibration=calibration,
    )
    progress(1.0)
    return Fitted(model, notes)


def _on_labels(study: Study) -> str:
    if study.noise < NOTABLE_NOISE:
        return "No rows were edited out, and few labels seem wrong."
    return f"No rows were edited out. About {study.noise:.0%} of the labels seem random, so doubtful ones counted less."


def _on_size(grown: Grown, features: int, options: TrainOptions) -> str:
    if not len(grown.biases):
        return "No column tells the classes apart, so the list has only a default label."
    used = len({term.feature for term in grown.terms})
    size = (
        f"Steps: {len(grown.biases)}. Weights: {np.count_nonzero(grown.weights):,}. Columns used: {used} of {features}."
    )
    return f"{size} That is the most that max_steps allows." if len(grown.biases) == options.max_steps else size


def _class_weights(codes: Integers, classes: list[str], options: TrainOptions) -> Floats:
    if options.class_weight == "balanced":
        counts = np.bincount(codes, minlength=len(classes))
        return np.asarray(len(codes) / np.count_nonzero(counts) / counts.clip(1))
    given = options.class_weight or {}
    if unknown := sorted(set(given) - set(classes)):
        raise InvalidInput(f"class_weight names {unknown[0][:40]!r}, which is not a class. Use the labels' own names.")
    return np.array([given.get(name, 1.0) for name in classes])


def _outcomes(features: list[Feature], grown: Grown, raw: Floats, codes: Integers) -> list[Outcome]:
    claims = np.concatenate([first_claims(margins) for margins in grown.margins(features, raw)])
    rows = np.bincount(claims, minlength=len(grown.labels))
    purities = np.bincount(claims, grown.labels[claims] == codes, len(rows)) / rows.clip(1)
    return [
        Outcome(label=label, rows=count, purity=purity)
        for label, count, purity in zip(grown.labels.tolist(), rows.tolist(), purities.tolist(), strict=True)
    ]


def _between(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + (end - start) * share)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds, so it is done once
