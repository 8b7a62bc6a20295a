import numpy as np
import pytest

from lunecut.data.cells.kinds import is_prose

RNG = np.random.default_rng(0)
WORDS = ["parcel", "late", "broken", "refund", "please", "screen", "blue", "cable", "twice", "order", "never", "came"]


def phrases(length, count=300, words=WORDS, joint=" "):
    return sorted({joint.join(RNG.choice(words, length)) for _ in range(count)})


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", phrases(8), True),
        ("x", phrases(3), True),
        ("name", [text.title() for text in phrases(7)], True),
        ("Job Title", [text.title() for text in phrases(2)], True),
        ("product_name", [text.title() for text in phrases(3)], True),
        ("x", phrases(6, words=["посылка", "опять", "не", "пришла", "верните", "деньги"]), True),
        ("x", phrases(8, words=["荷物", "届か", "ない", "返金", "です"], joint=""), True),
        ("x", [text.title() for text in phrases(4)], False),
        ("x", [text.title().replace(" ", " van ", 1) for text in phrases(3)], False),
        ("full_name", phrases(3), False),
        ("x", phrases(2, words=["山田", "田中", "太郎", "花子"]), False),
        ("address", [f"12 {text}" for text in phrases(5)], False),
        ("x", [f"{text}@example.com" for text in phrases(4, joint=".")], False),
        ("x", [f"https://example.com/{text}" for text in phrases(6, joint="/")], False),
        ("x", [f"AB {number} {number * 7} 4f2a9 X" for number in range(100)], False),
        ("x", phrases(8, count=4), False),
    ],
)
def test_several_words_a_cell_are_text_unless_they_name_someone(name, values, expected):
    assert is_prose(name, values, len(values)) is expected


def test_phrases_that_repeat_are_categories_unless_they_are_many_sentences():
    assert not is_prose("description", phrases(8, count=30), 3000)
    assert not is_prose("description", phrases(3), 3000)
    assert is_prose("description", phrases(8), 3000)
