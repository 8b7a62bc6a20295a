"""A few answers show where to draw the line through a ranking.

Labels alone cannot tell noise from overlap, but a person can. Their answers correct the rule's log odds that a label
is wrong, by a Bayesian logistic regression that starts from the rule. The skeleton then carries what is left of each
answer to the row's neighbours. The result depends on the set of answers alone, not on their order.
"""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from lunecut.core.records import Floats, Integers, Mask
from lunecut.learning.editing.report import NO_NEIGHBOR, Doubts, Estimate

# How far off the rule's log odds may be: one standard deviation of each correction.
LEVEL_SPREAD, KIND_SPREAD = 0.6, 1.5  # one kind of mistake, such as fraud filed as honest, can run by itself
SLOPE_SPREAD = 0.3  # the ranking is good, so its slope is nearly right
OPPOSITION_SPREAD = 0.8  # between a row whose neighbours all agree with it and one whose neighbours all object
PATCH_SPREAD = 1.0  # of a row and its neighbours together
PIVOT = -1.0  # the log odds about which slopes turn: near the line, where the questions are
REACH = 3.0  # of a slope, in log odds from there. Answers cannot show how it goes on among the surest rows
# A level counts once more for each this many log odds above even. Where the rule took overlap for noise, even its
# surest suspects are right, and a few answers must be able to show that.
SINKING = 3.0
TAIL_SPREAD = 0.25  # of a further slope below the line. Few rows there are asked about, so the interval keeps all of it
SLIPS = 0.07  # the share of answers taken to be wrong, so that a few odd ones do not move the line
# No row is flagged with less than this chance, which falls as the share of answers that find a wrong label grows. One
# slip in ten could explain the first share, and must not cost a clean table its rows.
LEAST_CHANCES, FINDING_SHARES = (0.2, 0.1), (0.12, 0.24)
TRUSTED_ANSWERS = 30  # fewer are as likely to mislead as to help, so the flags leave the rule's by degrees
LEAST_RIGHT = 5  # right labels among the answers, before more rows are flagged: a line is placed from both sides
# More answers would change little once knowing the corrections exactly would gain less F1 than this. Where hardly any
# label is wrong, F1 means little, so its denominator is at least a twentieth of the rows.
SETTLED_LOSS = 0.01
CANDIDATES, SUMMED_ROWS, DRAWS = 2000, 10_000, 200  # they bound the time, and more would change nothing that is shown
CURIOSITY = 0.3  # the power of a row's variance in its worth as a question. More asks about rows that hardly matter
SURE = 1e-5  # no suspicion is nearer 0 or 1, so that answers can still move it


