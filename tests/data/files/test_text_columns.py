import numpy as np
import pytest
from pydantic import ValidationError

from lunecut.data.cells.columns import Texts
from lunecut.data.files import kinds as kinds_module
from lunecut.data.files import parts
from tests.data.files.samples import column, delimited, download, kinds, labelled, predicted, read

AWKWARD = ["NA", "=SUM(A1)", 'He said "no",\nand left', "PLEASE help", "please help", "Cafe\u0301", "007", ""]
MESSAGES = [*AWKWARD, *(f"My parcel number {number} has still not come" for number in range(300))]
TICKETS = delimited(
    [["message", "size", "label"], *([text, row % 7, "ab"[row % 2]] for row, text in enumerate(MESSAGES))]
)


@pytest.mark.parametrize("many", [200, 20_000])
def test_free_text_is_found_and_kept_as_written(monkeypatch, many):
    monkeypatch.setattr(kinds_module, "MANY_VALUES", many)
    table = read(TICKETS)
    assert kinds(table) == {"message": "text", "size": "numeric"}
    assert isinstance(table.features()[np.arange(3)].by_name["message"], Texts)
    assert column(table, "message") == [text or None for text in MESSAGES]


def test_text_outlasts_storage_in_parts_of_bounded_size(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    table = read(TICKETS)
    stored = list(parts.to_parts(table))
    assert max(part.rows for part in stored) * len(MESSAGES[-1]) < 2000
    loaded = parts.from_parts(table.description, [part.data for part in stored])
    assert isinstance(loaded.by_name["message"], Texts)
    assert (loaded.digest(), loaded.records()) == (table.digest(), table.records())


def test_a_download_and_a_short_later_file_stay_text():
    table = read(TICKETS)
    assert read(download(table), like=table).digest() == table.digest()
    later = read("message,size,label\n12,1,a\n13,2,b\n", like=table)
    assert (kinds(later)["message"], column(later, "message")) == ("text", ["12", "13"])
    assert list(predicted("message,size\nhello,1\n", table, exclude=["message"]).identifiers) == ["message"]


def test_the_kind_can_be_set_either_way():
    assert kinds(read(labelled(["red", "blue"] * 10), text=["X"])) == {"x": "text"}
    assert kinds(read(TICKETS, ignored=["message"]))["message"] == "ignored on request"
    assert (
        kinds(read(TICKETS, categorical=["message"], like=read(TICKETS, text=["message"])))["message"] == "categorical"
    )
    assert column(read(TICKETS, missing=["NA"]), "message")[0] is None
    with pytest.raises(ValidationError, match="two kinds"):
        read(TICKETS, text=["message"], ignored=["message"])
