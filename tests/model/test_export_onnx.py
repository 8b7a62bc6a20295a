import onnx
import onnxruntime
import pandas as pd
import pytest

from lunecut.data.cells.schema import Feature
from lunecut.model.export.onnx import to_onnx
from lunecut.model.terms import Term
from tests.model.lists import SCORECARD_TERMS, decided, hostile, listed, random_list, raw_of, table, trained, walked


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
    labels, steps = session(model).run(None, inputs)
    return steps.tolist(), labels.tolist()


@pytest.fixture
def frame():
    return table(400).replace({"plan": {" pro": "pro"}})


@pytest.mark.parametrize("seed", range(3))
def test_every_form_of_term_gives_the_walks_steps_and_labels(frame, seed):
    model = random_list(seed, frame, terms=SCORECARD_TERMS)
    assert run(model, frame) == walked(model, frame)


@pytest.mark.parametrize(("classes", "root"), [("ab", True), ("abc", True), ("abcd", False)])
def test_a_decision_is_honoured(frame, classes, root):
    for seed in range(3):
        model = decided(seed, frame, classes, root)
        assert run(model, frame) == walked(model, frame)


def test_a_trained_model_gives_the_walks_labels(frame):
    model = trained(3)[2]
    assert run(model, frame) == walked(model, frame)


def test_awkward_names_do_not_clash_with_the_graphs_own():
    frame, model = hostile()
    assert run(model, frame) == walked(model, frame)
    assert [output.name for output in session(model).get_outputs()] == ["label_", "step_"]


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
