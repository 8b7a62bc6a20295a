"""Text in the code pages that spreadsheets save."""

import pytest

from lunecut.core.options.reading import ReadOptions
from lunecut.errors import InvalidInput
from tests.data.files.samples import delimited, download, predicted, read

RUSSIAN = ("возраст город итог", "Москва Казань Новгород", "остался ушёл")
JAPANESE = ("年齢 地域 状態", "東京都 大阪府 北海道", "継続 退会")


def text_of(names, towns, classes):
    rows = zip([31, 45, 27, 52] * 15, towns.split() * 20, classes.split() * 30, strict=True)
    return delimited([names.split(), *rows])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", RUSSIAN),
        ("koi8-r", RUSSIAN),
        ("utf-16", RUSSIAN),
        ("cp932", JAPANESE),
        ("euc-jp", JAPANESE),
        ("gbk", ("年龄 城市 结果", "北京 上海 广州", "留存 流失")),
        ("big5", ("年齡 城市 結果", "台北 高雄 台中", "留存 流失")),
        ("cp1254", ("yaş şehir sonuç", "İstanbul Muğla Eskişehir", "kaldı ayrıldı")),
        ("cp1250", ("wiek miasto wynik", "Łódź Kraków Gdańsk", "został odszedł")),
        ("cp1250", ("věk město výsledek", "Plzeň Brno Třebíč", "zůstal odešel")),
        ("cp1252", ("año ciudad y", "Málaga León Cádiz", "sí no")),
        ("cp1252", ("m² city y", "London Leeds York", "£ none")),
    ],
)
def test_a_code_page_reads_as_utf8_does(encoding, words):
    text = text_of(*words)
    assert read(text.encode(encoding)).records() == read(text).records()


def test_a_code_page_is_told_after_a_long_start_in_ascii():
    text = "age,town,y\n" + f"31,{'x' * 2000},a\n" * 150 + text_of(*RUSSIAN).split("\n", 1)[1]
    assert read(text.encode("cp1251")).digest() == read(text).digest()


def test_the_option_overrules_the_guess_and_serves_later_files():
    table = read("x,y\nЯ,a\nЮ,b\n".encode("cp866"), encoding="IBM866")
    assert table.description.detected.encoding == "cp866"
    for later in ("x\nЮ\nЯ\n".encode("cp866"), "x\nЮ\nЯ\n".encode("utf-16"), download(table)):
        assert predicted(later, table).columns.by_name["x"].values == ["Ю", "Я"]


def test_text_in_another_encoding_than_the_given_one_is_refused():
    with pytest.raises(InvalidInput, match=r"Line 3 is not utf-8 text.*encoding="):
        read("x,y\n1,a\n2,é\n".encode("cp1252"), encoding="utf8")


@pytest.mark.parametrize("name", ["klingon", "base64", "punycode", "undefined", ""])
def test_only_an_encoding_is_accepted(name):
    with pytest.raises(InvalidInput, match="encoding: Use the name of an encoding"):
        ReadOptions.checked({"encoding": name})
