import numpy as np
import pandas as pd
import pytest

from lunecut.data.files.parts import from_parts, to_parts
from lunecut.data.files.roles import with_roles
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput
from lunecut.model.metrics.scoring import groups_of
from tests.data.files.samples import column, download, kinds, predicted, read

ROWS = np.arange(600)
RNG = np.random.default_rng(0)
SUBJECTS = 1000 + RNG.permutation(ROWS // 4)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(300, size=600), "D")
LIFETIMES = pd.Timestamp("1940-01-01") + pd.to_timedelta(RNG.integers(22_000, size=600), "D")


def file(**columns):
    return pd.DataFrame({**columns, "spend": np.sin(ROWS).round(4), "label": ROWS % 2}).to_csv(index=False)


def roles(table):
    return table.description.roles.model_dump(exclude_none=True)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *((name, SUBJECTS) for name in ("customer_id", "PatientID", "userid", "Account No", "id_client", "id")),
        *((name, SUBJECTS) for name in ("subject", "Kundennummer", "device_id", "primary_member_id")),
        ("patient_id", ROWS % 6),
        ("customer_id", ROWS * 5 // 6),
        ("customer_id", 2**62 + SUBJECTS),
        ("customer_id", [*SUBJECTS[1:], "guest"]),
        ("household", [f"H-{number}" for number in SUBJECTS]),
        ("email", [f"u{number}@example.com" for number in SUBJECTS]),
    ],
)
def test_a_repeated_subject_is_the_group_and_no_feature(name, cells):
    table = read(file(**{name: cells}))
    assert (roles(table), kinds(table)[name], list(table.features().by_name)) == ({"group": name}, "group", ["spend"])
    assert column(table, name) == list(map(str, cells))
    assert groups_of(table).tolist() == pd.factorize(pd.Series(cells))[0].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        *((name, SUBJECTS, "categorical") for name in ("product_id", "MGR_ID", "storeid", "zip", "ROLE_CODE")),
        *((name, SUBJECTS, "categorical") for name in ("account_manager_id", "customer_type_id", "flight_number")),
        ("product_id", 2**62 + SUBJECTS, "categorical"),
        ("employee_id", ROWS % 9, "categorical"),
        ("customer_id", ROWS % 3, "categorical"),
        ("subject", np.array(["maths", "art", "music", "law", "latin", "physics"])[ROWS % 6], "categorical"),
        ("subject", [f"Question about {chr(97 + row % 26)}" for row in ROWS], "categorical"),
        ("household", ROWS % 7 + 1, "numeric"),
        ("account", ROWS * 7 % 550, "numeric"),
        ("customers", SUBJECTS, "numeric"),
        ("education_num", ROWS % 16, "numeric"),
        ("amount_paid", SUBJECTS, "numeric"),
        ("id_count", ROWS % 30, "numeric"),
        ("id_01", SUBJECTS / 7, "numeric"),
    ],
)
def test_a_column_that_describes_the_row_stays_a_feature(name, cells, kind):
    table = read(file(**{name: cells}))
    assert (roles(table), kinds(table)[name], groups_of(table)) == ({}, kind, None)


