"""The default rule finds wrong labels and leaves honest overlap alone."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine, make_moons
from sklearn.metrics import f1_score

from lunecut import SkeletonEditor
from lunecut.errors import TooLarge


def blobs(rows, classes=2, gap=4.0, shares=None, dimensions=4, seed=0):
    """Unit Gaussians, the centres of any two `gap` apart."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, rows, p=shares)
    return random.normal(size=(rows, dimensions)) + np.eye(classes, dimensions)[labels] * gap / 2**0.5, labels


def flipped(labels, share, seed=1):
    random = np.random.default_rng(seed)
    classes = labels.max() + 1
    return (labels + (random.random(len(labels)) < share) * random.integers(1, classes, len(labels))) % classes


def flags(points, labels, **options):
    editor = SkeletonEditor(**options).fit(points, labels)
    return np.isin(np.arange(len(labels)), editor.flagged_indices_), editor


TABLES = {
    "cancer": lambda: load_breast_cancer(return_X_y=True),
    "wine": lambda: load_wine(return_X_y=True),
    "moons": lambda: make_moons(800, noise=0.15, random_state=0),
    "four blobs": lambda: blobs(1000, classes=4, gap=5),
}


@pytest.mark.parametrize("share", [0.1, 0.2, 0.3])
@pytest.mark.parametrize("name", TABLES)
def test_finds_flipped_labels_and_their_rate(name, share):
    points, truth = TABLES[name]()
    labels = flipped(truth, share)
    flagged, editor = flags(points, labels)
    assert f1_score(labels != truth, flagged) > 0.85
    assert editor.report_.noise_rate == pytest.approx(np.mean(labels != truth), abs=0.04)
    assert np.mean(editor.findings_.suggested == truth[editor.flagged_indices_]) > 0.8


@pytest.mark.parametrize("name", TABLES)
def test_leaves_a_clean_table_nearly_whole(name):
    assert flags(*TABLES[name]())[0].mean() < 0.015


@pytest.mark.parametrize("seed", range(4))
def test_a_short_table_does_not_lose_its_flags_to_an_unsteady_rate(seed):
    points, truth = load_breast_cancer(return_X_y=True)
    rows = np.random.default_rng(seed).permutation(len(truth))[:350]
    is_wrong = np.arange(350) % 10 == 0
    assert flags(points[rows], truth[rows] ^ is_wrong)[0][is_wrong].mean() > 0.7


def test_overlap_is_not_noise():
    points, labels = blobs(2000, gap=2.2)
    assert flags(points, labels, rule="vote")[0].mean() > 0.1
    assert flags(points, labels)[0].mean() < 0.02


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.8, 0.2), (0.95, 0.05), (0.25,) * 4])
def test_labels_that_the_columns_cannot_predict_are_left_alone(shares):
    flagged, editor = flags(*blobs(1500, len(shares), gap=0, shares=shares))
    assert not flagged.any()
    assert any("too little" in note for note in editor.report_.notes)


def test_keeps_a_clean_rare_class():
    points, labels = blobs(4000, gap=2.5, shares=(0.97, 0.03))
    assert flags(points, labels)[0][labels == 1].mean() < 0.1


@pytest.mark.parametrize("shares", [(0.95, 0.05), (0.25,) * 4])
def test_finds_noise_that_runs_one_way(shares):
    points, truth = blobs(3000, len(shares), gap=6, shares=shares)
    missed = (truth == 1) & (np.random.default_rng(1).random(len(truth)) < 0.25)
    assert f1_score(missed, flags(points, np.where(missed, 0, truth))[0]) > 0.85


def test_finds_a_single_slip_in_a_tidy_table():
    points, labels = blobs(1000, gap=10)
    labels[17] ^= 1
    assert flags(points, labels)[1].flagged_indices_.tolist() == [17]


def test_a_flagged_row_is_likely_wrong_and_opposed_by_its_neighbours():
    points, truth = blobs(1500, classes=3, gap=3)
    labels = flipped(truth, 0.2)
    findings = flags(points, labels)[1].findings_
    own = findings.votes[np.arange(len(findings.rows)), labels[findings.rows]]
    assert len(findings.rows) > 200
    assert (findings.scores > 0.5).all()
    assert (3 * own <= 2 * findings.votes.sum(axis=1)).all()
    assert (findings.neighbors[:, 0] >= 0).all()
    assert (findings.suggested != labels[findings.rows]).all()
    assert findings.scores.mean() == pytest.approx(np.mean((labels != truth)[findings.rows]), abs=0.06)


def test_a_large_table_is_judged_in_regions_and_says_so():
    points, truth = blobs(9000, gap=5)
    labels = flipped(truth, 0.05)
    flagged, editor = flags(points, labels)
    assert f1_score(labels != truth, flagged) > 0.9
    assert editor.report_.max_neighbors == 16
    assert any("3 compact regions" in note for note in editor.report_.notes)


def test_a_long_table_does_not_hide_light_noise_in_its_overlap():
    points, truth = blobs(60_000, gap=3.5)
    labels = flipped(truth, 0.025)
    assert f1_score(labels != truth, flags(points, labels)[0]) > 0.6


def test_many_classes():
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(120), 15)
    points = 4 * random.normal(size=(120, 10))[truth] + random.normal(size=(len(truth), 10))
    labels = flipped(truth, 0.1)
    assert f1_score(labels != truth, flags(points, labels)[0]) > 0.9


def test_more_columns_than_rows():
    points, truth = blobs(300, gap=10, dimensions=1000)
    labels = flipped(truth, 0.1)
    assert f1_score(labels != truth, flags(points, labels)[0]) > 0.7


def test_mostly_copies():
    points = np.random.default_rng(0).integers(3, size=(50_000, 3))
    truth = points.sum(axis=1) % 3
    labels = flipped(truth, 0.1)
    assert np.array_equal(flags(points, labels)[0], labels != truth)


def test_too_many_classes_are_refused():
    with pytest.raises(TooLarge, match="501 classes"):
        flags(np.arange(501.0)[:, None], np.arange(501))
