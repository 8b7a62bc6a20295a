"""The default strategy, from a study of the table to sparse planes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lunecut.features.terms import Term
from lunecut.records import Floats
from lunecut.training.auto.basis import encode, piece_terms
from lunecut.training.auto.growth import Growth
from lunecut.training.auto.lesson import Lesson
from lunecut.training.auto.planes import Objective, with_ones
from lunecut.training.auto.study import Study
from lunecut.training.auto.thinning import refitted, thinned
from lunecut.training.auto.whitening import Whitening
from lunecut.training.grown import Grown

LEAST_INFORMATION = 0.25  # nats in the whole table, short of which no list is grown
L2 = 6e-6
STEP_COST = 0.05
WEIGHT_COST = 0.01
LUCK = 2.0  # as in Akaike's criterion: each weight fits chance, and then costs as much again on new rows
UPDATES = 560
PIECE_PRIOR = 0.4
RELEVANCE_POWER = 0.15


@dataclass(frozen=True)
class Scales:
    """What follows from the size of the task. The teacher has done the smoothing, so none of it needs a search."""

    pieces: int
    l2: float
    step_cost: float
    weight_cost: float
    updates: int

    @classmethod
    def of(cls, lesson: Lesson, rows: int) -> "Scales":
        classes = len(lesson.targets)
        # Costs fall as the rows grow, and with the loss of guessing, which is small when a class is rare.
        guessing = 2 * (1 - float(np.linalg.norm(lesson.targets.mean(axis=1, dtype=np.float64))))
        unit = float(np.clip(2 * guessing, 1e-6, 1) / np.sqrt(rows))
        return cls(
            pieces=4 if rows < 500 * classes else 6 if rows < 2500 * classes else 8,
            l2=(L2 * min(1, 2000 / rows) + lesson.luck / 20) * (2 / classes) ** 0.5,
            step_cost=STEP_COST * unit,
            weight_cost=WEIGHT_COST * unit * (2 / classes) ** 0.25,
            updates=int(UPDATES * (len(lesson.raw) / 8192) ** 0.6),
        )


def grow_auto(study: Study, class_weights: Floats, max_steps: int | None, progress: Callable[[float], None]) -> Grown:
    """`class_weights` has one weight for each class that the study found present."""
    lesson = study.lesson.weighted(class_weights)
    if not study.wholes or study.lesson.information() * len(study.sample) < LEAST_INFORMATION:
        return Grown([], np.zeros((0, 0)), np.zeros(0), study.present[[lesson.targets.sum(axis=1).argmax()]])
    scales = Scales.of(lesson, len(study.sample))
    pieces, hinges = piece_terms(study.features, study.sample, study.wholes, study.relevance, scales.pieces)
    terms = study.wholes + pieces + hinges
    objective = _objective(study, terms, lesson, scales)

    whitening = Whitening(objective, _priors(study, pieces), scales.l2)
    luck, most = LUCK * lesson.luck, max_steps or len(lesson.raw)
    growth = Growth(
        whitening.objective, scales.step_cost, luck * len(whitening.mixes.T), most, scales.updates, study.rng
    )
    planes = whitening.undo(growth.grow(lambda share: progress(0.7 * share)))
    del whitening, growth
    planes = thinned(objective, planes, scales.weight_cost + 2 * luck * objective.loss(planes), 2 * scales.updates)
    progress(0.8)

    used = np.flatnonzero(planes.weights[:, :-1].any(axis=0))
    terms, columns = [terms[index] for index in used], np.append(used, -1)
    planes = replace(planes, weights=planes.weights[:, columns])
    if (count := study.samples.count) > 1:
        # Every row of a long table has its say: the planes are refitted to each sample, and averaged.
        objective, total = objective.on_columns(columns), np.zeros_like(planes.weights)
        for number in range(count):
            plain = _objective(study, terms, study.plain_lesson(number).weighted(class_weights), scales)
            total += refitted(objective.mixed_with(plain, study.rng), planes, scales.updates).weights
            progress(0.8 + 0.2 * (number + 1) / count)
        planes = replace(planes, weights=total / np.float32(count))
    weights = planes.weights.astype(np.float64)
    return Grown(terms, weights[:, :-1], weights[:, -1], study.present[planes.labels])


def _objective(study: Study, terms: list[Term], lesson: Lesson, scales: Scales) -> Objective:
    decay = np.append(np.full(len(terms), scales.l2 / 2), 0).astype(np.float32)
    return Objective(with_ones(encode(study.features, terms, lesson.raw)), lesson.targets, decay)


def _priors(study: Study, pieces: list[Term]) -> Floats:
    """How large a weight each whole term and piece is expected to take."""
    priors = (study.relevance / study.relevance.mean()) ** RELEVANCE_POWER
    of_feature = {term.feature: prior for term, prior in zip(study.wholes, priors, strict=True) if term.kind == "value"}
    return np.append(priors, [PIECE_PRIOR * of_feature[term.feature] for term in pieces])
