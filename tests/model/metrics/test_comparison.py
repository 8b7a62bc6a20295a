import numpy as np
import pytest
from sklearn import metrics as reference

from lunecut.data.cells.columns import Categories
from lunecut.model.metrics.coverage import count_coverage, coverage_of
from lunecut.model.metrics.scores import ScoredRows, Scores, differences


def rivals(rows, seed, copies=1):
    """Two models that see much the same of a rare class, the second a little more clearly."""
    rng = np.random.default_rng(seed)
    signal, first, second = rng.normal(size=(3, rows))
    truth = (2 * signal - 3 + rng.logistic(size=rows) > 0).repeat(copies)
    chances = [1 / (1 + np.exp(3 - 2 * signal - noise)).repeat(copies) for noise in (0.9 * first, 0.6 * second)]
    return truth, chances, compared(truth, chances, np.arange(rows).repeat(copies))


def compared(truth, chances, units, is_live=False):
    def answers(own):
        scores = [Scores((own > 0.5).astype(int), np.column_stack([1 - own, own]))]
        return ScoredRows(["no", "yes"], Categories(truth.astype(int), ["no", "yes"]), lambda: scores)

    return differences(*map(answers, chances), units, is_live)


def test_the_gains_are_scikit_learns():
    truth, (old, new), found = rivals(500, 0)
    for name, figure in ("roc_auc", reference.roc_auc_score), ("average_precision", reference.average_precision_score):
        assert found[name].gain == pytest.approx(figure(truth, new) - figure(truth, old))
    assert found["log_loss"].gain == pytest.approx(reference.log_loss(truth, old) - reference.log_loss(truth, new))


def test_the_intervals_cover_the_true_gain_and_are_not_idly_wide():
    true = rivals(300_000, 0)[2]
    samples = [rivals(1500, seed)[2] for seed in range(1, 151)]
    for name, difference in true.items():
        intervals = np.array([[one[name].interval.low, one[name].interval.high] for one in samples])
        assert np.mean((intervals[:, 0] < difference.gain) & (difference.gain < intervals[:, 1])) > 0.9, name
        assert np.mean(np.diff(intervals)) < 1.4 * 3.92 * np.std([one[name].gain for one in samples]), name


def test_copies_of_a_row_add_no_certainty():
    once, often = rivals(400, 0)[2], rivals(400, 0, copies=10)[2]
    assert often["roc_auc"].interval.low == pytest.approx(once["roc_auc"].interval.low)


def test_two_lucky_rows_prove_nothing_and_one_class_has_no_ranking():
    truth, wrong = np.ones(30, bool), np.where(np.arange(30) < 2, 0.4, 0.9)
    found = compared(truth, [wrong, np.full(30, 0.9)], np.arange(30))
    assert found["accuracy"].interval.low < 0 < found["accuracy"].gain and "roc_auc" not in found


def test_an_equal_challenger_that_is_looked_at_daily_passes_under_one_time_in_forty():
    """Twelve looks, spread like a month's, at customers who come back with four rows each."""
    passed = {False: 0, True: 0}
    for seed in range(120):
        rng = np.random.default_rng(seed)
        signal, first, second = rng.normal(size=(3, 600)).repeat(4, axis=1)
        truth = signal + rng.logistic(size=600).repeat(4) > 0
        chances, units = [1 / (1 + np.exp(-signal - noise)) for noise in (first, second)], np.arange(600).repeat(4)
        for is_live in [each for each in passed if passed[each] <= 120 / 40]:  # past that, the count is settled
            looks = (
                compared(truth[:rows], [each[:rows] for each in chances], units[:rows], is_live)["roc_auc"].interval
                for rows in np.geomspace(80, 2400, 12).astype(int)
            )
            passed[is_live] += any(look.low > 0 for look in looks)
    assert passed[True] <= 120 / 40 < passed[False]


def test_an_equal_challenger_that_wins_on_the_approved_rows_is_stopped_by_their_coverage():
    wins = passes = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        first, second = rng.normal(size=(2, 1000))
        truth = 1.5 * (first + second) + rng.logistic(size=1000) > 0.5
        old, new = (1 / (1 + np.exp(0.5 - seen)) for seen in (first, second))
        approved = old <= 0.5
        answered = Scores((~approved).astype(int), np.column_stack([1 - old, old]))
        found = compared(truth[approved], [old[approved], new[approved]], np.flatnonzero(approved), is_live=True)
        wins += (has_won := found["roc_auc"].interval.low > 0)
        passes += has_won and not coverage_of(["no", "yes"], count_coverage(answered, approved)).is_lopsided
    assert wins > 10 and passes == 0


def test_a_challenger_gains_nothing_by_lacking_a_hard_class():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    logits = rng.normal(size=(2000, 4)) + np.eye(4)[truth] * [4, 4, 4, 0.5]

    def answers(classes):
        own = np.exp(logits[:, :classes]) / np.exp(logits[:, :classes]).sum(axis=1, keepdims=True)
        return ScoredRows("abcd"[:classes], Categories(truth, list("abcd")), [Scores(own.argmax(axis=1), own)].copy)

    assert answers(3).metrics().roc_auc > answers(4).metrics().roc_auc
    found = differences(answers(4), answers(3), np.arange(2000))
    assert found["roc_auc"].interval.high < 0 and found["average_precision"].interval.high < 0
