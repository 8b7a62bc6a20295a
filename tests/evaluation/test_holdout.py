import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.evaluation.holdout import MAX_HELD_OUT_ROWS, split_rows


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(0, 2**32 - 1))
def test_each_class_gives_its_share_and_keeps_a_row(sizes, seed):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    train, held = split_rows(codes, seed)
    assert sorted([*train, *held]) == list(range(len(codes)))
    assert set(codes[train]) == set(codes)
    share = len(codes) // 5 / len(codes) if len(codes) >= 10 else 0
    assert np.abs(np.bincount(codes[held], minlength=len(sizes)) - np.array(sizes) * share).max() <= 1


def test_the_seed_decides():
    codes = np.arange(100) % 3
    assert split_rows(codes, 1)[1].tolist() == split_rows(codes, 1)[1].tolist() != split_rows(codes, 2)[1].tolist()


def test_a_huge_table_gives_a_bounded_number():
    assert MAX_HELD_OUT_ROWS - 1 <= len(split_rows(np.arange(700_000) % 2, 0)[1]) <= MAX_HELD_OUT_ROWS
