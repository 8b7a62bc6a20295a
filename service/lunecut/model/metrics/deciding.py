"""A decision's threshold is chosen on held-out rows, and then scored without the flattery of that choice.

A threshold always meets its aim on the rows that chose it. So for the figures those rows are dealt into folds, and each
fold is judged at the threshold that the others would have chosen.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from lunecut.core.options.training import Decision
from lunecut.core.records import Floats, Integers, Mask
from lunecut.core.rounding import roundest
from lunecut.data.cells.spelling import class_code
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.doubt import Doubt, check_decision
from lunecut.model.metrics.held_out import HeldOut
from lunecut.model.metrics.measure import Trial, measure_trials, scored_rows
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.metrics.scores import true_classes

FOLDS = 10  # nine tenths of the rows choose about as well as all
SAME_LEVEL = 6  # digits of a confidence, which is all that margins in four bytes keep
LEAST_FLAGGED = 5  # the precision of fewer rows is luck
SHARE_TOLERANCE = 0.25  # of a `top_share`: a team that can take 100 cases is not given 130 or 70
SLACK = 1e-12  # so that a figure of the curve, given as an aim, asks for its own point


class Cuts(NamedTuple):
    """What comes of taking the rows from each distinct score up, going down the scores."""

    levels: Floats
    taken: Floats
    hits: Floats

    def precisions(self) -> Floats:
        return np.where(self.taken < min(LEAST_FLAGGED, self.hits[-1]), 0, self.hits / self.taken)

    def accuracies(self) -> Floats:
        """Some run of the surest rows is always free of errors, by luck. So one is assumed, unless all are right."""
        errors = np.maximum(self.taken - self.hits, self.levels > self.levels[-1])
        return np.asarray(1 - errors / self.taken).clip(0)

    def aimed_at(self, asked: Decision) -> int | None:
        """The cut that meets the aim, or else comes nearest. None to take no row."""
        _, taken, hits = self
        if asked.top_share:
            return int(np.abs(taken / taken[-1] - asked.top_share).argmin())
        if asked.min_recall:
            return int(np.argmax(hits >= (asked.min_recall - SLACK) * hits[-1]))
        if asked.costs:
            added = asked.costs.false_alarm * (taken - hits) - asked.costs.missed * hits
            return int(added.argmin()) if added.min() < 0 else None
        reached = self.accuracies() if asked.min_accuracy else self.precisions()
        aim = min(asked.min_accuracy or asked.min_precision or 0, reached.max())
        enough = np.flatnonzero(reached >= aim - SLACK)
        return int(enough[-1] if asked.min_accuracy else enough[hits[enough].argmax()])


class Candidates(NamedTuple):
    """The held-out rows as a decision sees them. It takes, to flag or to answer, those from some score up."""

    own: Floats
    """Each row's score from its own fit."""
    scores: Floats
    """The same in the served model's terms."""
    is_hit: Mask
    weights: Floats
    units: Integers
    levels: Floats
    """All the scores that the served model is known to give, and 0, in rising order."""

    @classmethod
    def of(cls, held_out: HeldOut, served: DecisionList, label: int | None) -> Self:
        """For a decision on that class, or else on whether to answer.

        Unlike one class's probability, a confidence is not carried to the served model by its rank. The rows that a
        fit learned from are surer than new ones, and most so among the least sure, where the threshold falls.
        """
        if label is None:
            answers = scored_rows(held_out.trials(), held_out.labels)
            own, is_hit = answers.confidence, answers.right
            scores = known = own.round(SAME_LEVEL)
        else:
            own, scores, known = held_out.chances(served, label)
            is_hit = np.equal(true_classes(served.classes, held_out.labels)[1], label)
        weights = np.ones(len(own)) if held_out.weights is None else held_out.weights / held_out.weights.mean()
        return cls(own, scores, is_hit, weights, held_out.units, np.unique(np.concatenate([[0], scores, known])))

    def cuts(self, among: Mask | slice = slice(None)) -> Cuts:
        (levels, places), weights = np.unique(-self.scores[among], return_inverse=True), self.weights[among]
        return Cuts(-levels, *(np.bincount(places, each).cumsum() for each in (weights, weights * self.is_hit[among])))

    def threshold_at(self, level: float, is_round: bool) -> float:
        """About halfway to the next lower score, so that rows which tie at a level are all taken."""
        lower = self.levels.take(self.levels.searchsorted(level * (1 - 1e-6)) - 1, mode="clip")
        halfway, least, most = (lower + np.array([0.5, 0.1, 0.9]) * (level - lower)).clip(0, 1).tolist()
        return roundest(halfway, least, most) if is_round else float(halfway)

    def judged(self, asked: Decision, threshold: float, chose_it: bool = True) -> tuple[Integers, Mask]:
        """Each row's fold, and whether it is taken. A `top_share` looks at no label, so its threshold stands."""
        if asked.top_share or not chose_it:
            return np.zeros(len(self.scores), np.intp), self.scores >= threshold
        order = np.lexsort((self.is_hit, self.scores))  # so that the table's order plays no part
        _, firsts, places = np.unique(self.units[order], return_index=True, return_inverse=True)
        folds, is_taken = np.empty(len(order), np.intp), np.zeros(len(order), np.bool_)
        folds[order] = np.random.default_rng(0).integers(FOLDS, size=len(order))[firsts[places]]
        for is_own in (folds == fold for fold in np.unique(folds)):
            cuts = self.cuts(is_own if is_own.all() else ~is_own)
            if (best := cuts.aimed_at(asked)) is not None:
                is_taken[is_own] = self.scores[is_own] >= np.append(cuts.levels, 0)[best : best + 2].mean()
        return folds, is_taken


