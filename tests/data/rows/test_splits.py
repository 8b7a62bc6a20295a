import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.data.cells.frames import as_columns
from lunecut.data.rows.splits import MAX_HELD_OUT_ROWS, cross_validation, latest_rows, one_fold
from lunecut.data.rows.units import seen_in


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(0, 2**32 - 1))
def test_each_class_gives_its_share_and_keeps_a_row(sizes, seed):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = np.arange(len(codes))
    splits = cross_validation(codes, rows, seed)
    for train, held in splits + one_fold(codes, rows, seed):
        assert sorted([*train, *held]) == list(rows)
        assert set(codes[train]) == set(codes)
        assert np.abs(np.bincount(codes[held], minlength=len(sizes)) - np.array(sizes) / 5).max() < 1
    scored = rows[np.array(sizes)[codes] > 1] if len(codes) >= 10 else []
    assert sorted(row for split in splits for row in split.held) == list(scored)


@pytest.mark.parametrize("seed", range(20))
def test_no_split_parts_a_unit(seed):
    rng = np.random.default_rng(seed)
    units, codes = rng.integers(rng.integers(8, 200), size=300), rng.geometric(0.6, 300)
    times = np.where(rng.random(300) < 0.1, np.nan, rng.integers(50, size=300))
    splits = (
        cross_validation(codes, units, seed) + one_fold(codes, units, seed) + latest_rows(codes, units, times, seed)
    )
    assert len(splits) >= 5
    for train, held in splits:
        assert set(units[train]).isdisjoint(units[held]) and set(codes[train]) == set(codes)


def test_the_seed_decides():
    def held(seed):
        return one_fold(np.arange(100) % 3, np.arange(100), seed)[0].held.tolist()

    assert held(1) == held(1) != held(2)


def test_a_huge_table_gives_a_bounded_number():
    rows = np.arange(700_000)
    assert len(one_fold(rows % 2, rows, 0)[0].held) == MAX_HELD_OUT_ROWS
    assert len(latest_rows(rows % 2, rows, rows * 1.0, 0)[0].held) == MAX_HELD_OUT_ROWS


def test_one_huge_group_is_not_the_fold_that_is_held_out():
    units = np.append(np.zeros(600, int), np.arange(1, 401))
    for seed in range(10):
        assert len(one_fold(np.arange(1000) % 2, units, seed)[0].held) <= 200


@pytest.mark.parametrize(
    ("times", "first_held"),
    [
        (range(100), 80),
        ([1] * 30 + [2] * 40 + [3] * 30, 70),
        ([1] * 90 + [2] * 10, 90),
        ([1] * 30 + [2] * 70, 30),
        ([np.nan] * 50 + list(range(50)), 90),
        ([1] * 100, None),
        ([np.nan] * 100, None),
    ],
)
def test_the_latest_rows_are_held_out_and_one_time_is_never_parted(times, first_held):
    rows = np.random.default_rng(0).permutation(100)
    splits = latest_rows(rows % 2, np.arange(100), np.array(times, float)[rows], 0)
    expected = [] if first_held is None else [(list(range(first_held)), list(range(first_held, 100)))]
    assert [(sorted(rows[train]), sorted(rows[held])) for train, held in splits] == expected


def test_customers_who_stay_throughout_are_shared_between_past_and_future():
    customers, months = np.divmod(np.arange(900), 10)
    ((train, held),) = latest_rows(customers % 2, customers, months * 1.0, 0)
    assert (months[train].max(), months[held].min()) == (7, 8)
    assert (len(set(customers[train])), len(set(customers[held])), len(set(customers[[*train, *held]]))) == (60, 30, 90)


def test_copies_are_found_in_a_table_with_other_codes_and_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100), "city": rng.choice(["a", "b", "c", None], 100)})
    later = pd.concat([frame[:49:-1].assign(city=frame.city.str.upper()), frame[:10].assign(city="new")]).assign(
        extra=1
    )[["extra", "city", "x"]]
    assert seen_in(as_columns(frame[:80]), as_columns(later)).tolist() == [False] * 20 + [True] * 30 + [False] * 10


def test_fresh_rows_of_a_small_cross_table_are_not_taken_for_copies():
    earlier, later = np.random.default_rng(0).integers(3, size=(2, 200, 3))
    assert not seen_in(as_columns(earlier), as_columns(later)).any()
