"""The literal rule against its definition, written row by row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut import SkeletonEditor, beta_skeleton


def neighbours_of(points, beta, max_neighbors=None):
    around = [set() for _ in points]
    for p, q in beta_skeleton(points, beta, max_neighbors).tolist():
        around[p].add(q)
        around[q].add(p)
    return around


def loses(row, voters, labels):
    votes = np.bincount(labels[list(voters)], minlength=labels.max() + 1)
    return votes.max() > votes[labels[row]]


def kept_by_definition(points, labels, beta, second_order, passes, max_neighbors):
    left = np.arange(len(points))
    for _ in range(len(points) if passes == "stable" else passes):
        around, given = neighbours_of(points[left], beta, max_neighbors), labels[left]
        marked = np.array([loses(row, voters, given) for row, voters in enumerate(around)])
        for row in np.flatnonzero(marked) if second_order else []:
            allies = [around[other] for other in around[row] if given[other] == given[row]]
            marked[row] = loses(row, around[row].union(*allies) - {row}, given)
        marked &= np.isin(given, given[~marked])
        if not marked.any():
            break
        left = left[~marked]
    return left


def grid_table(seed, rows=50, side=6, classes=3):
    """Ties and copies everywhere."""
    random = np.random.default_rng(seed)
    return random.integers(side, size=(rows, 2)).astype(float), random.integers(classes, size=rows)


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(1, 60),
    side=st.sampled_from([2, 6, 1000]),
    classes=st.integers(1, 5),
    beta=st.sampled_from([0.7, 1.0, 2.0, 3.0]),
    second_order=st.booleans(),
    passes=st.sampled_from([1, 2, "stable"]),
    max_neighbors=st.sampled_from([None, 3]),
)
def test_equals_the_definition(seed, rows, side, classes, **options):
    points, labels = grid_table(seed, rows, side, classes)
    editor = SkeletonEditor(rule="vote", scale=False, **options).fit(points, labels)
    assert editor.sample_indices_.tolist() == kept_by_definition(points, labels, **options).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_report_shows_the_votes_and_who_cast_them(seed):
    points, labels = grid_table(seed)
    findings = SkeletonEditor(rule="vote", scale=False).fit(points, labels).findings_
    around = neighbours_of(points, 1.0)
    assert len(findings.rows) > 5
    assert (np.diff(findings.scores) <= 0).all()
    for place, row in enumerate(findings.rows):
        votes = np.bincount(labels[list(around[row])], minlength=3)
        suggested = findings.suggested[place]
        assert findings.votes[place].tolist() == votes.tolist()
        assert votes[suggested] == votes.max()
        assert findings.scores[place] == pytest.approx(1 - votes[labels[row]] / votes.sum())

        def rank(other, row=row, suggested=suggested):
            return labels[other] != suggested, np.sum((points[other] - points[row]) ** 2)

        opposed = sorted((other for other in around[row] if labels[other] != labels[row]), key=rank)
        shown = [other for other in findings.neighbors[place] if other >= 0]
        assert len(set(shown)) == len(shown) and set(shown) <= set(opposed)
        assert list(map(rank, shown)) == list(map(rank, opposed[:8]))


def test_a_tie_keeps_the_row():
    editor = SkeletonEditor(rule="vote").fit([[0], [1], [2], [3]], ["a", "a", "b", "b"])
    assert editor.report_.flagged == 0


def test_later_passes_name_rows_of_the_original_table():
    points, labels = grid_table(3, rows=200, side=1000, classes=2)
    findings = SkeletonEditor(rule="vote", passes="stable").fit(points, labels).findings_
    passes = findings.summary.passes
    assert len(passes) > 2 and passes[-1] == 0
    assert np.bincount(findings.found_in_pass)[1:].tolist() == passes[:-1]
    assert (labels[findings.neighbors[:, 0]] == findings.suggested).all()


def test_scaling_decides_which_column_counts():
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    points = np.column_stack([labels + 0.05 * random.normal(size=200), 1e5 * random.normal(size=200)])
    scaled, raw = (SkeletonEditor(rule="vote", beta=2, scale=scale).fit(points, labels) for scale in (True, False))
    assert scaled.report_.flagged < 3
    assert raw.report_.flagged > 30


def test_a_bound_is_reported_only_when_it_binds():
    points, labels = grid_table(0, side=1000)
    reports = [SkeletonEditor(rule="vote", max_neighbors=k).fit(points, labels).report_ for k in (None, 49, 4)]
    assert [report.max_neighbors for report in reports] == [None, None, 4]
    assert ["bounded" in " ".join(report.notes) for report in reports] == [False, False, True]


@pytest.mark.parametrize("confirmed", [[], [0, 1, 2, 3]])
def test_categories_alone_make_every_row_a_neighbour(confirmed):
    random = np.random.default_rng(0)
    points = np.hstack([np.eye(size)[random.integers(size, size=90)] for size in (3, 7, 20)])
    labels = np.arange(90) % 4 % 3
    assert len(beta_skeleton(points)) == 90 * 89 // 2
    editor = SkeletonEditor(rule="vote", second_order=True, confirmed=confirmed).fit(points, labels)
    against = 1 - (np.bincount(labels)[labels] - 1) / 89
    assert editor.findings_.suspicion[9:] == pytest.approx(against[9:])
    assert editor.report_.flagged == (np.count_nonzero(labels[4:]) if confirmed else 0)
    assert "Set beta to 2" in editor.report_.notes[-1]
