"""Rows become a stored list, by either strategy."""

from dataclasses import dataclass, replace

import numpy as np

from lunecut.core.kernels import one_blas_thread
from lunecut.core.options.editing import EditOptions
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress, between
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.meaning import refuse_huge_values
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.data.cells.spelling import class_code
from lunecut.errors import InvalidInput, listed
from lunecut.learning.editing.edit import edit_labels
from lunecut.learning.evidence.evidence import Evidence
from lunecut.learning.training.auto.lesson import plain_lesson, taught_lesson
from lunecut.learning.training.auto.strategy import Constraints, grow_auto
from lunecut.learning.training.calibration import calibrate
from lunecut.learning.training.decision import choose_threshold
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.strict.growth import grow_strict
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.soft_list import SoftShares
from lunecut.model.walk import Walker

NOTABLE_NOISE = 0.02
LEAST_INFORMATION = 0.25  # nats in the whole table, short of which no list is grown


@dataclass(frozen=True)
class Fitted:
    model: DecisionList
    notes: list[str]
    """What training chose and met, in plain sentences."""


def fit_list(
    examples: Examples,
    options: TrainOptions,
    progress: Progress = lambda share: None,
    validation: tuple[Columns, Integers] | None = None,
) -> Fitted:
    """`progress` is told 0 to 1. `validation` is the rows and class codes that `selection="validation"` chooses by."""
    rows, labels = len(examples.columns), len(examples.codes)
    if not labels or not examples.columns.by_name:
        raise InvalidInput("The table is empty. Training needs at least one row and one feature column.")
    if rows != labels:
        raise InvalidInput(f"There are {rows} rows but {labels} labels. Give one label for each row.")
    decision = options.decision
    label = None if decision is None else class_code("decision", decision.label, examples.classes)
    learner = _Learner(examples, options, validation)
    model = learner.learn(between(progress, 0, 1 if decision is None or decision.threshold else 0.4))

    if decision is not None and label is not None:
        model.require_step_for(label)

        def refit(rows: Integers, part: Progress) -> DecisionList:
            return _Learner(examples[rows], options, validation).learn(part)

        if (threshold := decision.threshold) is None:
            threshold, note = choose_threshold(options, model, label, examples, refit, between(progress, 0.4, 1))
            learner.notes.append(note)
        model = model.decided(OperatingPoint(label=label, threshold=threshold))
    progress(1.0)
    codes = examples.codes if examples.edited is None else examples.edited
    with np.errstate(over="ignore", invalid="ignore"):
        steps = Walker(model).steps_of(learner.raw)
    return Fitted(
        model.counting(steps[codes >= 0], codes[codes >= 0]), learner.notes + _on_columns(examples.columns, model)
    )


def _on_columns(columns: Columns, model: DecisionList) -> list[str]:
    """Which columns the list does not learn from, and why."""
    needed = needed_columns(model)
    idle = {name: "" for name in columns.by_name if name not in needed and model.steps}
    by_reason: dict[str, list[str]] = {}
    for name, reason in (idle | columns.left_out).items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"Not learned from ({reason}): {listed(names, '')}."
        if reason
        else f"Of no use to any step: {listed(names, '')}."
        for reason, names in sorted(by_reason.items(), reverse=True)
    ]


