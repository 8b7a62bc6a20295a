"""The default strategy, from a study of the table to sparse planes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lunecut.features.terms import Term
from lunecut.options.training import TrainOptions
from lunecut.records import Floats
from lunecut.training.auto.basis import encode, piece_terms
from lunecut.training.auto.growth import Growth
from lunecut.training.auto.lesson import Lesson
from lunecut.training.auto.planes import Objective, Planes, with_ones
from lunecut.training.auto.soft import Singles
from lunecut.training.auto.study import Study
from lunecut.training.auto.thinning import refitted, thinned
from lunecut.training.grown import Grown

L2 = 1e-5
PIECE_PRIOR = 0.5
RELEVANCE_POWER = 0.15
DAMPING = 0.05
STEP_COST = 0.05
WEIGHT_COST = 0.01
PIECES = 0
UPDATES = 400
UPOW = 0.6
SL2 = 1.0
LL2 = 0.2
LUCK = 3.0
FIN = 2
SU = 1


def grow_auto(study: Study, class_weights: Floats, options: TrainOptions, progress: Callable[[float], None]) -> Grown:
    """`class_weights` has one weight for each class that the study found present."""
    targets, rows = _weighted(study.lesson, class_weights), len(study.raw)
    majority = Grown([], np.zeros((0, 0)), np.zeros(0), study.present[[targets.sum(axis=1).argmax()]])
    if not study.relevance.any():
        return majority
    count = PIECES or (4 if rows < 1000 else 6 if rows < 5000 else 8)
    pieces, hinges = piece_terms(study.features, study.sample, study.wholes, study.relevance, count)
    terms = study.wholes + pieces + hinges
    l2 = L2 * min(1, 2000 / rows) + LL2 * study.lesson.jitter
    decay = np.append(np.full(len(terms), l2 * SL2), 0).astype(np.float32)
    objective = Objective(with_ones(encode(study.features, terms, study.lesson.raw)), targets, decay)

    # Costs shrink as the rows grow, and with the loss of guessing, which is small when a class is rare.
    guessing = 2 * (1 - float(np.linalg.norm(targets.mean(axis=1, dtype=np.float64))))
    unit = min(2 * guessing, 1) / np.sqrt(min(rows, 50_000)) + 1e-9
    updates = int(UPDATES * (len(objective.points) / 6144) ** UPOW)
    whitening = Whitening(objective, _priors(study, pieces), l2)
    rng = np.random.default_rng(options.random_state)
    luck = LUCK * study.lesson.jitter
    growth = Growth(whitening.objective, STEP_COST * unit, luck * whitening.mixes.shape[1], options.max_steps or rows, updates, rng)
    planes = whitening.undo(
        whitening.objective.fit(growth.grow(lambda share: progress(0.8 * share)), FIN * updates)
    )
    del whitening, growth
    planes = thinned(objective, planes, WEIGHT_COST * unit + 2 * luck * objective.loss(planes), SU * updates)
    if objective.loss(planes) + STEP_COST * unit > guessing * (1 - 1e-3):
        pass

    used = planes.weights.any(axis=0)
    used[-1] = True
    terms, planes = (
        [term for term, kept in zip(terms, used, strict=False) if kept],
        replace(planes, weights=planes.weights[:, used]),
    )
    if study.samples.count > 1:
        planes = _fitted_to_all(study, terms, planes, class_weights, decay[used], updates, progress)
    weights = planes.weights.astype(np.float64)
    return Grown(terms, weights[:, :-1], weights[:, -1], study.present[planes.labels])


class Whitening:
    """The objective on uncorrelated mixes of its leading terms, where descent is as quick in every direction."""

    def __init__(self, objective: Objective, priors: Floats, l2: float) -> None:
        """A leading term's weight is penalised by `l2` over its prior squared. The other terms are left out."""
        self.columns = objective.points.shape[1]
        self.centre = objective.points[:, : len(priors)].mean(axis=0)
        centred = objective.points[:, : len(priors)] - self.centre
        spreads, axes = np.linalg.eigh(centred.T @ centred / len(centred) * priors * priors[:, None])
        spreads, axes = spreads[spreads > 1e-5] + DAMPING, axes[:, spreads > 1e-5]
        self.mixes = (priors[:, None] * axes / np.sqrt(spreads)).astype(np.float32)
        decay = np.append(l2 / spreads, 0).astype(np.float32)
        self.objective = Objective(with_ones(centred @ self.mixes), objective.targets, decay)

    def undo(self, planes: Planes) -> Planes:
        weights = np.zeros((len(planes), self.columns), np.float32)
        weights[:, : len(self.mixes)] = leading = planes.weights[:, :-1] @ self.mixes.T
        weights[:, -1] = planes.weights[:, -1] - leading @ self.centre
        return Planes(weights, planes.labels)


def _weighted(lesson: Lesson, class_weights: Floats) -> Singles:
    targets = lesson.targets if class_weights.min() == class_weights.max() else lesson.as_labelled()
    targets = targets * (class_weights / class_weights.max()).clip(1e-9).astype(np.float32)[:, None]
    return np.asarray(targets / np.float32(targets.sum(dtype=np.float64) / targets.shape[1]))


def _priors(study: Study, pieces: list[Term]) -> Floats:
    """How large a weight each whole term and piece is expected to take."""
    priors = (study.relevance / study.relevance.mean()) ** RELEVANCE_POWER
    of_feature = {term.feature: prior for term, prior in zip(study.wholes, priors, strict=True) if term.kind == "value"}
    return np.append(priors, [PIECE_PRIOR * of_feature[term.feature] for term in pieces])


def _fitted_to_all(
    study: Study,
    terms: list[Term],
    planes: Planes,
    class_weights: Floats,
    decay: Singles,
    updates: int,
    progress: Callable[[float], None],
) -> Planes:
    """The mean of the planes refitted to each sample of a table too long for one lesson."""
    total = planes.weights.copy()
    for number in range(1, study.samples.count):
        lesson = study.plain_lesson(number)
        points = with_ones(encode(study.features, terms, lesson.raw))
        total += refitted(Objective(points, _weighted(lesson, class_weights), decay), planes, updates).weights
        progress(0.8 + 0.2 * number / study.samples.count)
    return Planes(total / np.float32(study.samples.count), planes.labels)