class Line:
    """The chance that each label is wrong, and the rows to flag. `answers` say of some rows whether theirs is."""

    def __init__(self, doubts: Doubts, answers: Mapping[int, bool]) -> None:
        self.doubts, self.answered = doubts, np.array(sorted(answers), np.intp)
        self.said_wrong = np.array([answers[row] for row in self.answered.tolist()], bool)
        self.is_unanswered = doubts.is_open.copy()
        self.is_unanswered[self.answered] = False

        self.start = logit(doubts.chances.astype(np.float64).clip(SURE, 1 - SURE))
        # Nobody is asked about the safer half. An answer there was volunteered for being wrong, and is no fair sample.
        is_fair = self.start[self.answered] >= min(np.median(self.start), PIVOT)
        fair = self.answered[is_fair]
        corrections, self.covariance = _posterior(self._terms(fair), self.start[fair], self.said_wrong[is_fair])
        self.odds = self.start + self._terms(np.arange(len(self.start))) @ corrections
        self.odds += self._patches()
        self.beliefs = expit(self.odds) * doubts.is_open
        """The chances if the answers count in full, by which questions are chosen and the share is estimated."""
        least = np.interp(self.said_wrong.sum() / max(len(answers), 1), FINDING_SHARES, LEAST_CHANCES)
        self.threshold = max(self._best_f1() / 2, least)  # a row helps F1 if its chance is over half of it

        trust = min(len(answers) / TRUSTED_ANSWERS, 1)
        self.chances = expit(self.start + trust * (self.odds - self.start)) * doubts.is_open
        self.flagged = self.chances > 0.5 + trust * (self.threshold - 0.5)
        if np.count_nonzero(~self.said_wrong) < LEAST_RIGHT:
            self.flagged &= doubts.chances > 0.5
        stays = ~self.flagged
        stays[self.answered] = ~self.said_wrong
        self.flagged &= np.isin(doubts.classes, doubts.classes[stays])  # no rule makes a class vanish

    def questions(self, count: int, skipped: Collection[int] = ()) -> Integers:
        """The rows on whose side of the line a mistake would cost most, and whose chances are least known.

        Each is chosen as if those before it were answered, so that a page of them does not ask one thing ten times.
        """
        rows = np.setdiff1d(np.flatnonzero(self.is_unanswered), list(skipped), assume_unique=True)
        stakes = np.minimum(self.beliefs * (1 - self.threshold), (1 - self.beliefs) * self.threshold)
        rows = rows[np.argsort(-stakes[rows], kind="stable")[:CANDIDATES]]
        terms, stakes, chances = self._terms(rows), stakes[rows], self.beliefs[rows]
        shared = terms @ self.covariance
        variances = np.asarray(terms.multiply(shared).sum(axis=1))
        lessons = np.zeros((min(count, len(rows)), len(rows)))  # what each answer takes out of the rows' covariance
        chosen: list[int] = []
        for turn in range(len(lessons)):
            worth = stakes * variances.clip(0) ** CURIOSITY
            worth[chosen] = -1
            chosen.append(best := int(worth.argmax()))
            information = chances[best] * (1 - chances[best])
            together = terms @ shared[best] - lessons[:turn, best] @ lessons[:turn]
            lessons[turn] = together * np.sqrt(information / (1 + information * variances[best]))
            variances -= lessons[turn] ** 2
        return rows[chosen]

    @cached_property
    def estimate(self) -> Estimate:
        """From draws of the corrections, on rows taken evenly down the ranking."""
        rows = np.flatnonzero(self.is_unanswered)
        step = len(rows) // SUMMED_ROWS + 1
        rows = rows[np.argsort(self.odds[rows], kind="stable")[step // 2 :: step]]
        rng = np.random.default_rng(0)
        draws = np.linalg.cholesky(self.covariance) @ rng.standard_normal((len(self.covariance), DRAWS))
        odds = self.odds[rows, None] + self._terms(rows) @ draws
        depths = (logit(self.threshold) - self.odds[rows]).clip(0, REACH)
        tails = np.outer(depths, rng.normal(0, TAIL_SPREAD, DRAWS))
        found, total = int(self.said_wrong.sum()), len(self.odds)
        wrong = found + self.beliefs[self.is_unanswered].sum()
        low, high = np.quantile(found + rng.poisson(step * expit(odds + tails).sum(axis=0)), (0.05, 0.95))
        # What the rows on the wrong side of the line would cost, if a draw were the truth.
        sides = np.where(self.flagged[rows], -1, 1)[:, None]
        loss = step * (sides * (expit(odds) - self.threshold)).clip(0).sum() / DRAWS
        flagged = found + np.count_nonzero(self.flagged & self.is_unanswered)
        is_trusted = len(self.answered) >= TRUSTED_ANSWERS or not len(rows)
        return Estimate(
            answers=len(self.answered),
            share=wrong / total,
            low=min(low, wrong) / total if found else 0.0,
            high=min(max(high, wrong) / total, 1.0),
            settled=is_trusted and bool(2 * loss < SETTLED_LOSS * max(wrong + flagged, total / 20)),
        )

    def _terms(self, rows: Integers) -> csr_array:
        """(rows, corrections): what a standard deviation of each correction adds to the log odds."""
        levels, slopes = 1 + self.start[rows].clip(0) / SINKING, (self.start[rows] - PIVOT).clip(-REACH, REACH)
        opposition = self.doubts.opposition[rows] - 0.5
        values = np.column_stack([levels, slopes, opposition, levels])
        values *= LEVEL_SPREAD, SLOPE_SPREAD, OPPOSITION_SPREAD, KIND_SPREAD
        columns = np.column_stack(np.broadcast_arrays(0, 1, 2, 3 + self.doubts.kinds[rows]))
        starts = np.arange(0, values.size + 1, values.shape[1])
        return csr_array((values.ravel(), columns.ravel(), starts), shape=(len(rows), 4 + self.doubts.kinds.max()))

    def _patches(self) -> Floats:
        """Mistakes come in patches, so each row moves by what the answers around it say beyond the corrections."""
        chances, alike = expit(self.odds[self.answered]), self.doubts.alike[self.answered]
        answers, places = np.nonzero(alike != NO_NEIGHBOR)
        surprise, information = (
            np.bincount(alike[answers, places], each[answers], len(self.odds))
            for each in (_believed(chances, self.said_wrong) - chances, chances * (1 - chances))
        )
        return np.asarray(surprise / (PATCH_SPREAD**-2 + information))

    def _best_f1(self) -> float:
        """That can be expected from flagging the likeliest of the unanswered rows."""
        chances, found = self.beliefs[self.is_unanswered], self.said_wrong.sum()
        hits = found + np.append(0, np.sort(chances[chances > min(LEAST_CHANCES)])[::-1].cumsum())
        return float((2 * hits / (2 * found + np.arange(len(hits)) + chances.sum() + SURE)).max())


def _believed(chances: Floats, said_wrong: Mask) -> Floats:
    """The chance that a label is wrong, once its answer is heard as well."""
    if_wrong = np.where(said_wrong, 1 - SLIPS, SLIPS)
    return np.asarray(chances * if_wrong / (chances * if_wrong + (1 - chances) * (1 - if_wrong)))


def _posterior(terms: csr_array, start: Floats, said_wrong: Mask) -> tuple[Floats, Floats]:
    """The likeliest corrections and their covariance, by Newton's method from a standard normal prior."""
    corrections = np.zeros(terms.shape[1])
    for _ in range(50):
        chances = expit(start + terms @ corrections)
        said, believed = SLIPS + (1 - 2 * SLIPS) * chances, _believed(chances, said_wrong)
        # The expected information is never negative, but it makes nothing of many answers that all say "right".
        expected = ((1 - 2 * SLIPS) * chances * (1 - chances)) ** 2 / (said * (1 - said))
        information = np.maximum(expected, chances * (1 - chances) - believed * (1 - believed))
        precision = np.eye(len(corrections)) + (terms.T @ terms.multiply(information[:, None])).toarray()
        step = np.linalg.solve(precision, terms.T @ (believed - chances) - corrections)
        corrections += step / max(np.abs(step).max(), 1)  # a longer one could leap to where the slips explain all
        if np.abs(step).max() < 1e-3:
            break
    return corrections, np.linalg.inv(precision)
