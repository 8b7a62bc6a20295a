"""What a column is follows from its values and the labels, whatever it is called."""

import numpy as np
import pandas as pd
import pytest

from lunecut import AsymmetricClassifier
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.data.cells.times import unripe_rows
from lunecut.data.files.parts import from_parts, to_parts
from lunecut.errors import InvalidInput
from tests.data.files.samples import column, download, kinds, labelled, predicted, read

N = 600
RNG = np.random.default_rng(0)
COIN = RNG.integers(2, size=N)
SUBJECTS = RNG.permutation(np.arange(N) // 4)


def table_of(label, like=None, options=None, **columns):
    frame = pd.DataFrame({**columns, "noise": np.sin(np.arange(len(label))).round(4), "label": label})
    return read(frame.to_csv(index=False), like=like, **options or {})


def days(first, offsets):
    return pd.Timestamp(first) + pd.to_timedelta(offsets, "D")


def drawn(words, least, most):
    return [list(RNG.choice(words, RNG.integers(least, most + 1), replace=False)) for _ in range(N)]


@pytest.mark.parametrize("name", ["rent_per_annum", "plate_number", "risk_id", "price_ref", "member_no", "wage_code"])
@pytest.mark.parametrize(
    "cells", [RNG.integers(100_000, 999_999, N), RNG.permutation(N) * 9, RNG.integers(150, size=N)]
)
def test_numbers_that_tell_the_label_are_learned_under_any_name(name, cells):
    table = table_of(cells > np.median(cells), **{name: cells})
    assert (kinds(table)[name], table.description.roles.group) == ("numeric", None)


@pytest.mark.parametrize(("name", "most"), [("rent_per_annum", 90_000), ("guest_number", 7), ("visitor_no", 12)])
def test_a_name_alone_drops_no_idle_column_either(name, most):
    assert kinds(table_of(COIN, **{name: RNG.integers(1, most, N)}))[name] == "numeric"


@pytest.mark.parametrize("cells", [np.arange(N) + 5000, [f"T-{number:04}" for number in range(N)]])
def test_an_id_stays_one_in_a_file_that_is_or_was_sorted_by_its_label(cells):
    for order in (np.arange(N), np.argsort(SUBJECTS)):
        table = table_of(np.sort(COIN)[order], order_id=np.array(cells)[order])
        assert table.description.columns[0].reason == "identifier"


@pytest.mark.parametrize(
    "numbers", [RNG.integers(4_900_000_000, 4_999_999_999, N), RNG.integers(10_000, 99_999, N), 7000 + np.arange(N)]
)
def test_a_repeated_number_of_a_subject_is_the_group_under_any_name(numbers):
    table = table_of(COIN[SUBJECTS], abonent=numbers[SUBJECTS])
    assert (table.description.roles.group, kinds(table)["abonent"]) == ("abonent", "group")


def test_a_year_is_no_group_for_fixing_an_age():
    assert table_of(COIN, vintage=1900 + SUBJECTS, age=150 - SUBJECTS).description.roles.group is None


def test_long_numbers_that_repeat_on_unlike_rows_are_categories():
    assert kinds(table_of(COIN, pin=RNG.integers(100_000, 999_999, N)[SUBJECTS]))["pin"] == "categorical"


def test_patients_who_were_numbered_by_their_class_are_still_the_group():
    assert table_of(SUBJECTS < 70, patient_id=SUBJECTS).description.roles.group == "patient_id"


def test_a_measurement_of_a_subject_is_no_group():
    income = RNG.integers(20_000, 99_999, N)[SUBJECTS]
    assert kinds(table_of(income > 50_000, income=income))["income"] == "numeric"
    assert kinds(table_of(COIN[SUBJECTS], income=income // 100 * 100))["income"] == "numeric"


TAGS, FACES = drawn([f"tag_{letter}" for letter in "abcdefghijkl"], 2, 5), drawn(list("😀😡🔥💸👍👎🎉🚀⭐❌✅💤"), 2, 5)
KHMER = drawn(["សួស្តី", "អរគុណ", "ទឹក", "ផ្ទះ", "សាលា", "ឡាន", "បាយ", "ភ្នំ", "ក្រុង", "ដើម"], 3, 6)
KOREAN = drawn(["좋아요", "배송", "가격", "상품", "빨리", "정말", "포장", "색깔", "크기", "주문"], 4, 6)
SERIALS = RNG.integers(10_000, 99_999, N)


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        *(([mark.join(tags) for tags in TAGS], ["tag_a" in tags for tags in TAGS]) for mark in ";|,/ "),
        (
            [
                f"{serial % 31};{serial % 37};{serial % 41};{90 + coin}"
                for coin, serial in zip(COIN, SERIALS, strict=True)
            ],
            COIN,
        ),
        (["".join(words) for words in KOREAN], ["좋아요" in words for words in KOREAN]),
        (["".join(faces) for faces in FACES], ["😡" in faces for faces in FACES]),
        (["".join(words) for words in KHMER], ["ផ្ទះ" in words for words in KHMER]),
        ([f"{'EU' if coin else 'US'}-{serial}" for coin, serial in zip(COIN, SERIALS, strict=True)], COIN),
        ([f"K{serial}{'X' if coin else 'Y'}{serial}" for coin, serial in zip(COIN, SERIALS, strict=True)], COIN),
        ([f"A{serial}{7 * coin}{serial}" for coin, serial in zip(COIN, SERIALS, strict=True)], COIN),
        ([f"u{serial}@{'spam' if coin else 'work'}.org" for coin, serial in zip(COIN, SERIALS, strict=True)], COIN),
    ],
)
def test_text_that_is_no_prose_has_a_word_for_what_tells_the_label(cells, label):
    for columns in (table_of(label, x=cells).features(), as_columns({"x": cells}, np.array(label, int))):
        features = learn_features(columns)
        raw = raw_matrix(features, columns)
        rows, words, _ = raw.bags[0].of(raw[:, 0])
        present = np.zeros((len(features[0].words), N), bool)
        present[words, rows] = True
        assert np.abs((present == np.array(label, bool)).mean(axis=1) - 0.5).max() == 0.5


def test_a_code_that_tells_nothing_is_an_identifier_and_one_that_tells_is_still_the_id():
    codes = [f"{'EU' if coin else 'US'}-{number}" for number, coin in enumerate(COIN)]
    assert kinds(table_of(COIN[::-1], order_id=codes))["order_id"] == "identifier"
    first = table_of(COIN, order_id=codes)
    for table in (first, table_of(COIN, first, order_id=codes)):
        assert (kinds(table)["order_id"], table.description.roles.id) == ("text", "order_id")


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["09:05", "23:59:30", "0:00", "13:00:00"], [32_700, 86_370, 0, 46_800]),
        (["12:10 AM", "1:05 pm", "12:00:01 p.m."], [600, 47_100, 43_201]),
        (["45:12", "1:02:03", "3:07"], [2712, 3723, 187]),
        (["100:30:00", "-0:01:00", "2 days 01:00:00.5", "-1 days +23:00:00"], [361_800, -60, 176_400.5, -3600]),
    ],
)
def test_a_clock_counts_in_seconds_at_every_door(cells, seconds):
    table = read(labelled([*cells, "NA"]))
    features = learn_features(table.features())
    doors = [table.features(), read(download(table), like=table).features(), as_columns({"x": [*cells, "NA"]})]
    for columns in (*doors, predicted(labelled([*seconds, "NA"]), table).columns):
        np.testing.assert_equal(raw_matrix(features, columns)[:, 0], [*seconds, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31T10:30:00+01:00", "2024-02-01T00:00:00-05:00"],
        ["2024-01-31T10:30:00+01:00", "2024-02-01T00:00:00Z"],
        ["2024-01-31T10:30:00+01", "2024-02-01"],
        ["31/01/2024 10:30", "1/2/2024"],
        ["31/01/2024 10:30", "1 Feb 2024 00:00"],
    ],
)
def test_dates_are_the_same_whether_or_not_all_are_written_alike(cells):
    table = read("day,y\n" + "".join(f"{cell},{row}\n" for row, cell in enumerate(cells)))
    assert table.by_name["day"].tolist() == [19_753 + 10.5 / 24, 19_754]


