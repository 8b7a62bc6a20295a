"""What holds for every rule, and the user's own decisions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from lunecut.core.options.editing import EditOptions
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.frames import as_columns
from lunecut.errors import InvalidInput, TooLarge
from lunecut.learning.editing import space
from lunecut.learning.editing.edit import edit_labels

either_rule = pytest.mark.parametrize("rule", ["auto", "vote"])


def edit(points, codes, classes="abc", **options):
    return edit_labels(as_columns(points), np.asarray(codes), list(classes), EditOptions.checked(options))


def noisy_blobs(rows=450):
    points, codes = make_blobs(rows, centers=3, cluster_std=2, random_state=1)
    codes[::8] = (codes[::8] + 1) % 3
    return points.round(1), codes


@pytest.mark.parametrize(
    ("rows", "options"),
    [(450, {}), (6000, {}), (450, {"passes": 2}), (450, {"rule": "vote", "passes": "stable", "second_order": True})],
)
def test_neither_row_order_nor_class_names_matter(rows, options):
    points, codes = noisy_blobs(rows)
    order, names = np.random.default_rng(0).permutation(rows), np.array([2, 0, 1])
    first = edit(points, codes, action="relabel", **options)
    second = edit(points[order], names[codes[order]], action="relabel", **options)
    assert first.summary.flagged > rows / 12
    assert np.array_equal(first.suspicion[order], second.suspicion)
    assert np.array_equal(names[first.labels[order]], second.labels)
    assert np.array_equal(points[first.rows], points[order][second.rows])


@either_rule
def test_both_actions_flag_the_same_rows(rule):
    points, codes = noisy_blobs()
    removal, relabelling = (edit(points, codes, rule=rule, action=action) for action in ("remove", "relabel"))
    assert np.array_equal(removal.kept, np.setdiff1d(np.arange(450), removal.rows))
    assert np.array_equal(removal.labels, codes[removal.kept])
    assert np.array_equal(relabelling.kept, np.arange(450))
    assert np.array_equal(np.flatnonzero(relabelling.labels != codes), np.sort(removal.rows))
    assert np.array_equal(relabelling.labels[removal.rows], removal.suggested)
    assert (removal.summary.removed, relabelling.summary.relabeled) == (len(removal.rows),) * 2
    for counts in relabelling.summary.classes:
        assert counts.kept == counts.rows - counts.flagged + counts.suggested


@pytest.mark.parametrize("action", ["remove", "relabel"])
@either_rule
def test_a_class_that_would_vanish_stays(rule, action):
    points, codes = noisy_blobs()
    strays = np.argsort(np.linalg.norm(points - points[codes == 0].mean(axis=0), axis=1))[:1]
    codes[strays] = 3
    findings = edit(points, codes, "abcd", rule=rule, action=action)
    assert findings.summary.spared_classes == ["d"]
    assert "'d'" in findings.summary.notes[0]
    assert np.array_equal(findings.kept[findings.labels == 3], strays)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([1, 2, 3, 5, 12, 40]),
    values=st.sampled_from([[0.0], [0.0, 1.0], [np.nan, 1.0, 2.0], [-1e150, 0, 3e149], [0, 1e-150, 3e-150], range(99)]),
    classes=st.sampled_from([1, 2, 3, 40]),
    rule=st.sampled_from(["auto", "vote"]),
    scale=st.booleans(),
    passes=st.sampled_from([1, "stable"]),
)
def test_any_small_table_gives_a_sound_result(seed, rows, values, classes, **options):
    random = np.random.default_rng(seed)
    points, codes = random.choice(values, (rows, 1 + seed % 3)), random.integers(classes, size=rows)
    findings = edit(points, codes, map(str, range(classes)), **options)
    assert set(findings.labels) == set(codes)
    assert sorted([*findings.kept, *findings.rows]) == list(range(rows))
    assert ((findings.suspicion >= 0) & (findings.suspicion <= 1)).all()
    assert findings.votes.shape == (len(findings.rows), classes)


@either_rule
def test_progress_only_rises_and_ends_at_one(rule):
    points, codes = noisy_blobs()
    seen = []
    edit_labels(as_columns(points), codes, list("abc"), EditOptions(rule=rule, passes="stable"), seen.append)
    assert len(seen) > 2 and seen == sorted(seen) and seen[0] > 0 and seen[-1] == 1


def test_the_space_fills_gaps_and_spreads_categories():
    columns = Columns({"n": np.array([1.0, np.nan, 5.0]), "t": Categories(np.array([1, 0, 1]), ["x", "y"])})
    assert space.editing_points(columns, scale=False).tolist() == [[1, 0, 1, 0], [3, 1, 0, 1], [5, 0, 1, 0]]
    assert space.editing_points(columns)[:, 0] == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])


def test_a_table_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(space, "available_bytes", lambda: 10**6)
    with pytest.raises(TooLarge, match="fewer rows or columns"):
        edit(np.arange(1_200_000.0).reshape(-1, 20), np.arange(60_000) % 2)


LINE, LINE_CODES = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 2]


def test_decisions_are_carried_out_as_given():
    findings = edit(LINE, LINE_CODES, decisions=[{"row": 3}, {"row": 0, "label": "c"}, {"row": 1, "label": "a"}])
    assert findings.kept.tolist() == [0, 1, 2, 4, 5]
    assert findings.labels.tolist() == [2, 0, 0, 1, 2]
    assert (findings.rows.tolist(), findings.suggested.tolist()) == ([0, 3], [2, -1])
    assert (findings.summary.removed, findings.summary.relabeled) == (1, 1)
    assert edit(LINE, LINE_CODES, decisions=[]).labels.tolist() == LINE_CODES


def test_decisions_empty_a_class_only_when_allowed():
    decisions = [{"row": 3, "label": "c"}, {"row": 4}, {"row": 5}]
    spared = edit(LINE, LINE_CODES, decisions=decisions)
    assert (spared.labels.tolist(), spared.summary.spared_classes) == (LINE_CODES, ["b", "c"])
    assert "keep_classes" in spared.summary.notes[0]
    assert edit(LINE, LINE_CODES, decisions=decisions, keep_classes=False).labels.tolist() == [0, 0, 0, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": 2}, "beta belongs to the literal vote"),
        ({"second_order": True}, "second_order belongs to the literal vote"),
        ({"rule": "vote", "beta": 0}, "beta: .*greater than 0"),
        ({"passes": 0}, "^passes: Give a count from 1 to 100, or 'stable'"),
        ({"passes": "forever"}, "^passes: Give a count"),
        ({"keep_classes": False}, "Only decisions"),
        ({"decisions": [], "action": "relabel"}, "action has no effect"),
        ({"decisions": [{"row": 1}, {"row": 1, "label": "b"}]}, "Row 1 has two decisions"),
        ({"decisions": [{"row": 6}]}, "no row 6"),
        ({"decisions": [{"row": 2, "label": "z"}]}, "Row 2: 'z' is not a class"),
        ({"decisions": [{"row": row} for row in range(6)], "keep_classes": False}, "remove every row"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InvalidInput, match=message):
        edit(LINE, LINE_CODES, **options)
