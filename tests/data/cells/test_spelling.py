import numpy as np
import pytest

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import REMEMBERED_CELLS, UNSEEN, meaning_of
from lunecut.data.cells.spelling import Spellings, match_labels, number_markers


@pytest.mark.parametrize(
    ("known", "text", "found"),
    [
        (["Straße"], "STRASSE", "Straße"),
        (["ΟΔΟΣ"], "οδος", "ΟΔΟΣ"),
        (["New York"], "\u200bｎｅｗ  york.", "New York"),
        (["A", "B"], "a", "A"),
        (["a", "A"], " A", "A"),
        (["é", "É"], "E\u0301", "É"),
        (["aa", "AA"], "Aa", None),
        (["1", "1.0"], "1.0 ", "1.0"),
        (["1.0", "1.00"], "1", "1.0"),
        (["1,5"], "1.50", "1,5"),
        (["1"], "1,000", None),
        (["0.00001"], "1e-05", "0.00001"),
        (["0", "10"], "-0.0", "0"),
        (["10", "100"], "1", None),
        (["7"], "007", None),
        (["02134", "10001"], "2134", "02134"),
        (["007", "12"], "7", None),
        (["0", "1"], "True", "1"),
        (["t", "f"], "false", "f"),
        (["m", "f"], "false", None),
        (["true", "1"], "TRUE", "true"),
        (["2024-01-31"], "2024-01-31T00:00:00", "2024-01-31"),
    ],
)
def test_a_text_is_found_in_any_spelling_that_leaves_no_doubt(known, text, found):
    place = Spellings(known).find(text)
    assert (None if place is None else known[place]) == found


def test_labels_take_the_spelling_of_their_classes():
    labels = match_labels(Categories(np.array([0, 1, 2, 3, -1]), ["1", "TRUE", "no", "other"]), ["1.0", "No"])
    assert [[*labels.values, None][code] for code in labels.codes] == ["1.0", "1.0", "No", "other", None]


def test_a_marker_is_a_number_as_its_file_writes_numbers():
    assert number_markers(["9,999", "9.999", "n,a"], ".") == ["9999", "9.999", "n,a"]
    assert number_markers(["9,999", "9.999"], ",") == ["9,999", "9999"]


def test_what_came_before_changes_no_answer_and_takes_little_room():
    meaning = meaning_of(Feature(name="c", kind="categorical", categories=["1", "true", "Gold"]))
    for _ in range(2):
        assert [meaning.cell(cell) for cell in (1, True, 1.0, True, "gold", "Gold")] == [0, 1, 0, 1, 2, 2]
        assert {meaning.cell(f"new {number}") for number in range(3 * REMEMBERED_CELLS)} == {UNSEEN}
    assert len(meaning.cell.__self__) < 2 * REMEMBERED_CELLS


@pytest.mark.parametrize(("latest_year", "years"), [(None, [1955, 2020]), (2068, [2055, 2020]), (2010, [1955, 1920])])
def test_two_digits_of_a_year(latest_year, years):
    born = Feature(name="d", kind="numeric", high=12_000, date_format="%d/%m/%y", latest_year=latest_year)
    days = [meaning_of(born).cell(text) for text in ("01/01/55", "01/01/20")]
    assert days == [np.datetime64(f"{year}-01-01").astype(int) for year in years]