def test_a_start_counts_as_the_time_until_its_end():
    start, length = RNG.integers(86_400, size=N), RNG.integers(1, 900, N)
    start_text, end_text = (pd.to_datetime(at, unit="s").strftime("%H:%M:%S") for at in (start, start + length))
    columns = table_of(COIN, start=start_text, end=end_text).features()
    assert raw_matrix(learn_features(columns), columns)[:, 0].tolist() == length.tolist()


def test_a_marker_for_one_column_is_kept_for_later_files():
    first = read("a,b,y\n-1,-1,p\n2,2,q\n3,3,?\n", missing=["A:-1", "y:?"])
    assert [feature.missing for feature in learn_features(first.features())] == [["-1"], []]
    for table in (first, read("a,b,y\n-1.0,-1,p\n2,2,q\n3,3,?\n", like=first)):
        assert (column(table, "a"), column(table, "b")) == ([None, 2], [-1, 2])
    assert np.isnan(predicted("a,b\n-1,-1\n", first).columns.by_name["a"]).all()
    assert column(read("a,y\nerror:5,p\n2,q\n", missing=["error:5"]), "a") == [None, 2]
    with pytest.raises(InvalidInput, match="no column 'c'"):
        read("a,y\n1,p\n2,q\n", missing=["c:-1"])


