import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lunecut.data.cells.columns import Categories, Columns, Texts
from lunecut.data.cells.frames import as_columns
from lunecut.data.rows.units import units


def numbers(matrix):
    return Columns({f"x{index}": column.astype(float) for index, column in enumerate(matrix.T)})


def categories(matrix):
    values = [f"v{code}" for code in range(matrix.max() + 1)]
    return Columns({f"x{index}": Categories(column, values) for index, column in enumerate(matrix.T)})


def same_sets(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


@pytest.mark.parametrize("seed", range(10))
def test_units_are_the_connected_sets_of_copies_and_groups(seed):
    rng = np.random.default_rng(seed)
    sources, groups = rng.integers(600, size=400), rng.integers(-100, 400, size=400)
    ties = (sources[:, None] == sources) | ((groups[:, None] == groups) & (groups >= 0))
    found = units(numbers(rng.normal(size=(600, 3))[sources]), groups)
    assert same_sets(found, connected_components(coo_array(ties))[1])
    assert list(dict.fromkeys(found)) == list(range(found.max() + 1))


def test_missing_cells_and_signed_zeros_do_not_hide_a_copy():
    matrix = np.array([[0.0, np.nan], [-0.0, -np.nan], [np.nan, 0.0], [1.0, 2.0], [2.0, 1.0]])
    assert units(numbers(matrix), None).tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("form", "levels", "width", "copies"),
    [
        (numbers, 10**6, 1, 5),
        (numbers, 10**6, 6, 40),
        (numbers, 2, 12, 5),
        (categories, 4, 4, 5),
        (categories, 2, 7, 2),
        (categories, 80, 3, 10),
    ],
)
def test_copied_rows_are_tied_whatever_their_columns(form, levels, width, copies):
    matrix = np.random.default_rng(0).integers(levels, size=(80, width)).repeat(copies, axis=0)
    assert same_sets(units(form(matrix), None), list(map(tuple, matrix)))


def test_rows_that_are_alike_by_chance_are_free():
    rng = np.random.default_rng(0)
    small = rng.integers(3, size=(300, 3))
    one_hot = np.eye(15)[rng.integers(15, size=600)]
    ages = np.column_stack([rng.integers(18, 80, 2000), rng.integers(2, size=2000)])
    for columns in (
        categories(small),
        numbers(small),
        categories(ages[:, :1]),
        *map(numbers, (one_hot, ages, ages[:, :1])),
    ):
        assert units(columns, None).tolist() == list(range(len(columns)))
    assert same_sets(units(categories(small), np.arange(300) // 3), np.arange(300) // 3)


def test_a_repeated_message_is_a_copy():
    codes = np.arange(80).repeat(5)
    assert same_sets(units(Columns({"x": Texts(codes, [f"text {code}" for code in range(80)])}), None), codes)


def test_a_few_copies_among_single_rows_are_tied():
    matrix = np.random.default_rng(0).integers(10, size=(500, 8))
    assert units(categories(np.vstack([matrix, matrix[:25]])), None).tolist() == [*range(500), *range(25)]


def test_a_common_kind_of_row_is_free_while_copies_beside_it_are_tied():
    matrix = np.vstack([np.random.default_rng(0).normal(size=(100, 5)).repeat(2, axis=0), np.zeros((100, 5))])
    assert np.bincount(units(numbers(matrix), None)).tolist() == [2] * 100 + [1] * 100


def test_groups_stand_when_copies_would_chain_them_into_one():
    rows = np.arange(200)
    matrix = np.random.default_rng(0).normal(size=(101, 3))[(rows + 1) // 2]
    assert same_sets(units(numbers(matrix), rows // 2), rows // 2)


def with_near_copies(rows, rng):
    """The first 40 rows are there six times, with two categories drawn anew."""
    sources = np.r_[np.repeat(np.arange(40), 6), np.arange(40, len(rows))]
    drawn = {name: rng.choice(list("abcdefg"), len(sources)) for name in ("state", "policy")}
    return rows.iloc[sources].assign(**drawn), sources


@pytest.mark.parametrize("cells", ["amounts", "ratings"])
def test_near_copies_are_one_unit_in_any_order_of_the_rows(cells):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 5)).round(3) if cells == "amounts" else rng.integers(5, size=(1000, 25))
    frame, sources = with_near_copies(pd.DataFrame(rows), rng)
    for order in (np.arange(len(frame)), rng.permutation(len(frame))):
        found = units(as_columns(frame.iloc[order]), None)
        assert pd.factorize(found)[0].tolist() == pd.factorize(sources[order])[0].tolist()


def test_rows_that_share_what_their_town_has_are_no_near_copies():
    rng = np.random.default_rng(0)
    towns = pd.DataFrame(rng.normal(size=(60, 5))).iloc[rng.integers(60, size=2000)]
    frame = towns.assign(age=rng.normal(size=2000), income=rng.normal(size=2000))
    assert len(set(units(as_columns(frame), None))) == 2000


def test_new_customers_who_pay_the_same_for_the_same_options_are_no_near_copies():
    rng = np.random.default_rng(0)
    options = rng.random((6000, 14)) < 0.2
    months = np.where(rng.random(6000) < 0.15, 1, rng.integers(2, 72, 6000))
    monthly = (20 + 5 * options[:, :8].sum(axis=1) + 0.05 * rng.integers(40, size=6000)).round(2)
    total = np.where(months == 1, monthly, (monthly * months + rng.normal(size=6000)).round(2))
    frame = pd.DataFrame(options).assign(months=months, monthly=monthly, total=total).drop_duplicates()
    assert len(set(units(as_columns(frame), None))) == len(frame)


@pytest.mark.parametrize(("noise", "copied"), [(0.001, 150), (0.02, 150), (0.1, 150), (0.02, 15)])
def test_jittered_copies_are_tied(noise, copied):
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.append(np.arange(300), np.arange(copied).repeat(5)))
    matrix = rng.normal(size=(300, 12))[sources] + rng.normal(0, noise, (len(sources), 12))
    found = units(numbers(matrix), None, 2)
    assert len(set(zip(found, sources, strict=True))) == 300  # none is parted
    assert len(set(found)) >= 297


def test_tight_classes_and_columns_that_follow_from_a_few_are_no_jitter():
    rng = np.random.default_rng(0)
    classes = rng.normal(size=(30, 8)).repeat(20, axis=0) + rng.normal(0, 0.01, (600, 8))
    assert len(set(units(numbers(classes), None, 30))) == 600
    for causes in (1, 2, 3, 8):
        assert len(set(units(numbers(rng.normal(size=(600, causes)) @ rng.normal(size=(causes, 8))), None, 2))) == 600
