"""Grow a list by the method of García-Palomares and Manzanilla-Salazar (2012)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.data.rows.splits import drawn_lots
from lunecut.errors import TooLarge
from lunecut.learning.evidence.rows import as_columns
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.strict.cuts import MIN_GAP, Cut, Points
from lunecut.learning.training.strict.cycles import Cycles, WeightedRows
from lunecut.learning.training.strict.repair import ExactStep, exact_steps
from lunecut.model.terms import Encoder, Term, standard_terms

SHOWN_ROWS = 5
MAX_ROWS_TIMES_CLASSES = 10_000_000  # each class keeps its own programme over all the rows


@dataclass(frozen=True)
class Distinct:
    """Identical rows as one, since no list can tell them apart, in an order that their values decide."""

    rows: Integers
    """For each, one row that stands for it."""
    labels: Integers
    """For each, the label of most weight."""
    weights: Floats
    """For each, the weight of its rows with that label."""
    places: Integers
    """For each given row, which of these it is."""


def grow_strict(
    features: Sequence[Feature],
    raw: Floats,
    codes: Integers,
    class_count: int,
    options: TrainOptions,
    progress: Progress,
    validation: tuple[Floats, Integers] | None,
    class_weights: Floats,
) -> Grown:
    """A list that gives every row its label, short of identical rows that disagree and of the options' stops.

    `class_weights` is `options.class_weight` as one number for each class.
    """
    if len(codes) * class_count > MAX_ROWS_TIMES_CLASSES:
        most = MAX_ROWS_TIMES_CLASSES // class_count
        raise TooLarge(f"The strict strategy takes up to {most:,} rows of {class_count} classes. Use strategy='auto'.")
    weights = class_weights[codes]
    wanted = (options.target_accuracy - 1e-12) * weights.sum() if options.target_accuracy < 1 else np.inf
    max_steps = options.max_steps or len(codes)
    rows = _distinct_rows(raw, codes, weights)
    terms = _basis(features, raw, options)
    encoder = Encoder(features, terms)
    points = encoder.encode(raw[rows.rows])
    distinct = _distinct_rows(points, rows.labels, rows.weights)
    sample = WeightedRows(points[distinct.rows], distinct.labels, distinct.weights / class_weights[distinct.labels])
    checked = validation and WeightedRows(encoder.encode(validation[0]), validation[1], class_weights[validation[1]])

    cells = as_columns(features, raw[rows.rows[distinct.rows]])
    lots = drawn_lots(cells, sample.labels, np.arange(len(cells)), options.random_state)
    cycles = Cycles(sample, lots, options, checked, class_weights)
    grown = _grow(cycles, terms, wanted, max_steps, progress)
    if options.selection == "both":
        kept = needed_steps(sample.points, grown.weights, grown.biases, grown.labels, grown.default)
        grown = replace(grown, weights=grown.weights[kept], biases=grown.biases[kept], labels=grown.labels[kept])

    given = _labels_given(grown, Points(points))
    repairs: list[ExactStep] = []
    room = 0 if cycles.is_mixed() else max_steps - len(grown.labels)
    for step in islice(exact_steps(features, raw[rows.rows], rows.labels, given != rows.labels), room):
        if weights[given[rows.places] == codes].sum() >= wanted:
            break
        repairs.append(step)
        given[step.claimed] = step.label
    progress(1.0)
    reached = weights[given[rows.places] == codes].sum() >= wanted
    notes = _notes(rows, codes, given, "target_accuracy" if reached else "max_steps", len(repairs))
    return replace(_without_idle_terms(_with_first(repairs, grown)), notes=notes)


def _distinct_rows(matrix: Floats, codes: Integers, weights: Floats) -> Distinct:
    """A tie between labels goes to the class of more weight overall."""
    values = np.column_stack([np.where(np.isnan(matrix), np.inf, matrix + 0.0), np.zeros(len(matrix))])
    keys = np.ascontiguousarray(values).view(np.dtype((np.void, values.shape[1] * values.itemsize))).ravel()
    _, rows, places = np.unique(keys, return_index=True, return_inverse=True)
    overall = np.bincount(codes, weights)
    pairs, pair_of_row = np.unique(places * len(overall) + codes, return_inverse=True)
    groups, labels = np.divmod(pairs, len(overall))
    totals = np.bincount(pair_of_row, weights).astype(np.float64)
    order = np.lexsort([-overall[labels], -totals, groups])
    winners = order[groups[order].searchsorted(np.arange(len(rows)))]
    return Distinct(rows, labels[winners], totals[winners], places)


def _basis(features: Sequence[Feature], raw: Floats, options: TrainOptions) -> list[Term]:
    terms = standard_terms(features, raw)
    if options.basis == "linear":
        return terms
    # The square of a feature with two values says nothing new.
    varied = [term for term in terms if term.kind == "value" and len(np.unique(raw[:, term.feature])) > 2]
    return terms + [term.model_copy(update={"kind": "square"}) for term in varied]


def _grow(cycles: Cycles, terms: list[Term], wanted: float, max_steps: int, progress: Progress) -> Grown:
    """Takes steps until the list gets the `wanted` weight of rows right."""
    labels: list[int] = []
    cuts: list[Cut] = []
    right, rows = 0.0, cycles.left.weights.sum()
    steps = iter(cycles)
    while len(cuts) < max_steps and right + cycles.weight_left().max() < wanted and (step := next(steps, None)):
        labels.append(step[0])
        cuts.append(step[1])
        right += step[1].size * cycles.class_weights[step[0]]
        progress(max(1 - cycles.left.weights.sum() / rows, len(cuts) / max_steps))
    weights = np.array([cut.weights for cut in cuts]).reshape(len(cuts), len(terms))
    biases = np.array([cut.bias for cut in cuts])
    return Grown(terms, weights, biases, np.array(labels, np.intp), int(cycles.weight_left().argmax()))


def needed_steps(points: Floats, weights: Floats, biases: Floats, labels: Integers, default: int) -> Integers:
    """For `selection="both"`. From first to last, a step goes if those after it give all its rows the same label."""
    outcomes = np.append(labels, default)
    left = np.arange(len(points))
    kept = []
    for step, label in enumerate(labels):
        claimed = points[left] @ weights[step] + biases[step] > 0
        margins = np.column_stack(
            [points[left[claimed]] @ weights[step + 1 :].T + biases[step + 1 :], np.ones(claimed.sum())]
        )
        # The later steps were placed without these rows, so one may pass too near a row to count on its side.
        surely = (margins > MIN_GAP / 4).argmax(axis=1)
        perhaps = (margins > -MIN_GAP / 4).argmax(axis=1)
        if (surely != perhaps).any() or (outcomes[step + 1 + surely] != label).any():
            kept.append(step)
            left = left[~claimed]
    return np.array(kept, np.intp)


def _labels_given(grown: Grown, points: Points) -> Integers:
    """A step at a time, since a long list's margins for every row would not fit in memory."""
    given = np.full(points.shape[0], grown.default)
    for weights, bias, label in zip(grown.weights[::-1], grown.biases[::-1], grown.labels[::-1], strict=True):
        margins = points @ weights + bias
        given[margins > -MIN_GAP / 4] = -1  # too near to be sure of, on other hardware or in an export
        given[margins > MIN_GAP / 4] = label
    return given