def test_the_marker_of_a_group_is_kept_for_later_files_too():
    customers = [f"C{number}" for number in RNG.integers(100, size=N - 2)] + ["guest"] * 2
    text = pd.DataFrame({"customer_id": customers, "x": RNG.random(N), "y": RNG.random(N) < 0.5}).to_csv(index=False)
    first = read(text, missing=["customer_id:guest"])
    assert first.description.role("group") == "customer_id"
    assert read(text, like=first).by_name["customer_id"].null_count == 2


def test_a_unit_with_a_stroke_keeps_its_last_letter():
    assert [read(labelled([f"1 {unit}", f"2 {unit}"])).description.columns[0].unit for unit in ("m/s", "days")] == [
        "m/s",
        "day",
    ]


THREE = RNG.choice(["stayed", "left", "paused"], N, p=[0.6, 0.2, 0.2])


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("numeric", RNG.normal(size=N).round(2).astype(str)),
        ("numeric", days("2024-01-01", RNG.integers(99, size=N)).astype(str)),
        ("categorical", RNG.choice(["price", "service"], N)),
        ("text", [f"she said that call {number} was the last" for number in range(N)]),
    ],
)
@pytest.mark.parametrize("share", [1, 0.5])
def test_a_column_that_is_filled_in_for_one_class_is_left_out_unless_it_is_given_a_kind(kind, cells, share):
    cells = np.where((THREE == "left") & (np.linspace(0, 1, N) <= share), cells, None)
    first = table_of(THREE, exit=cells)
    assert f"Set {kind}=exit" in first.description.warnings[0].message
    for table in (first, table_of(THREE[::-1], first, exit=cells)):
        assert list(table.features().by_name) == ["noise"]
    assert "exit" in table_of(THREE, options={kind: ["exit"]}, exit=cells).features().by_name
    assert list(as_columns({"exit": cells, "x": COIN}, np.unique(THREE, return_inverse=True)[1]).left_out) == ["exit"]


@pytest.mark.parametrize(
    "cells",
    [
        np.where(THREE == "left", RNG.uniform(1, 9, N).round(2), 0),
        np.where(THREE == "left", "closed", RNG.choice(["open", "new"], N)),
        [f"the caller {number} was {'gone' if y == 'left' else 'here'} on that day" for number, y in enumerate(THREE)],
    ],
)
def test_a_value_that_marks_one_class_among_several_is_warned_of(cells):
    table = table_of(THREE, x=cells)
    assert ([warning.column for warning in table.description.warnings], "x" in table.features().by_name) == (
        ["x"],
        True,
    )


