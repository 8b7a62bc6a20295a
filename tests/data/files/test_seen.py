import numpy as np
import pandas as pd

from lunecut.data.files.seen import seen_in_training
from tests.data.files.samples import read


def table(like=None, **columns):
    frame = pd.DataFrame(columns)
    labels = np.random.default_rng(1 if like else 0).integers(2, size=len(frame))
    return read(frame.assign(label=labels).to_csv(index=False), like=like)


def seen(training, later):
    return seen_in_training(training, training.features().by_name, later).tolist()


def spend(seed, rows=100):
    return np.random.default_rng(seed).normal(size=rows).round(8)


def test_copies_are_found_in_a_table_with_other_codes_and_columns():
    frame = pd.DataFrame({"x": spend(0), "city": np.random.default_rng(0).choice(["a", "b", "c", None], 100)})
    later = pd.concat([frame[:49:-1].assign(city=frame.city.str.upper()), frame[:10].assign(city="new")])
    later = table(extra=1, city=later.city.to_numpy(), x=later.x.to_numpy())
    assert seen(table(**frame[:80]), later) == [False] * 20 + [True] * 30 + [False] * 10


def test_fresh_rows_of_a_small_cross_table_are_not_taken_for_copies():
    earlier, later = np.random.default_rng(0).integers(3, size=(2, 3, 200))
    assert not any(seen(*(table(a=a, b=b, c=c) for a, b, c in (earlier, later))))


def test_a_group_is_known_again_in_a_file_that_writes_it_with_a_point():
    customers = 1000 + np.arange(100) // 4
    first = table(customer_id=customers, spend=spend(0))
    later = table(first, customer_id=[np.nan, *customers[1:] + 10], spend=spend(1))
    assert seen(first, later) == [False] + [True] * 59 + [False] * 40


def test_a_second_snapshot_of_the_same_customers_was_seen():
    first = table(customer_id=[f"C{n}" for n in range(100)], spend=spend(0))
    later = table(first, customer_id=[f"c{n}" for n in range(30, 130)], spend=spend(1))
    assert seen(first, later) == [True] * 70 + [False] * 30


def test_a_later_period_of_the_same_customers_is_new_even_if_nothing_changed():
    customers = [f"C{n % 20}" for n in range(100)]
    first = table(customer_id=customers, month=[f"2024-0{1 + n // 20}-01" for n in range(100)], spend=spend(0))
    later = table(first, customer_id=customers, month=[f"2024-0{4 + n // 20}-01" for n in range(100)], spend=spend(0))
    assert seen_in_training(first, ["spend"], later).tolist() == [True] * 40 + [False] * 60


def test_ids_that_number_the_rows_tie_them_only_if_the_rows_are_alike():
    first = table(id=np.arange(1, 101), spend=spend(0))
    assert not any(seen(first, table(first, id=np.arange(1, 101), spend=spend(1))))
    assert all(seen(first, table(first, id=np.arange(1, 101), spend=spend(0) + spend(1) / 5)))