class _Learner:
    def __init__(self, examples: Examples, options: TrainOptions, validation: tuple[Columns, Integers] | None) -> None:
        self.examples, self.options = examples, options
        self.features = learn_features(examples.columns)
        self.raw = raw_matrix(self.features, examples.columns)
        self.raw[:, [feature.name in examples.columns.left_out for feature in self.features]] = np.nan
        self.validation = validation and (self._read_validation(validation[0]), validation[1])
        self.places = {feature.name: index for index, feature in enumerate(self.features)}
        self.class_weights, self.directions = self._class_weights(), self._directions()
        self.rng = np.random.default_rng(options.random_state)
        self.notes: list[str] = []
        if options.strategy == "strict":
            options.refuse_scorecard_options()
        if options.strategy == "strict" and examples.weights is not None:
            raise InvalidInput("The strict strategy fits every row, so it takes no sample_weight. Use class_weight.")

    def learn(self, progress: Progress) -> DecisionList:
        evidence = self._evidence(between(progress, 0, 0.2))
        rate, was_edited = evidence.noise_rate, self.examples.edited is not None
        # "auto" leaves the rows in. The members allow for wrong labels already, and editing by the same evidence also
        # removes right ones where the classes overlap: with a fifth of the labels wrong, it lost accuracy.
        if self.options.edit is True and not was_edited:
            examples = self.examples
            findings = edit_labels(examples.columns, examples.codes, examples.classes, EditOptions(), evidence=evidence)
            edited = np.full(len(examples.codes), -1)
            edited[findings.kept] = findings.labels
            self.examples = replace(examples, edited=edited)
            self.notes.append(f"Editing left out {findings.summary.removed:,} of {len(edited):,} rows first.")
            if self.options.strategy == "auto" and findings.summary.removed:
                del evidence
                evidence = self._evidence(between(progress, 0.2, 0.4))
        if not was_edited:
            self.notes.append(
                f"About {rate:.0%} of the labels seem wrong." if rate >= NOTABLE_NOISE else "Few labels seem wrong."
            )
        with one_blas_thread():
            grow = self._strict if self.options.strategy == "strict" else self._auto
            grown, calibration = grow(evidence, between(progress, 0.4, 0.95))
        shares = np.zeros((len(grown.labels), len(self.examples.classes)))
        shares[:, evidence.rows.classes] = calibration.shares
        calibration = calibration.model_copy(update={"shares": shares.tolist()})
        return grown.as_model(self.features, self.examples.classes, calibration)

    def _read_validation(self, columns: Columns) -> Floats:
        try:
            raw = raw_matrix(self.features, columns)
            refuse_huge_values(self.features, raw)
        except InvalidInput as error:
            raise InvalidInput(f"In the validation rows: {error}") from None
        return raw

    def _evidence(self, progress: Progress) -> Evidence:
        given = self.examples
        return Evidence(self.features, self.raw, given.codes, given.groups, given.weights, given.edited, progress)

    def _strict(self, evidence: Evidence, progress: Progress) -> tuple[Grown, SoftShares]:
        rows, given = evidence.rows, self.examples
        labels = given.codes if given.edited is None else given.edited
        kept = np.asarray(self.raw)[labels >= 0], labels[labels >= 0]
        if texts := [index for index, feature in enumerate(self.features) if feature.kind == "text"]:
            kept[0][:, texts] = np.nan
            self.notes.append("The strict strategy does not weigh free text.")
        strict = grow_strict(
            self.features, *kept, len(given.classes), self.options, progress, self.validation, self.class_weights
        )
        grown = Grown(strict.terms, strict.weights, strict.biases, np.append(strict.labels, strict.default))
        self.notes += strict.notes
        lesson = taught_lesson(evidence.members, self.rng) if evidence.members else plain_lesson(rows, self.rng)
        draft = grown.as_model(self.features, given.classes)
        return grown, calibrate(draft, lesson.weighted(self.class_weights[rows.classes]), len(rows))

    def _auto(self, evidence: Evidence, progress: Progress) -> tuple[Grown, SoftShares]:
        rows, members, options = evidence.rows, evidence.members, self.options
        class_weights, lesson = self.class_weights[rows.classes], taught_lesson(members, self.rng) if members else None
        if members is None or lesson is None or lesson.information() * len(members.sample) < LEAST_INFORMATION:
            self.notes.append("No column tells the classes apart, so the list has only a default label.")
            sizes = rows.class_sizes() * class_weights
            grown = Grown([], np.zeros((0, 0)), np.zeros(0), rows.classes[[sizes.argmax()]])
            return grown, SoftShares(sharpness=[], shares=[(sizes / sizes.sum()).tolist()])
        named = options.monotone and class_code("monotone", options.monotone.label, self.examples.classes)
        monotone = rows.classes.tolist().index(named) if named in rows.classes.tolist() else None
        time = self.places.get(self.examples.time or "")
        constraints = Constraints(class_weights, options.max_steps, options.max_tables, time, monotone, self.directions)
        grown, calibration = grow_auto(
            self.features, members, lesson, rows, evidence.noise_rate, constraints, self.rng, progress
        )
        self.notes.append(self._on_size(grown))
        return grown, calibration

    def _class_weights(self) -> Floats:
        given, classes = self.options.class_weight or {}, self.examples.classes
        if given == "balanced":
            sizes = np.bincount(self.examples.codes, self.examples.weights, len(classes))
            return np.asarray(sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, 1))
        weights = np.ones(len(classes))
        for name, weight in given.items():
            weights[class_code("class_weight", name, classes)] = weight
        return weights

    def _directions(self) -> dict[int, int]:
        if (monotone := self.options.monotone) is None:
            return {}
        class_code("monotone", monotone.label, self.examples.classes)
        numbers = [feature.name for feature in self.features if feature.kind == "numeric"]
        directions = dict.fromkeys(monotone.rises_with, 1) | dict.fromkeys(monotone.falls_with, -1)
        for name in directions.keys() - numbers:
            raise InvalidInput(f"monotone: {name[:40]!r} is no numeric feature. Those are {listed(numbers, name)}.")
        return {self.places[name]: sign for name, sign in directions.items()}

    def _on_size(self, grown: Grown) -> str:
        features = np.array([term.feature for term in grown.terms], np.intp)
        tables = sum(len(np.unique(features[weights != 0])) for weights in grown.weights)
        used = f"{len(set(features))} of {len(self.features)}"
        size = f"Steps: {len(grown.biases)}. Tables: {tables:,}. Columns used: {used}."
        for name, count in (("max_steps", len(grown.biases)), ("max_tables", tables)):
            if count == getattr(self.options, name):
                size += f" That is the most that {name} allows."
        return size
