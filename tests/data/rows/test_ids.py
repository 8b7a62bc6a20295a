from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.data.cells.spelling import Spellings
from lunecut.data.rows.ids import _id_text, find_ids, id_key, id_keys, id_texts

IDS = st.text("01eE-A", max_size=4) | st.sampled_from(["NA", "N/A", "1.0", " a", "a\nb", "É", "a.", 7, 7.0, None])
seeded = settings(max_examples=300)


@seeded
@given(st.lists(IDS, max_size=3))
def test_ids_are_read_in_company_as_they_are_alone(cells):
    texts = id_texts(cells)
    assert texts == list(map(_id_text, cells))
    assert id_keys(texts) == [b"" if text is None else id_key(text) for text in texts]


@seeded
@given(st.text("01e-aA. ", min_size=1, max_size=4), st.sampled_from([str.upper, str.strip, "{}.0".format]))
def test_spellings_that_match_share_a_key(text, respell):
    for other in (respell(text), text.lstrip("0")):
        assert Spellings([text]).find(other) is None or id_key(text) == id_key(other)


def test_an_id_is_found_in_any_spelling_unless_it_could_be_two():
    known = ["A7", "0042", "7.0", "Bb", "BB", "A7", None]
    given = ["a7 ", 42, 7, "bb", "BB", "C1", None, "NA"]
    assert find_ids(given, known).tolist() == [0, 1, 2, -1, 4, -1, -1, -1]