def test_the_widest_subject_is_the_group_and_others_describe_the_row():
    table = read(file(order_id=ROWS + 7, customer_id=SUBJECTS, household_id=SUBJECTS // 3, employee_id=ROWS % 40))
    assert roles(table) == {"id": "order_id", "group": "household_id"}
    assert list(table.features().by_name) == ["employee_id", "spend"]


def test_rows_without_a_group_stand_alone_unless_their_id_repeats():
    ids = np.where(ROWS == 1, 0, ROWS)
    table = read(file(ref_id=ids, customer_id=np.where(ROWS < 10, "NA", SUBJECTS.astype(str))))
    assert groups_of(table)[:10].tolist() == [0, 0, *range(1, 9)]


@pytest.mark.parametrize("name", ["index", "email", "name", "phone_number"])
def test_a_place_in_the_file_or_personal_data_is_not_taken_for_the_id(name):
    assert roles(read(file(**{name: ROWS}))) == {}


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"applied_on": DAYS}, "applied_on"),
        ({"birth_date": DAYS, "shipped": DAYS, "OrderDate": DAYS}, "OrderDate"),
        ({"timestamp": 1_700_000_000 + ROWS * 977 % 600}, "timestamp"),
        ({"date": np.sort(LIFETIMES)}, "date"),
        *(({name: DAYS}, None) for name in ("DOB", "dateOfBirth", "signup_date", "last_login", "expires_at")),
        ({"urodzony": LIFETIMES}, None),
        ({"date": DAYS.where(ROWS % 4 < 2)}, None),
        ({"order_date": 45_000 + ROWS % 300}, "order_date"),
        ({"paid_to_date": 45_000 + ROWS % 300}, None),
        ({"days_to_date": ROWS % 50}, None),
    ],
)
def test_the_time_is_when_the_row_happened(columns, time):
    table = read(file(**columns))
    assert table.description.roles.time == time
    assert list(table.features().by_name) == [*columns, "spend"]


def test_roles_can_be_set_and_unset():
    data = file(customer_id=SUBJECTS, date=DAYS, site=ROWS % 7, week=ROWS // 20, tag=ROWS * 3.5)
    table = read(data, id="TAG", group="site", time="week")
    assert roles(table) == {"id": "tag", "group": "site", "time": "week"}
    assert list(table.features().by_name) == ["date", "week", "spend"]
    plain = read(data, group="", time="")
    assert (roles(plain), kinds(plain)["customer_id"], groups_of(plain)) == ({}, "categorical", None)
    both = read(data, categorical=["customer_id"])
    assert (both.description.roles.group, kinds(both)["customer_id"]) == ("customer_id", "categorical")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "nope"}, "no column 'nope'. Set group="),
        ({"id": "label"}, "is the label"),
        ({"time": "city"}, "column 'city'"),
        ({"time": "date", "ignored": ["date"]}, "is the time"),
        ({"time": "date", "group": "date"}, "is the time"),
    ],
)
def test_a_role_that_cannot_be_is_refused(options, message):
    with pytest.raises(InvalidInput, match=message):
        read(file(date=DAYS, city=np.where(ROWS % 3, "Oslo", "Rome")), **options)


def test_roles_outlast_storage_edits_and_later_files():
    first = read(file(ticket_id=ROWS, site=SUBJECTS, date=DAYS), group="site")
    stored = from_parts(first.description, [part.data for part in to_parts(first)])
    edited = stored.edited(ROWS[:5], stored.labels())
    later = read(download(edited), like=first)
    assert roles(edited) == roles(later) == {"id": "ticket_id", "group": "site", "time": "date"}
    assert kinds(later) == kinds(first)
    assert list(predicted(download(edited), first).identifiers) == ["ticket_id", "site"]
    assert "time" not in roles(read(download(edited), like=first, ignored=["date"]))


def test_a_short_later_file_finds_no_group_of_its_own():
    first = read(file(site=SUBJECTS, employee_id=ROWS % 9), group="site")
    later = read(file(site=SUBJECTS, employee_id=ROWS % 90), like=first)
    assert list(later.features().by_name) == ["employee_id", "spend"]


def test_a_dataset_stored_without_roles_finds_them_and_keeps_its_kinds():
    data = file(customer_id=SUBJECTS, date=DAYS)
    table = read(data, numeric=["customer_id"])
    forgotten = {"roles": None, "options": type(table.description.options)()}
    old = Table(table.description.model_copy(update=forgotten), table.by_name)
    like_old = read(data, like=old)
    for found in (with_roles(old, {}), like_old, read(data, like=like_old)):
        assert roles(found) == {"group": "customer_id", "time": "date"}
        assert list(found.features().by_name) == ["date", "spend"]
        assert found.readable().by_name["customer_id"].tolist() == SUBJECTS.tolist()
