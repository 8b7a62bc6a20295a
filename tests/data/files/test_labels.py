"""Classes, and columns that give them away."""

import numpy as np
import pytest

from lunecut.errors import InvalidInput
from tests.data.files.samples import delimited, read


def with_labels(labels):
    return delimited([["x", "y"], *([0.5, label] for label in labels)])


def test_labels_stay_as_written():
    labels = ["007", "7", "yes", "None", "1.50", "-", "TRUE"]
    assert read(with_labels(labels)).description.classes == dict.fromkeys(sorted(labels), 1)


def test_rows_without_a_label_are_left_out_and_counted():
    description = read("x,y\n1,a\nnot read,\n3, \n4,b\n").description
    assert (description.rows, description.unlabelled_rows, description.columns[0].kind) == (2, 2, "numeric")


@pytest.mark.parametrize(("usual", "other"), [("yes", "Yes"), ("1", "1.0"), (">50K", ">50K.")])
def test_labels_that_differ_only_in_form(usual, other):
    text = with_labels([usual, usual, other, "no"])
    with pytest.raises(InvalidInput, match=r"Line 4: .*differ only in.*similar_labels="):
        read(text)
    assert read(text, similar_labels="merge").description.classes == {usual: 3, "no": 1}
    assert read(text, similar_labels="keep").description.classes == {usual: 2, other: 1, "no": 1}


@pytest.mark.parametrize("marker", ["NA", "?"])
def test_a_label_that_may_mean_missing(marker):
    text = with_labels(["EU", marker, "AS"])
    with pytest.raises(InvalidInput, match=r"Line 3: .*may mean missing.*missing_labels="):
        read(text)
    assert read(text, missing_labels="skip").description.unlabelled_rows == 1
    assert marker in read(text, missing_labels="keep").description.classes


@pytest.mark.parametrize("labels", [np.arange(60) / 7, np.arange(60) * 37, list(range(18, 80)) * 9])
def test_a_label_that_looks_like_a_measurement(labels):
    with pytest.raises(InvalidInput, match=r"looks like a measurement.*label_is_class=true"):
        read(with_labels(labels))
    assert len(read(with_labels(labels), label_is_class=True).description.classes) == len(set(labels))


def test_a_measurement_with_more_values_than_classes_may_have():
    with pytest.raises(InvalidInput, match="looks like a measurement"):
        read(with_labels(np.arange(600) / 7))


@pytest.mark.parametrize("labels", [list(range(100)) * 5, [0.5, 1.5, 2.5] * 9, list(range(3, 30)) * 9])
def test_numbered_classes(labels):
    assert len(read(with_labels(labels)).description.classes) == len(set(labels))


def test_an_unknown_label_column():
    with pytest.raises(InvalidInput, match=r"no column 'chrun'.*'churn'"):
        read("age,churn\n1,a\n", label="chrun")


def test_columns_that_give_the_label_away():
    rng = np.random.default_rng(0)
    left = np.sort(rng.random(3000) < 0.3)
    columns = {
        "cancelled": np.where(left, "2024-01-31", ""),
        "status": np.where(left, rng.choice(["closed", "moved"], 3000), "open"),
        "refund": left * 10 + rng.random(3000),
        "helpful": left + rng.normal(size=3000),
        "constant": np.ones(3000),
        "gappy": np.where(rng.random(3000) < 0.3, "", "x"),
        "town": [f"t{town}" for town in rng.integers(1500, size=3000)],
    }

    def warned(labels):
        table = read(delimited([[*columns, "y"], *zip(*columns.values(), labels, strict=True)]))
        return {warning.column: warning.message for warning in table.description.warnings}

    assert list(warned(left)) == ["cancelled", "status", "refund"]
    assert "Whether 'cancelled' is empty" in warned(left ^ (rng.random(3000) < 0.05))["cancelled"]