def with_decision(
    model: DecisionList, asked: Decision | None, held_out: Callable[[], HeldOut], is_round: bool = False
) -> tuple[DecisionList, list[str]]:
    """Also the note on how the aim is met. `held_out` is called only if a threshold has to be chosen."""
    model, label = model.decided(None), None
    if asked is None:
        return model, []
    check_decision(asked, model.classes)
    if not asked.otherwise:
        model.require_step_for(label := class_code("decision", asked.label, model.classes))
    threshold, notes = asked.threshold, []
    if threshold is None:
        rows = Candidates.of(held_out(), model, label)
        threshold = _chosen(rows, asked, is_round or label is None)
        notes = [_note(rows, asked, rows.judged(asked, threshold)[1])]
    if label is None:
        return model.decided(Doubt(threshold=threshold, otherwise=asked.otherwise)), notes
    return model.decided(OperatingPoint(label=label, threshold=threshold)), notes


def _chosen(rows: Candidates, asked: Decision, is_round: bool) -> float:
    _require_reach(cuts := rows.cuts(), asked, len(rows.scores))
    if (best := cuts.aimed_at(asked)) is not None:
        return rows.threshold_at(cuts.levels[best], is_round)
    assert asked.costs
    # Past every score that is known, a row is flagged where its own probability says that it pays.
    return max(asked.costs.false_alarm / (asked.costs.false_alarm + asked.costs.missed), (rows.levels[-1] + 1) / 2)


def _require_reach(cuts: Cuts, asked: Decision, rows: int) -> None:
    label, shares = asked.label, cuts.taken / cuts.taken[-1]
    if wanted := asked.top_share:
        if np.abs(shares - wanted).min() > max(SHARE_TOLERANCE * min(wanted, 1 - wanted), 1 / rows):
            near = [f"{share:.3g}" for share in (*shares[shares < wanted][-1:], *shares[shares > wanted][:1])]
            cause = f"No threshold gives {label!r} to {wanted:.3g} of the rows, because too many share one probability."
            raise InvalidInput(cause, f"The nearest top_share is {' or '.join(near)}.", top_share=near)
    elif wanted := asked.min_accuracy:
        if (best := cuts.accuracies().max()) < wanted - SLACK:
            raise InvalidInput(
                f"No threshold reaches an accuracy of {wanted:g}. "
                f"The best that the {rows:,} held-out rows show is {np.floor(best * 1e4) / 1e4:g}.",
                "Ask for less.",
                **{"decision.min_accuracy": ()},
            )
    elif not cuts.hits[-1]:
        raise InvalidInput(f"No row of {label!r} could be held out to choose by. Give a threshold or top_share.")
    elif (wanted := asked.min_precision) and (best := cuts.precisions().max()) < wanted - SLACK:
        cause = f"No threshold reaches a precision of {wanted:g} for {label!r}."
        raise InvalidInput(f"{cause} The best on held-out rows is {best:.2f}. Ask for less.")


def _note(rows: Candidates, asked: Decision, is_taken: Mask) -> str:
    taken, hits, support = (rows.weights @ each for each in (is_taken, is_taken & rows.is_hit, rows.is_hit))
    start, share = f"On {len(is_taken):,} held-out rows, the decision", taken / len(is_taken)
    if not taken:
        return f"{start} {'answers' if asked.otherwise else 'flags'} none."
    if asked.otherwise:
        return f"{start} answers {share:.1%}, and {hits / taken:.1%} of those are right."
    figures = f"precision {hits / taken:.2f} and recall {hits / (support or 1):.2f}"
    return f"{start} gives {asked.label!r} to {share:.1%}, with {figures}."


def decided_like(served: DecisionList, fit: DecisionList, threshold: float | None = None) -> DecisionList:
    """A fit that stands in for the served model, under its decision: at its threshold, or at one of the fit's own."""
    if (point := served.decision or served.doubt) and threshold is not None:
        point = point.model_copy(update={"threshold": threshold})
    if not isinstance(point, OperatingPoint):
        return fit.decided(point)
    name = served.classes[point.label]
    if {fit.classes[ending.label] for ending in fit.endings} > {name}:
        return fit.decided(point.model_copy(update={"label": fit.classes.index(name)}))
    return fit.decided(None)


def measure_decided(
    served: DecisionList, asked: Decision | None, held_out: HeldOut, positive: str | None = None, chose_it: bool = True
) -> Metrics:
    """Of the served model, whose decision came from what was `asked`. Unless these rows `chose_it`, it stands."""
    if not (asked and asked.threshold is None and (point := served.decision or served.doubt)):
        trials = [Trial(decided_like(served, model), margins) for model, margins in held_out.trials()]
        return measure_trials(served, trials, held_out.labels, held_out.units, positive)
    rows = Candidates.of(held_out, served, served.decision.label if served.decision else None)
    (folds, is_taken), fits, pieces, start = rows.judged(asked, point.threshold, chose_it), [], [], 0
    for fit in held_out.fits:
        own_folds = folds[start : start + fit.margins.shape[1]]
        for places in (np.flatnonzero(own_folds == fold) for fold in np.unique(own_folds)):
            own, taken = rows.own[start + places], is_taken[start + places]
            threshold = (own[taken].min(initial=2.0) + own[~taken].max(initial=-1.0)) / 2
            fits.append(fit._replace(model=decided_like(served, fit.model, threshold), margins=fit.margins[:, places]))
            pieces.append(start + places)
        start += len(own_folds)
    order, trials = np.concatenate(pieces), replace(held_out, fits=fits).trials()
    return measure_trials(served, trials, held_out.labels[order], held_out.units[order], positive)
