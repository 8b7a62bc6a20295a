import pytest

from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.files.parts import from_parts, to_parts
from lunecut.data.files.reader import read_table


@pytest.mark.parametrize("rows", [range(7), range(95, 210), range(100, 200), range(290, 400), range(300, 310)])
def test_some_rows_of_parts_are_those_of_the_whole(rows):
    lines = [
        f"A{n},{n / 2 if n > 150 else n},city {n % 140},{'xy'[n % 2] * (n % 5 > 0)},note {n} of many,{'ab'[n % 2]}"
        for n in range(300)
    ]
    content = "\n".join(["key,size,city,kind,note,label", *lines]).encode()
    table = read_table(content, ReadOptions.checked({"id": "key", "text": "note"}), TableLimits())
    assert {column.kind for column in table.description.columns} == {"ignored", "numeric", "categorical", "text"}
    parts = [part.data for part in to_parts(table, max_rows=100)]
    assert from_parts(table.description, parts, rows).records() == table.records()[rows.start : rows.stop]
