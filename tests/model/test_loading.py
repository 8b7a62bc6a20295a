import contextlib
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from lunecut.errors import InvalidInput
from lunecut.model.loading import Model, load_model, parse_model
from tests.model.lists import table, trained, walked

QUICK = settings(max_examples=300)
EXTREMES = st.sampled_from([0, -1, 1, 10**400, 2**63, 1e308, -1e308, 5e-324, "%", "", "NaN", "square", "category"])
JUNK = EXTREMES | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


def exported(**changes):
    return json.dumps({**trained(3)[2].model_dump(), "about": {"version": 2}, **changes}).encode()


def test_an_export_comes_back_unchanged(tmp_path):
    (tmp_path / "model.json").write_bytes(exported())
    assert load_model(tmp_path / "model.json").decision_list == trained(3)[2]
    assert load_model(load_model(exported()).to_json()).decision_list == trained(3)[2]
    assert parse_model(b"\xef\xbb\xbf" + exported()) == trained(3)[2]


def test_frames_arrays_and_dicts_give_the_walks_labels():
    model, frame = load_model(exported()), table(50)
    expected = walked(model.decision_list, frame)[1]
    ordered = frame[model.features]
    for rows in (frame.iloc[:, ::-1], ordered.to_numpy(), ordered.to_numpy().tolist(), frame.to_dict("records")):
        assert model.predict(rows).tolist() == expected
        assert [model.classes[best] for best in model.predict_proba(rows).argmax(axis=1)] == expected
        assert [row["label"] for row in model.explain(rows)] == expected
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"age": 1, "visits": 2}], "Row 0 lacks 'plan'"),
        (table(2).drop(columns="visits"), "'visits' is absent"),
        ([[1, 2]], "list of 3 values"),
        ([[1, 2, "pro"], [1, 2]], "Row 1"),
        ({"age": 1}, "Put it in a list"),
        ([1, 2, "pro"], "Row 0"),
        ([[1, 2, "pro"], ["old", 2, "pro"]], "Row 1, column 'age'"),
        ([[np.inf, 2, "pro"]], "Row 0.*infinite"),
        (np.zeros((1, 2)), "2 values"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(InvalidInput, match=message):
        load_model(exported()).predict(rows)


@pytest.mark.parametrize(
    "data", [b"", b"\xff\xfe", b"[]", b"null", b"{}", b"[" * 100_000, b'{"about":' * 100_000, b'{"format": NaN}']
)
def test_junk_is_refused(data):
    with pytest.raises(InvalidInput):
        parse_model(data)


def test_a_newer_format_says_to_upgrade():
    with pytest.raises(InvalidInput, match="Upgrade Lunecut"):
        parse_model(exported(format=4, novelty=True))


def test_format_1_takes_its_markers_from_the_reading():
    features = [feature.model_dump(include={"name", "kind", "categories"}) for feature in trained(3)[2].features]
    about = {"reading": {"options": {"missing": ["9,999"], "numeric": ["AGE"]}, "detected": {"decimal": "."}}}
    old = json.loads(exported(format=1, features=features, about=about))
    as_export = parse_model(json.dumps(old).encode())
    assert parse_model(json.dumps({key: old[key] for key in old.keys() - {"about"}}).encode(), about) == as_export
    gaps, marked = Model(as_export).predict_proba([[None] * 3, ["withheld", 9999, "9,999"]])
    assert (as_export.format, marked.tolist()) == (3, gaps.tolist())
    assert not any(feature.missing for feature in parse_model(exported(format=1, features=features)).features)


def test_unseen_categories_are_counted():
    assert load_model(exported()).unseen([[1, 2, "gold"], [1, 2, "PRO"], [1, 2, None], [1, 2, 7]]) == {"plan": 2}


def test_a_feature_with_too_many_terms_is_refused():
    steps = [{**step.model_dump(), "weights": [0] * 20_001} for step in trained(3)[2].steps]
    with pytest.raises(InvalidInput, match="over 20,000 terms"):
        parse_model(exported(terms=[{"feature": 0, "kind": "value"}] * 20_001, steps=steps))


@QUICK
@given(st.data())
def test_a_damaged_export_is_refused_or_wholly_usable(data):
    document = json.loads(exported())
    parent, key = document, data.draw(st.sampled_from(list(document)))
    while isinstance(child := parent[key], dict | list) and child and data.draw(st.integers(0, 9)) < 9:
        parent, key = child, data.draw(st.sampled_from(list(child) if isinstance(child, dict) else range(len(child))))
    parent[key] = data.draw(JUNK)
    try:
        model = Model(parse_model(json.dumps(document).encode()))
    except InvalidInput as refusal:
        assert len(str(refusal)) < 300
        return
    rows = [[None] * len(model.features)]
    np.testing.assert_allclose(model.predict_proba(rows).sum(), 1)
    json.loads(to_json([model.explain(rows), model.rules()]), parse_constant=pytest.fail)
    assert model.to_text() and model.to_onnx()
    with contextlib.suppress(InvalidInput):
        assert model.to_sql()


def test_predicting_loads_nothing_heavy(tmp_path):
    (tmp_path / "model.json").write_bytes(exported())
    script = """
import sys
from lunecut.model.loading import load_model
model = load_model(sys.argv[1])
model.explain([[30, 2, "pro"]]), model.to_onnx(), model.to_text()
assert "sqlglot" not in sys.modules
model.to_sql()
print(sorted({"numba", "onnx", "pandas", "pyarrow", "scipy", "sklearn", "sqlalchemy", "starlette"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.json"], text=True) == "[]\n"
