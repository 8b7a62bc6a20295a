"""The list as an ONNX graph in float64."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lunecut.core.records import Integers
from lunecut.data.cells.dates import DAY_SECONDS, END_OF_DAYS, FIRST_DAY, HALF_MILLISECOND, DatePart, date_part
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN, CategoryMeaning, DateMeaning, NumberMeaning, largest_value, meaning_of
from lunecut.model.decision_list import DecisionList
from lunecut.model.export import free_name, onnx_format, refuse_text
from lunecut.model.export.onnx_format import DOUBLE, INT32, INT64, STRING
from lunecut.model.probabilities import FAR, Odds
from lunecut.model.scale import LEAST_CHANCE, score_line
from lunecut.model.soft_list import LEAD, MAX_LOGIT, MIN_LOGIT, SoftShares
from lunecut.model.terms import Term
from lunecut.model.walk import Walker


def to_onnx(model: DecisionList) -> bytes:
    """One input of shape [rows] for each feature, under its name. Those that no step needs may be left out.

    A number is a double, NaN if missing, and a date counts days since 1970. A category is a string, empty if
    missing. Where a name or the empty string is taken, underscores are added to it until it is free.
    """
    refuse_text(model, "ONNX")
    graph, walker = _Graph(model.features), Walker(model)
    margins = _margins(graph, walker)
    is_default = np.arange(len(walker.labels)) == len(model.steps)
    shifted = margins if walker.shifts is None else graph.Add(margins, np.append(walker.shifts, 0.0))
    step = graph.ArgMax(graph.Cast(graph.Or(graph.Greater(shifted, 0.0), is_default), to=INT32), axis=1)

    logits = graph.Where(is_default, FAR, graph.Mul(margins, np.append(model.calibration.sharpness, 0.0)))
    if isinstance(model.calibration, Odds):
        nearness = _reaches(graph, graph.held(logits, -FAR, FAR), walker.labels)
        chances = _by_leads(graph, model.calibration, nearness, walker.labels)
    else:
        nearness, chances = _by_soft_shares(graph, model.calibration, logits)
    if model.decision:
        chance = graph.Gather(chances, np.array([model.decision.label]), axis=1)
        is_flagged = graph.GreaterOrEqual(chance, model.decision.threshold)
        is_allowed = graph.Equal(is_flagged, walker.labels == model.decision.label)
        nearness = graph.Where(graph.Equal(step, np.arange(len(is_default))), np.inf, nearness)
        step = graph.ArgMax(graph.Where(is_allowed, nearness, -np.inf), axis=1)
    code = graph.Gather(walker.labels, step)
    if isinstance(model.calibration, SoftShares) and not model.decision:
        chances = _moved(graph, chances, graph.Equal(code, np.arange(len(model.classes))))

    confidence = graph.GatherElements(chances, code, axis=1)
    if model.doubt:
        code = graph.Where(graph.Less(confidence, model.doubt.threshold), np.array([len(model.classes)]), code)
    graph.output("label", STRING, graph.Gather(np.array(model.given_labels, object), code))
    graph.output("step", INT64, step)
    graph.output("probabilities", DOUBLE, chances, len(model.classes))
    graph.output("confidence", DOUBLE, confidence)
    if scale := model.scale:
        is_own = np.array(model.classes, object) == scale.label
        own, rest = (
            graph.Max(graph.total(graph.Where(each, chances, 0.0)), LEAST_CHANCE) for each in (is_own, ~is_own)
        )
        start, slope = score_line(scale)
        graph.output("score", DOUBLE, graph.Add(graph.Mul(graph.Log(graph.Div(own, rest)), slope), start))
    return graph.written({"classes": json.dumps(model.classes)})


class _Graph:
    """`graph.Add(a, b)` adds a node of that operator, and names its result. An operand is an earlier result, an array
    or a float. All results but the inputs and outputs have the shape (rows, some)."""

    def __init__(self, features: list[Feature]) -> None:
        names = {feature.name for feature in features}
        self.inputs = {feature.name or free_name("", names | {""}): feature for feature in features}
        self.read: set[str] = set()
        self.nodes: list[bytes] = []
        self.outputs: list[bytes] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self.node, operator)

    def node(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.Constant(value=np.asarray(each)) for each in operands]
        self.read.update(self.inputs.keys() & names)
        output = output or free_name(f"{operator}_{len(self.nodes)}", self.inputs)
        self.nodes.append(onnx_format.node(operator, names, output, **attributes))
        return output

    def held(self, values: str, low: Any, high: Any) -> str:
        return self.Min(self.Max(values, low), high)

    def total(self, values: str) -> str:
        return self.ReduceSum(values, np.array([1]))

    def output(self, name: str, element_type: int, values: str, width: int | None = None) -> None:
        name = free_name(name, self.inputs)
        self.Reshape(values, np.array([0, width] if width else [0]), output=name)
        self.outputs.append(onnx_format.port(name, element_type, width))

    def written(self, properties: dict[str, str]) -> bytes:
        inputs = [
            onnx_format.port(name, DOUBLE if feature.kind == "numeric" else STRING, is_optional=name not in self.read)
            for name, feature in self.inputs.items()
        ]
        return onnx_format.model(self.nodes, inputs, self.outputs, properties)


def _margins(graph: _Graph, walker: Walker) -> str:
    """(rows, steps + 1), with 0 for the default."""
    model, weighed = walker.model, np.flatnonzero(walker.card_weights.any(axis=0))
    # Without any term, one of no weight tells the number of rows.
    terms = [model.terms[place] for place in weighed] or [Term(feature=0, kind="missing")]
    weights = np.zeros((len(terms), len(walker.card_weights) + 1))
    weights[: len(weighed), :-1] = walker.card_weights[:, weighed].T
    names = list(graph.inputs)
    columns = {index: _raw_column(graph, names[index]) for index in dict.fromkeys(term.feature for term in terms)}
    places = {index: place for place, index in enumerate(columns)}
    raw = graph.Concat(*columns.values(), axis=1)
    cells = graph.Gather(raw, np.array([places[term.feature] for term in terms]), axis=1)
    points = graph.MatMul(_encode(graph, cells, model.features, terms), weights)
    return graph.Add(graph.Gather(points, np.append(walker.cards, -1), axis=1), np.append(walker.biases, 0.0))


def _reaches(graph: _Graph, logits: str, labels: Integers) -> str:
    """As `probabilities.reaches`."""
    places = np.arange(len(labels))

    def running_max(values: str) -> str:
        for stride in 2 ** np.arange(len(labels).bit_length()):
            values = graph.Max(values, graph.Gather(values, (places - stride).clip(0), axis=1))
        return values

    def earlier(values: str, first: float) -> str:
        return graph.Where(places == 0, first, graph.Gather(values, places - 1, axis=1))

    best = running_max(earlier(logits, -FAR))
    records = running_max(earlier(graph.Where(graph.Greater(logits, best), places + 1.0, 0.0), 0.0))
    is_own = graph.Equal(graph.Gather(np.append(-1, labels), graph.Cast(records, to=INT64)), labels)
    second = running_max(graph.Where(is_own, -FAR, graph.Min(logits, best)))
    return graph.Min(logits, graph.Neg(graph.Where(is_own, second, best)))


def _by_leads(graph: _Graph, odds: Odds, reaches: str, labels: Integers) -> str:
    """As `Leads.chances`."""
    own_steps = [np.flatnonzero(labels == code) for code in range(len(odds.floors))]
    table = np.array([np.resize(steps, np.bincount(labels).max()) for steps in own_steps])
    leads = graph.ReduceMax(graph.Gather(reaches, table, axis=1), axes=[2], keepdims=0)
    logistics = graph.Div(1.0, graph.Add(graph.Exp(graph.Neg(leads)), 1.0))
    codes = np.arange(len(odds.floors))
    is_apart = codes == odds.apart
    weights = graph.Where(np.isin(codes, labels) & ~is_apart, logistics, 0.0)
    shares = graph.Div(weights, graph.total(weights))
    if odds.apart is not None:
        left = graph.Sub(1.0, graph.Gather(logistics, np.array([odds.apart]), axis=1))
        shares = graph.Where(is_apart, logistics, graph.Mul(shares, left))
    return graph.Add(graph.Mul(shares, max(1 - sum(odds.floors), 0.0)), np.array(odds.floors))


def _by_soft_shares(graph: _Graph, soft: SoftShares, logits: str) -> tuple[str, str]:
    """The logarithm of the part of a row that each step takes, and the chances of `SoftList`."""
    logits, shares = graph.held(logits, MIN_LOGIT, MAX_LOGIT), np.array(soft.shares)
    passed = graph.CumSum(graph.Log(graph.Add(graph.Exp(logits), 1.0)), 1)
    parts = graph.Sub(logits, passed)
    sizes = graph.MatMul(graph.Exp(parts), shares / shares.sum(axis=1, keepdims=True))
    sizes = graph.Sqrt(sizes) if soft.root else sizes
    return parts, graph.Div(sizes, graph.total(sizes))


def _moved(graph: _Graph, chances: str, is_label: str) -> str:
    """Towards the label, until it just leads."""
    rival = graph.ReduceMax(graph.Where(is_label, 0.0, chances), axes=[1])
    lead = graph.Min(graph.Sub(graph.total(graph.Where(is_label, chances, 0.0)), rival), 0.5)
    move = graph.Max(graph.Div(graph.Sub(graph.Mul(graph.Add(lead, 2.0), LEAD), lead), graph.Sub(1.0, lead)), 0.0)
    return graph.Add(chances, graph.Mul(move, graph.Sub(graph.Cast(is_label, to=DOUBLE), chances)))


def _raw_column(graph: _Graph, name: str) -> str:
    feature = graph.inputs[name]
    column = _cells(graph, name)
    if feature.before:
        column = graph.Sub(_cells(graph, feature.before.column), column)
        if feature.clock:
            column = graph.Where(graph.Less(column, 0.0), graph.Add(column, float(DAY_SECONDS)), column)
    return graph.Unsqueeze(column, np.array([1]))


def _cells(graph: _Graph, name: str) -> str:
    feature = graph.inputs[name]
    meaning = meaning_of(feature)
    if isinstance(meaning, NumberMeaning):
        for marker in meaning.missing_numbers + (meaning.missing_days if isinstance(meaning, DateMeaning) else []):
            name = graph.Where(graph.Equal(name, marker), np.nan, name)
        if feature.written_date:
            is_refused = graph.Or(graph.Less(name, float(FIRST_DAY)), graph.GreaterOrEqual(name, float(END_OF_DAYS)))
        else:
            is_refused = graph.Greater(graph.Abs(name), largest_value(feature))
        # A graph can fail only by an index out of bounds. The runtime's error names that node.
        wanted = "days since 1970" if feature.written_date else "usable number"
        title = free_name(f"No {wanted} in {feature.name} ({len(graph.nodes)})", graph.inputs)
        return graph.Add(name, graph.Gather(np.zeros(1), graph.Cast(is_refused, to=INT64), output=title))
    known = meaning.listed(range(len(feature.categories))) if isinstance(meaning, CategoryMeaning) else {}
    known[free_name("", feature.categories)] = np.nan
    places = graph.LabelEncoder(
        name,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(range(len(known))),
        default_int64=len(known),
    )
    return graph.Gather(np.array([*known.values(), UNSEEN]), places)


def _encode(graph: _Graph, cells: str, features: list[Feature], terms: list[Term]) -> str:
    """From the (rows, terms) cells that the terms are computed from to their values, as `Term` defines them."""
    gaps = graph.IsNaN(cells)
    values = graph.Where(gaps, np.array([features[term.feature].fill for term in terms]), cells)
    values = graph.Max(values, np.array([-np.inf if term.low is None else term.low for term in terms]))
    values = graph.Min(values, np.array([np.inf if term.high is None else term.high for term in terms]))
    values = graph.Sub(values, np.array([term.centre for term in terms]))
    values = graph.Div(values, np.array([term.scale for term in terms]))
    matches = graph.Equal(cells, np.array([term.matched for term in terms], np.float64))
    for kind, replacement in (
        ("square", graph.Mul(values, values)),
        ("missing", graph.Cast(gaps, to=DOUBLE)),
        ("category", graph.Cast(matches, to=DOUBLE)),
        ("code", graph.Cast(matches, to=DOUBLE)),
    ):
        values = graph.Where(np.array([term.kind == kind for term in terms]), replacement, values)
    if not any(term.kind == "points" for term in terms):
        return values
    places = graph.Where(gaps, 0.0, cells)
    for part in dict.fromkeys(term.cycle for term in terms if term.cycle):
        places = graph.Where(np.array([t.cycle == part for t in terms]), _date_part(graph, places, part), places)
    is_listed = np.array([term.kind == "points" for term in terms])
    places = graph.Where(graph.Or(gaps, ~is_listed), UNSEEN, places)
    tables = [np.append(0.0, t.table(features[t.feature]) if t.kind == "points" else []) for t in terms]
    places = graph.Add(graph.Cast(places, to=INT64), np.cumsum([1, *map(len, tables)])[:-1])
    return graph.Where(is_listed, graph.Gather(np.concatenate(tables), places), values)


def _date_part(graph: _Graph, days: str, part: DatePart) -> str:
    """As `dates.date_part`. The months of 400 years come round exactly, so they are looked up."""
    days = graph.held(days, float(FIRST_DAY), float(END_OF_DAYS))
    days = graph.Add(days, HALF_MILLISECOND)
    ticks = graph.Floor(graph.Mul(days, 24.0) if part == "hour" else days)
    period = {"hour": 24, "weekday": 7, "month": 146_097}[part]
    within = graph.Mod(graph.Cast(ticks, to=INT64), period)
    values = date_part(np.arange(period) / (24 if part == "hour" else 1), part).astype(np.uint8)
    return graph.Cast(graph.Gather(values, within), to=DOUBLE)