def _with_first(steps: list[ExactStep], grown: Grown) -> Grown:
    terms = list(dict.fromkeys([*grown.terms, *(term for step in steps for term in step.weights)]))
    places = {term: place for place, term in enumerate(terms)}
    weights = np.pad(grown.weights, ((len(steps), 0), (0, len(terms) - len(grown.terms))))
    for row, step in zip(weights, steps, strict=False):
        row[[places[term] for term in step.weights]] = list(step.weights.values())
    biases = np.append([step.bias for step in steps], grown.biases)
    labels = np.append([step.label for step in steps], grown.labels).astype(np.intp)
    return replace(grown, terms=terms, weights=weights, biases=biases, labels=labels)


def _without_idle_terms(grown: Grown) -> Grown:
    used = np.flatnonzero(grown.weights.any(axis=0))
    return replace(grown, terms=[grown.terms[index] for index in used], weights=grown.weights[:, used])


def _notes(rows: Distinct, codes: Integers, given: Integers, stop: str, repairs: int) -> list[str]:
    notes = []
    if len(outvoted := np.flatnonzero(rows.labels[rows.places] != codes)):
        shown = ", ".join([f"row {row}" for row in outvoted[:SHOWN_ROWS]] + ["..."] * (len(outvoted) > SHOWN_ROWS))
        cause = "Rows that are identical to rows with another label, and get that one"
        notes.append(f"{cause}: {len(outvoted)} ({shown}).")
    if repairs:
        notes.append(f"Steps put first for rows that differ only in a rare category or by very little: {repairs}.")
    if (given != rows.labels).any():
        accuracy = np.mean(given[rows.places] == codes)
        notes.append(f"The list stopped at {stop}, with {accuracy:.1%} of the training rows right.")
    return notes
