"""The list as an ONNX graph in float64."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np

from lunecut.data.cells.dates import END_OF_DAYS, FIRST_DAY, HALF_MILLISECOND, DatePart, date_part
from lunecut.data.cells.meaning import UNSEEN, CategoryMeaning, DateMeaning, NumberMeaning, meaning_of
from lunecut.data.cells.schema import Feature
from lunecut.model.decision_list import DecisionList
from lunecut.model.export import onnx_format, refuse_text
from lunecut.model.export.onnx_format import DOUBLE, INT32, INT64, STRING
from lunecut.model.soft_list import MAX_LOGIT, MIN_LOGIT, SoftShares
from lunecut.model.terms import Term
from lunecut.model.walk import Walker

SPARE_TERM = Term(feature=0, kind="missing")
_NO_STRINGS: dict[str, Any] = {"domain": "ai.onnx.ml", "keys_strings": [""], "values_int64s": [0]}


def to_onnx(model: DecisionList) -> bytes:
    """One input of shape [rows] for each feature, under its name. The outputs are `label` and `step`.

    A number is a double, NaN if missing, and a date counts days since 1970. A category is a string, empty if
    missing. Where a name or the empty string is taken, underscores are added to it until it is free.
    """
    refuse_text(model, "ONNX")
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
    if walker.shifts is not None:
        biases[:-1] += walker.shifts
    margins = graph.node("Add", graph.node("MatMul", encoded, weights), biases)
    is_default = np.arange(len(biases)) == len(model.steps)
    claims = graph.node("Or", graph.node("Greater", margins, np.array(0.0)), is_default)
    label, step = _free("label", inputs), _free("step", inputs)
    first = graph.node("ArgMax", graph.node("Cast", claims, to=INT32), axis=1, keepdims=0)
    graph.node("Identity", _decided(graph, walker, margins, first) if walker.shifts is None else first, output=step)
    graph.node("Gather", np.array(model.classes, object)[walker.labels], step, output=label)

    kinds = [DOUBLE if feature.kind == "numeric" else STRING for feature in model.features]
    ports = list(map(onnx_format.port, [*inputs, label, step], [*kinds, STRING, INT64]))
    return onnx_format.model(graph.nodes, ports[:-2], ports[-2:], {"classes": json.dumps(model.classes)})


class _Graph:
    def __init__(self, inputs: Collection[str]) -> None:
        self.inputs = set(inputs)
        self.nodes: list[bytes] = []

    def node(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node and names its result. An operand is an earlier result or an array."""
        names = [operand if isinstance(operand, str) else self.node("Constant", value=operand) for operand in operands]
        output = output or _free(f"{operator}_{len(self.nodes)}", self.inputs)
        self.nodes.append(onnx_format.node(operator, names, output, **attributes))
        return output


def _decided(graph: _Graph, walker: Walker, margins: str, first: str) -> str:
    """Each row's step, as `Walker.steps` finds it. `margins` has a last column for the default."""
    assert walker.decision
    calibration, count = walker.model.calibration, len(walker.labels)
    assert isinstance(calibration, SoftShares)
    logits = graph.node("Mul", margins, np.append(calibration.sharpness, 0.0))
    logits = graph.node("Max", graph.node("Min", logits, np.array(MAX_LOGIT)), np.array(MIN_LOGIT))
    stops = graph.node("Log", graph.node("Add", graph.node("Exp", logits), np.array(1.0)))
    passed = graph.node("MatMul", stops, np.triu(np.ones((count, count))) * (np.arange(count) < count - 1)[:, None])
    parts = graph.node("Exp", graph.node("Sub", logits, passed))
    sizes = graph.node("MatMul", parts, np.array(calibration.shares))
    sizes = graph.node("Sqrt", sizes) if calibration.root else sizes
    is_class = np.arange(len(walker.model.classes)) == walker.decision.label
    lead = graph.node("MatMul", sizes, (is_class - walker.decision.threshold)[:, None])
    on_side = graph.node(
        "Equal", graph.node("GreaterOrEqual", lead, np.array(0.0)), walker.labels == walker.decision.label
    )
    is_first = graph.node("Equal", graph.node("Unsqueeze", first, np.array([1])), np.arange(count))
    ranks = graph.node("Where", on_side, graph.node("Where", is_first, np.array(2.0), parts), np.array(-1.0))
    return graph.node("ArgMax", ranks, axis=1, keepdims=0)


def _raw_column(graph: _Graph, feature: Feature, name: str) -> str:
    if feature.kind == "text":  # which no step weighs
        return graph.node("Cast", graph.node("LabelEncoder", name, **_NO_STRINGS), to=DOUBLE)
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
    matches = graph.node("Equal", cells, np.array([term.matched for term in terms], np.float64))
    for kind, replacement in (
        ("square", graph.node("Mul", values, values)),
        ("missing", graph.node("Cast", gaps, to=DOUBLE)),
        ("category", graph.node("Cast", matches, to=DOUBLE)),
        ("code", graph.node("Cast", matches, to=DOUBLE)),
    ):
        values = graph.node("Where", np.array([term.kind == kind for term in terms]), replacement, values)
    if not any(term.kind == "points" for term in terms):
        return values
    places = graph.node("Where", gaps, np.array(0.0), cells)
    for part in dict.fromkeys(term.cycle for term in terms if term.cycle):
        places = graph.node(
            "Where", np.array([t.cycle == part for t in terms]), _date_part(graph, places, part), places
        )
    is_listed = np.array([term.kind == "points" for term in terms])
    places = graph.node("Where", graph.node("Or", gaps, ~is_listed), np.array(UNSEEN), places)
    tables = [np.append(0.0, t.table(features[t.feature]) if t.kind == "points" else []) for t in terms]
    places = graph.node("Add", graph.node("Cast", places, to=INT64), np.cumsum([1, *map(len, tables)])[:-1])
    return graph.node("Where", is_listed, graph.node("Gather", np.concatenate(tables), places), values)


def _date_part(graph: _Graph, days: str, part: DatePart) -> str:
    """As `features.dates.date_part`. The months of 400 years come round exactly, so they are looked up."""
    days = graph.node("Min", graph.node("Max", days, np.array(float(FIRST_DAY))), np.array(float(END_OF_DAYS)))
    days = graph.node("Add", days, np.array(HALF_MILLISECOND))
    ticks = graph.node("Floor", graph.node("Mul", days, np.array(24.0)) if part == "hour" else days)
    period = {"hour": 24, "weekday": 7, "month": 146_097}[part]
    within = graph.node("Mod", graph.node("Cast", ticks, to=INT64), np.array(period))
    values = date_part(np.arange(period) / (24 if part == "hour" else 1), part).astype(np.uint8)
    return graph.node("Cast", graph.node("Gather", values, within), to=DOUBLE)


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