def test_a_column_that_is_only_more_often_filled_for_one_class_is_no_leak():
    table = table_of(COIN, x=np.where(RNG.random(N) < 0.2 + 0.5 * COIN, 1.5, np.nan))
    assert (table.description.warnings, kinds(table)["x"]) == ([], "numeric")


EVENTS = days("2024-01-01", RNG.integers(300, size=N))
AGES = RNG.integers(3000, size=N)
STARTS = EVENTS - pd.to_timedelta(AGES, "D")


@pytest.mark.parametrize(
    "columns",
    [
        {"d1": STARTS, "when": EVENTS},
        {"created": STARTS, "when": EVENTS},
        {"application_date": STARTS.sort_values(), "when": EVENTS + pd.Timedelta(days=300)},
        {"last_purchase": STARTS, "when": days("2025-01-01", 0 * AGES)},
        {"d1": STARTS, "when": days("2025-01-01", 31 * COIN[::-1])},
    ],
)
def test_the_time_is_the_event_and_other_dates_count_as_days_before_it(columns):
    table = table_of(COIN, **columns)
    other, when = columns.values()
    features = learn_features(table.features())
    assert table.description.roles.time == "when"
    for rows in (table.features(), predicted(download(table), table).columns):
        assert raw_matrix(features, rows)[:, 0].tolist() == (when - other).days.tolist()
    assert learn_features(table.features(["when"]))[0].before is None


def test_a_date_whose_season_tells_the_label_stays_on_the_calendar():
    assert table_of(STARTS.month > 6, arrival=STARTS, date=EVENTS).description.columns[0].before is None


def test_a_spreadsheets_day_numbers_are_not_taken_for_amounts_without_a_word():
    table = table_of(RNG.random(N) < 0.5, claim_date=45_000 + RNG.integers(400, size=N), pay=45_000 + RNG.random(N))
    assert [(warning.column, warning.kind) for warning in table.description.warnings] == [("claim_date", "reading")]


def test_a_spreadsheets_day_numbers_count_from_the_rows_time():
    days = 45_000 + RNG.integers(400, size=N)
    table = table_of(COIN, order_date=days, last_visit_date=days - RNG.integers(90, size=N), pay=days + 0.5)
    feature = learn_features(table.features())[1]
    assert (table.features().before, feature.low, feature.high) == ({"last_visit_date": "order_date"}, 0, 89)


def test_only_a_quiet_end_is_unripe():
    times, draws = np.arange(4000.0), np.random.default_rng(0).random(4000)
    ripeness = ((3400 - times) / 600).clip(0, 1)
    assert 2700 < np.argmax(unripe_rows(times, (draws < 0.1 * ripeness).astype(int))) < 3300
    for risk in (0.1, 0.2 - times / 25_000, 0.3 * (times % 1500 < 300), times < 1500):
        assert unripe_rows(times, (draws < risk).astype(int)) is None


def test_the_classifier_does_not_learn_that_new_rows_are_safe():
    debt, days = np.arange(N) % 10, pd.date_range("2024-01-01", periods=N)
    model = AsymmetricClassifier().fit(pd.DataFrame({"date": days, "debt": debt}), (debt > 6) & (np.arange(N) < 400))
    assert model.predict(pd.DataFrame({"date": days[-2:], "debt": [9, 0]})).tolist() == [True, False]
    assert "no time to show" in model.notes_[0]


def test_rows_keep_their_place_in_the_file():
    table = read("a,y\n1,\n2,p\n3,\n4,q\n")
    stored = from_parts(table.description, [part.data for part in to_parts(table, max_rows=1)])
    assert (stored.row_numbers().tolist(), stored.description.last_row) == ([1, 3], 3)
