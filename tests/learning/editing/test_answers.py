"""Answers move the line through a ranking, and the skeleton carries them to the neighbours."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score

from lunecut import SkeletonEditor
from lunecut.errors import InvalidInput
from lunecut.learning.editing.answers import Line
from lunecut.learning.editing.report import Doubts
from tests.learning.editing.test_auto import blobs, flipped

ROWS = 4000


def ranking(levels, seed=0):
    """Doubts in two classes, and which labels are wrong if the rule's log odds are off by `levels`."""
    random = np.random.default_rng(seed)
    odds, classes = random.normal(-5, 2.5, ROWS), random.integers(2, size=ROWS)
    alone, even = np.empty((ROWS, 0), int), np.full(ROWS, 0.5, np.float32)
    doubts = Doubts(expit(odds).astype(np.float32), np.ones(ROWS, bool), classes, 1 - classes, even, alone)
    return doubts, random.random(ROWS) < expit(odds + np.array(levels)[classes])


def asked(doubts, is_wrong, count=50, slip_every=0):
    answers = {}
    while len(answers) < count:
        for row in Line(doubts, answers).questions(10).tolist():
            answers[row] = bool(is_wrong[row]) != bool(slip_every and len(answers) % slip_every == 0)
    return Line(doubts, answers), answers


def changed(line, answers):
    rows = line.flagged.copy()
    rows[list(answers)] = list(answers.values())
    return rows


def test_without_answers_the_flags_are_the_rules_and_the_share_is_only_bounded():
    doubts, _ = ranking((0, 0))
    line = Line(doubts, {})
    assert np.array_equal(line.flagged, doubts.chances > 0.5)
    assert line.estimate.low == 0 < line.estimate.share < line.estimate.high and not line.estimate.settled
    one = Line(doubts, {int(line.questions(1)[0]): True})
    assert one.flagged.sum() < 1.7 * line.flagged.sum()


@pytest.mark.parametrize("slip_every", [0, 10])
@pytest.mark.parametrize("levels", [(3, 3), (3, -20)])
def test_fifty_answers_mend_a_wrong_guess_at_the_rates(levels, slip_every):
    doubts, is_wrong = ranking(levels)
    line, answers = asked(doubts, is_wrong, slip_every=slip_every)
    assert f1_score(is_wrong, changed(line, answers)) > f1_score(is_wrong, doubts.chances > 0.5) + 0.25


def test_the_interval_holds_the_true_share_about_nine_times_in_ten():
    held = []
    for seed, levels in enumerate([(3, 3), (3, -20), (0, 0), (-2, -2)] * 5):
        doubts, is_wrong = ranking(levels, seed)
        estimate = asked(doubts, is_wrong)[0].estimate
        held.append(estimate.low < is_wrong.mean() < estimate.high < estimate.low + 0.2)
    assert np.mean(held) >= 0.8


def test_a_clean_table_is_left_alone_and_the_review_says_when_to_stop():
    doubts, is_wrong = ranking((-20, -20))
    line, answers = asked(doubts, is_wrong, 70)
    assert changed(line, answers).mean() <= 0.002 < np.mean(doubts.chances > 0.5)
    assert line.estimate.settled and line.estimate.high < Line(doubts, {}).estimate.high / 4


def test_the_order_of_the_answers_decides_nothing():
    doubts, is_wrong = ranking((2, 0))
    line, answers = asked(doubts, is_wrong)
    again = Line(doubts, dict(reversed(answers.items())))
    assert np.array_equal(line.chances, again.chances) and line.estimate == again.estimate
    assert np.array_equal(line.questions(20)[:10], again.questions(10))
    assert not answers.keys() & set(line.questions(ROWS).tolist())


def test_mistakes_known_from_elsewhere_do_not_condemn_the_table():
    doubts, _ = ranking((0, 0))
    order, by_rule = np.argsort(doubts.chances), doubts.chances > 0.5
    assert not (Line(doubts, dict.fromkeys(order[::50].tolist(), True)).flagged & ~by_rule).any()
    known = dict.fromkeys(order[:1500:50].tolist(), True) | dict.fromkeys(order[-200:-190].tolist(), False)
    assert Line(doubts, known).flagged.mean() < 0.05


def test_an_answer_moves_the_neighbours_of_its_row_more_than_other_rows():
    doubts, _ = ranking((0, 0))
    doubts.chances[:3], doubts.classes[:3] = 0.3, 0
    alike = np.full((ROWS, 1), -1)
    alike[0] = 1
    wrong, right = (Line(replace(doubts, alike=alike), {0: said}).chances for said in (True, False))
    assert right[1] < right[2] < 0.3 < wrong[2] < wrong[1]


def test_no_class_vanishes_and_no_confirmed_row_is_flagged():
    doubts, _ = ranking((0, 0))
    doubts.classes[:5], doubts.chances[:6], doubts.is_open[5] = 2, 0.9, False
    assert not Line(doubts, {0: True}).flagged[:6].any()


def test_the_editor_asks_and_follows_its_answers():
    points, truth = blobs(1500, gap=2.5)
    moved = (np.abs(points[:, 0] - points[:, 1]) < 2.5) & (flipped(truth, 0.3) != truth)
    labels = np.array(["no", "yes"])[truth ^ moved]
    editor = SkeletonEditor().fit(points, labels)
    before = f1_score(moved, np.isin(np.arange(1500), editor.flagged_indices_))
    for _ in range(5):
        for question in editor.questions():
            editor.decide(question["row"], "relabel" if moved[question["row"]] else "keep")
    assert f1_score(moved, np.isin(np.arange(1500), editor.flagged_indices_)) > before + 0.1
    assert editor.estimate_.answers == 50 and editor.report_.noise_rate == editor.estimate_.share

    again = SkeletonEditor(answers=editor.answers_).fit_resample(points, labels)
    assert all(map(np.array_equal, editor.resample(points, labels), again))
    answered = [answer.row for answer in editor.answers_]
    assert np.array_equal(editor.findings_.labels[editor.sample_indices_.searchsorted(answered)], truth[answered])
    for row in answered:
        editor.decide(row, "undecided")
    assert editor.report_ == SkeletonEditor().fit(points, labels).report_


def test_the_vote_takes_answers_and_stays_literal():
    points, truth = blobs(200, gap=5)
    editor = SkeletonEditor(rule="vote").fit(points, flipped(truth, 0.1))
    first, *others = editor.flagged_indices_.tolist()
    assert editor.questions(1)[0]["row"] == first and editor.estimate_ is None
    assert editor.decide(first, "keep").flagged_indices_.tolist() == others
    for wrong, cause in (((200, "keep"), "no row 200"), ((0, "relabel", 7), "not a class"), ((0, "drop"), "'keep'")):
        with pytest.raises(InvalidInput, match=cause):
            editor.decide(*wrong)
    assert len(editor.answers_) == 1


def test_one_kind_of_mistake_is_told_from_the_others_of_its_class():
    doubts, is_wrong = ranking((3, -20))
    doubts = replace(doubts, classes=np.zeros(ROWS, int), suggested=doubts.classes + 1)
    line, answers = asked(doubts, is_wrong)
    assert changed(line, answers)[doubts.suggested == 2].sum() < 5 and line.flagged.sum() > 200
