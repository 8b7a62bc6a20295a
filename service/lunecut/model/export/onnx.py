"""The list as an ONNX graph in float64."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from lunecut.features.meaning import UNSEEN, CategoryMeaning, DateMeaning, NumberMeaning, meaning_of
from lunecut.features.schema import Feature
from lunecut.features.terms import Term
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
IR_VERSION = 8
SPARE_TERM = Term(feature=0, kind="missing")


def to_onnx(model: DecisionList) -> bytes:
    """One input of shape [rows] for each feature, under its name. The outputs are `label` and `step`.

    A number is a double, NaN if missing, and a date counts days since 1970. A category is a string, empty if
    missing. Where a name or the empty string is taken, underscores are added to it until it is free.
    """
    names = {feature.name for feature in model.features}
    inputs = [feature.name or _free("", names | {""}) for feature in model.features]
    graph = _Graph(inputs)
    columns = [
        graph.node("Unsqueeze", _raw_column(graph, feature, name), np.array([1]))
        for feature, name in zip(model.features, inputs, strict=True)
    ]
    # The default is one more step, which claims every row. A spare term keeps the matrices from being empty.
    walker = Walker(model)
    encoded = _encode(graph, graph.node("Concat", *columns, axis=1), model.features, [*model.terms, SPARE_TERM])
    weights, biases = np.pad(walker.weights, (0, 1)).T, np.append(walker.biases, 0.0)
    margins = graph.node("Add", graph.node("MatMul", encoded, weights), biases)
    is_default = np.arange(len(biases)) == len(model.steps)
    claims = graph.node("Or", graph.node("Greater", margins, np.array(0.0)), is_default)
    label, step = _free("label", inputs), _free("step", inputs)
    graph.node("ArgMax", graph.node("Cast", claims, to=TensorProto.INT32), axis=1, keepdims=0, output=step)
    graph.node("Gather", np.array(model.classes, object)[walker.labels], step, output=label)

    kinds = [TensorProto.DOUBLE if feature.kind == "numeric" else TensorProto.STRING for feature in model.features]
    ports = [
        helper.make_tensor_value_info(name, kind, ["rows"])
        for name, kind in zip([*inputs, label, step], [*kinds, TensorProto.STRING, TensorProto.INT64], strict=True)
    ]
    document = helper.make_model(
        helper.make_graph(graph.nodes, "decision_list", ports[:-2], ports[-2:]),
        opset_imports=OPSETS,
        ir_version=IR_VERSION,
        producer_name="lunecut",
    )
    helper.set_model_props(document, {"classes": json.dumps(model.classes)})
    return bytes(document.SerializeToString())


class _Graph:
    def __init__(self, inputs: Collection[str]) -> None:
        self.inputs = set(inputs)
        self.nodes: list[NodeProto] = []

    def node(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node and names its result. An operand is an earlier result or an array."""
        names = [
            operand if isinstance(operand, str) else self.node("Constant", value=numpy_helper.from_array(operand))
            for operand in operands
        ]
        output = output or _free(f"{operator}_{len(self.nodes)}", self.inputs)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _raw_column(graph: _Graph, feature: Feature, name: str) -> str:
    meaning = meaning_of(feature)
    if isinstance(meaning, NumberMeaning):
        for marker in meaning.missing_numbers + (meaning.missing_days if isinstance(meaning, DateMeaning) else []):
            name = graph.node("Where", graph.node("Equal", name, np.array(marker)), np.array(np.nan), name)
        return name
    assert isinstance(meaning, CategoryMeaning)
    known = meaning.listed(range(len(feature.categories)))
    known[_free("", feature.categories)] = np.nan
    places = graph.node(
        "LabelEncoder",
        name,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(range(len(known))),
        default_int64=len(known),
    )
    return graph.node("Gather", np.array([*known.values(), UNSEEN]), places)


def _encode(graph: _Graph, raw: str, features: list[Feature], terms: list[Term]) -> str:
    """(rows, terms), as `Term` defines them."""
    cells = graph.node("Gather", raw, np.array([term.feature for term in terms], np.int64), axis=1)
    gaps = graph.node("IsNaN", cells)
    values = graph.node("Where", gaps, np.array([features[term.feature].fill for term in terms]), cells)
    values = graph.node("Max", values, np.array([-np.inf if term.low is None else term.low for term in terms]))
    values = graph.node("Min", values, np.array([np.inf if term.high is None else term.high for term in terms]))
    values = graph.node("Sub", values, np.array([term.centre for term in terms]))
    values = graph.node("Div", values, np.array([term.scale for term in terms]))
    matches = graph.node("Equal", cells, np.array([term.category for term in terms], np.float64))
    for kind, replacement in (
        ("square", graph.node("Mul", values, values)),
        ("missing", graph.node("Cast", gaps, to=TensorProto.DOUBLE)),
        ("category", graph.node("Cast", matches, to=TensorProto.DOUBLE)),
    ):
        values = graph.node("Where", np.array([term.kind == kind for term in terms]), replacement, values)
    return values


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
