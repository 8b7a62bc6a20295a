import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunecut.data.cells.frames import as_columns
from lunecut.data.rows.splits import (
    MAX_HELD_OUT_ROWS,
    cross_validation,
    drawn_lots,
    folds,
    latest_rows,
    one_fold,
    stratified,
)
from lunecut.data.rows.units import units


def lots_of(tied, seed=0):
    return drawn_lots(as_columns(tied[:, None] * 1.0), np.zeros_like(tied), tied, seed)


def borrowers(rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"debt": rng.normal(size=rows).round(5), "city": rng.choice(["a", "b", "c", None], rows)})
    return frame, (rng.random(rows) < 0.1).astype(int)


def sides(frame, codes, groups=None):
    """For each row: its fold, and whether it is held out."""
    columns = as_columns(frame)
    lots = drawn_lots(columns, codes, units(columns, groups))
    return np.column_stack([folds(codes, lots, 5), np.isin(np.arange(len(codes)), one_fold(codes, lots)[0].held)])


@pytest.mark.parametrize("gone", [1, 150])
def test_fewer_rows_in_another_order_move_no_other(gone):
    frame, codes = borrowers()
    kept = np.random.default_rng(1).permutation(len(frame))[gone:]
    assert np.array_equal(sides(frame.iloc[kept], 1 - codes[kept]), sides(frame, codes)[kept])


def test_the_last_bit_of_a_cell_moves_no_row():
    frame, codes = borrowers()
    assert np.array_equal(sides(frame.assign(debt=np.nextafter(frame.debt, 9)), codes), sides(frame, codes))


def test_a_row_fewer_moves_no_other_group():
    frame, codes = borrowers()
    groups = np.arange(len(frame)) // 3
    assert np.array_equal(sides(frame[1:], codes[1:], groups[1:])[2:], sides(frame, codes, groups)[3:])


def test_rows_that_are_alike_by_chance_are_shared_out():
    frame, codes = borrowers()
    found = sides(frame[["city"]], codes)[:, 0]
    assert (pd.crosstab(frame.city, found, normalize="index") > 0.13).all(axis=None)


def test_a_sample_by_lot_keeps_its_rows_when_others_go():
    rows = np.arange(2000)
    whole, fewer = (stratified(own % 2, 200, lots_of(own), is_even=False)[0] for own in (rows, rows[:-10]))
    assert len(np.setdiff1d(whole[whole < 1990], fewer)) == 0


@given(st.lists(st.integers(0, 40), min_size=1, max_size=12), st.integers(0, 2**32 - 1))
def test_each_class_fills_the_folds_that_it_can_and_keeps_a_row(sizes, seed):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = np.arange(len(codes))
    lots = lots_of(rows, seed)
    splits, dealt = cross_validation(codes, lots), folds(codes, lots, 5)
    assert [len(set(dealt[codes == code])) for code in range(len(sizes))] == [min(size, 5) for size in sizes]
    for train, held in splits + one_fold(codes, lots):
        assert sorted([*train, *held]) == list(rows)
        assert set(codes[train]) == set(codes)
    scored = rows[np.array(sizes)[codes] > 1] if len(codes) >= 10 else []
    assert sorted(row for split in splits for row in split.held) == list(scored)


@pytest.mark.parametrize("seed", range(20))
def test_no_split_parts_a_unit(seed):
    rng = np.random.default_rng(seed)
    units, codes = rng.integers(rng.integers(8, 200), size=300), rng.geometric(0.6, 300)
    times = np.where(rng.random(300) < 0.1, np.nan, rng.integers(50, size=300))
    lots = lots_of(units, seed)
    splits = cross_validation(codes, lots) + one_fold(codes, lots) + latest_rows(codes, lots, times)
    assert len(splits) >= 5
    for train, held in splits:
        assert set(units[train]).isdisjoint(units[held]) and set(codes[train]) == set(codes)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_units_whole_and_share_out_each_class_as_chance_would(seed):
    rng = np.random.default_rng(seed)
    members, codes = 3 * rng.integers(2000, size=5000), (rng.random(5000) < 0.03).astype(int)
    dealt = folds(codes, lots_of(members, seed), 5)
    assert len(set(zip(members, dealt, strict=True))) == len(set(members))
    assert np.bincount(dealt) == pytest.approx([1000] * 5, rel=0.15) and np.bincount(dealt, codes).min() >= 15


def test_the_seed_decides():
    def held(seed):
        return one_fold(np.arange(100) % 3, lots_of(np.arange(100), seed))[0].held.tolist()

    assert held(1) == held(1) != held(2)


def test_a_huge_table_gives_a_bounded_number():
    rows = np.arange(700_000)
    assert len(one_fold(rows % 2, lots := lots_of(rows))[0].held) == pytest.approx(MAX_HELD_OUT_ROWS, rel=0.01)
    assert len(latest_rows(rows % 2, lots, rows * 1.0)[0].held) == MAX_HELD_OUT_ROWS


def test_one_huge_group_is_not_the_fold_that_is_held_out():
    units = np.append(np.zeros(600, int), np.arange(1, 401))
    for seed in range(10):
        assert len(one_fold(np.arange(1000) % 2, lots_of(units, seed))[0].held) <= 200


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
    splits = latest_rows(rows % 2, lots_of(np.arange(100)), np.array(times, float)[rows])
    expected = [] if first_held is None else [(list(range(first_held)), list(range(first_held, 100)))]
    assert [(sorted(rows[train]), sorted(rows[held])) for train, held in splits] == expected


def test_customers_who_stay_throughout_are_shared_between_past_and_future():
    customers, months = np.divmod(np.arange(900), 10)
    ((train, held),) = latest_rows(customers % 2, lots_of(customers), months * 1.0)
    assert (months[train].max(), months[held].min()) == (7, 8)
    assert (len(set(customers[train])), len(set(customers[held])), len(set(customers[[*train, *held]]))) == (60, 30, 90)
