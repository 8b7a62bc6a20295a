import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

from lunecut.data.cells.columns import Before
from lunecut.data.cells.feature import Feature
from lunecut.model.export.onnx import to_onnx
from lunecut.model.terms import Term
from lunecut.model.walk import Walker
from tests.model.lists import (
    SCORECARD_TERMS,
    every_calibration,
    hostile,
    listed,
    random_list,
    raw_of,
    table,
    trained,
    walked,
)


def session(model):
    data = to_onnx(model)
    onnx.checker.check_model(onnx.load_from_string(data), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def run(model, frame):
    inputs = {
        feature.name: numbers if feature.kind == "numeric" else frame[feature.name].fillna("").to_numpy(object)
        for feature, numbers in zip(model.features, raw_of(model, frame).T, strict=True)
    }
    labels, steps, probabilities, confidence = session(model).run(None, inputs)
    walker = Walker(model)
    expected = walker.calibrator.both(*walker.walk(raw_of(model, frame)))
    np.testing.assert_allclose(confidence, expected[0], atol=1e-7)
    np.testing.assert_allclose(probabilities, expected[1], atol=1e-7)
    return steps.tolist(), labels.tolist()


@pytest.fixture
def frame():
    return table(400).replace({"plan": {" pro": "pro"}})


@pytest.mark.parametrize("seed", range(3))
def test_every_form_of_term_gives_the_walks_steps_and_labels(frame, seed):
    model = random_list(seed, frame, terms=SCORECARD_TERMS)
    assert run(model, frame) == walked(model, frame)


def test_every_calibration_and_decision(frame):
    for name, model in every_calibration(frame).items():
        assert run(model, frame) == walked(model, frame), name


def test_an_input_that_no_step_needs_may_be_left_out():
    features = [Feature(name=name, kind=kind) for name, kind in (("a", "text"), ("b", "numeric"), ("c", "numeric"))]
    terms = [Term(feature=1, kind="value"), Term(feature=2, kind="value")]
    loaded = session(listed([([0.0, 1.0], 0.0)], features, terms))
    for others in ({}, {"a": np.array(["x", "y"]), "b": np.ones(2)}, {"a": ["x", "y"], "b": [1.0, 2.0]}):
        assert loaded.run(["label"], {"c": [1.0, -1.0], **others})[0].tolist() == ["yes", "no"]


def test_a_time_counts_as_its_distance_before_another():
    start = Feature(name="start", kind="numeric", clock="h:mm", before=Before(column="end"))
    features = [start, Feature(name="end", kind="numeric", clock="h:mm")]
    loaded = session(listed([([1.0], -7200.0)], features, [Term(feature=0, kind="value")]))
    inputs = {"start": 3600 * np.array([9, 9, 23, 23, np.nan]), "end": 3600 * np.array([10.0, 12, 0, 2, 9])}
    assert loaded.run(["label"], inputs)[0].tolist() == ["no", "yes", "no", "yes", "no"]


@pytest.mark.parametrize(("date_format", "cell"), [("%Y-%m-%d", 1.7e9), (None, np.inf), (None, -1e100)])
def test_a_number_that_the_service_refuses_ends_the_run(date_format, cell):
    feature = Feature(name="x", kind="numeric", date_format=date_format, missing=["1e120"])
    loaded = session(listed([([1.0], -5.0)], [feature], [Term(feature=0, kind="value")]))
    assert loaded.run(["label"], {"x": [19_000, np.nan, 1e120]})[0].tolist() == ["yes", "no", "no"]
    with pytest.raises(Exception, match=r"No (days since 1970|usable number) in x"):
        loaded.run(["label"], {"x": [1.0, cell]})


def test_a_trained_model_gives_the_walks_labels(frame):
    model = trained(3)[2]
    assert run(model, frame) == walked(model, frame)


def test_awkward_names_do_not_clash_with_the_graphs_own():
    frame, model = hostile()
    assert run(model, frame) == walked(model, frame)
    assert [output.name for output in session(model).get_outputs()][:2] == ["label_", "step_"]


def test_it_works_in_float64():
    model = listed([([1.0], 0.0)], [Feature(name="x", kind="numeric")], [Term(feature=0, kind="value", centre=1e9)])
    assert run(model, pd.DataFrame({"x": [1e9 + 1e-5, 1e9 - 1e-5]}))[1] == ["yes", "no"]


def test_an_empty_category_is_told_from_a_missing_one():
    feature = Feature(name="x", kind="categorical", categories=["", "a"])
    model = listed([([1.0], -0.5)], [feature], [Term(feature=0, kind="missing")])
    assert session(model).run(["label"], {"x": ["", "_", "a"]})[0].tolist() == ["no", "yes", "no"]


def test_lists_without_steps_or_terms(frame):
    assert set(run(listed([], terms=[]), frame)[1]) == {"no"}
    assert set(run(listed([([], 1.0)], terms=[]), frame)[1]) == {"yes"}


def test_no_rows(frame):
    assert run(every_calibration(frame)["shared scorecards, decided"], frame[:0]) == ([], [])
