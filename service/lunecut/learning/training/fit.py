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
from lunecut.data.rows.splits import Split
from lunecut.errors import InvalidInput, listed
from lunecut.learning.editing.edit import edit_labels
from lunecut.learning.evidence.evidence import Evidence
from lunecut.learning.evidence.inputs import FEW_CATEGORIES
from lunecut.learning.training.auto.keeping import keep_shape
from lunecut.learning.training.auto.strategy import Constraints, grow_auto
from lunecut.learning.training.decision import rows_to_choose_on
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.lesson import is_telling, plain_lesson, taught_lesson
from lunecut.learning.training.notes import on_columns, on_lost_lines, on_size
from lunecut.learning.training.strict.calibration import calibrate
from lunecut.learning.training.strict.growth import grow_strict
from lunecut.model.decision_list import DecisionList
from lunecut.model.doubt import check_decision
from lunecut.model.metrics.deciding import with_decision
from lunecut.model.metrics.held_out import HeldOut
from lunecut.model.outline import Outline
from lunecut.model.probabilities import Odds
from lunecut.model.scale import learned_doubling
from lunecut.model.walk import Walker


@dataclass(frozen=True)
class Fitted:
    model: DecisionList
    notes: list[str]
    """What training chose and met, in plain sentences."""
    decision_notes: list[str]
    """Those of them that hold only under this decision."""
    base_probabilities: Floats | None = None
    """(rows, classes): what the base models say of the rows that were given to compare on."""


def fit_list(
    examples: Examples,
    options: TrainOptions,
    progress: Progress = lambda share: None,
    validation: tuple[Columns, Integers] | None = None,
    compared: Columns | None = None,
    outline: Outline | None = None,
) -> Fitted:
    """`progress` is told 0 to 1. `validation` is the rows and class codes that `selection="validation"` chooses by.

    `compared` holds fresh rows, for the base models to answer before they are thrown away. With an `outline`, the
    list has that shape. Whoever gives one has checked it against the whole table, of which these rows may be a part.
    """
    rows, labels = len(examples.columns), len(examples.codes)
    if not labels or not examples.columns.by_name:
        raise InvalidInput("The table is empty. Training needs at least one row and one feature column.")
    if rows != labels:
        raise InvalidInput(f"There are {rows} rows but {labels} labels. Give one label for each row.")
    if decision := options.decision:
        check_decision(decision, examples.classes)
    own_terms = _own_terms(examples, options)
    learner = _Learner(examples, options, validation, outline)
    model = learner.learn(between(progress, 0, 1 if decision is None or decision.threshold else 0.4), compared)
    model = model.model_copy(update=own_terms)
    learner.notes += on_columns(examples.columns, model, outline is not None)

    def refit(split: Split, part: Progress) -> DecisionList:
        return _Learner(examples[split.train], options, validation, outline).learn(part)

    def held_out() -> HeldOut:
        return rows_to_choose_on(options, model, examples, refit, between(progress, 0.4, 1))

    model, notes = with_decision(model, decision, held_out, is_round=True)
    progress(1.0)
    codes = examples.codes if examples.edited is None else examples.edited
    with np.errstate(over="ignore", invalid="ignore"):
        steps = Walker(model).steps_of(learner.raw)
    model = model.counting(steps[codes >= 0], codes[codes >= 0])
    return Fitted(model, learner.notes + notes, notes, learner.base_probabilities)


def _own_terms(examples: Examples, options: TrainOptions) -> dict[str, object]:
    """The scale and the reasons, as the model keeps them."""
    scale, names = options.scale, list(examples.columns.by_name)
    if scale:
        scale = scale.model_copy(update={"label": examples.classes[class_code("scale", scale.label, examples.classes)]})
    for name in (options.reasons or {}).keys() - names:
        raise InvalidInput.of("reasons", f"{name[:40]!r} is no feature. Those are {listed(names, name)}.")
    return {"scale": scale, "reasons": options.reasons or {}}


class _Learner:
    def __init__(
        self,
        examples: Examples,
        options: TrainOptions,
        validation: tuple[Columns, Integers] | None,
        outline: Outline | None,
    ) -> None:
        self.examples, self.options, self.outline = examples, options, outline
        self.features, unused = learn_features(examples.columns), set(examples.columns.left_out)
        if outline:
            self.features = [outline.adapted(feature, FEW_CATEGORIES) for feature in self.features]
            unused = examples.columns.by_name.keys() - {feature.name for feature in outline.weighed}
        self.raw = raw_matrix(self.features, examples.columns)
        self.raw[:, [feature.name in unused for feature in self.features]] = np.nan
        self.validation = validation and (self._read_validation(validation[0]), validation[1])
        self.places = {feature.name: index for index, feature in enumerate(self.features)}
        self.class_weights, self.directions = self._class_weights(), self._directions()
        self.base_probabilities: Floats | None = None
        self.notes: list[str] = []
        if options.strategy == "strict":
            options.refuse_scorecard_options()
        if options.strategy == "strict" and examples.weights is not None:
            raise InvalidInput("The strict strategy fits every row, so it takes no sample_weight. Use class_weight.")

    def learn(self, progress: Progress, compared: Columns | None = None) -> DecisionList:
        evidence = self._evidence(between(progress, 0, 0.2))
        # "auto" leaves the rows in. The members allow for wrong labels already, and editing by the same evidence also
        # removes right ones where the classes overlap: with a fifth of the labels wrong, it lost accuracy.
        if self.options.edit is True and self.examples.edited is None:
            examples = self.examples
            findings = edit_labels(examples.columns, examples.codes, examples.classes, EditOptions(), evidence=evidence)
            edited = np.full(len(examples.codes), -1)
            edited[findings.kept] = findings.labels
            self.examples = replace(examples, edited=edited)
            self.notes.append(f"Editing left out {findings.summary.removed:,} of {len(edited):,} rows first.")
            if self.options.strategy == "auto" and findings.summary.removed:
                del evidence
                evidence = self._evidence(between(progress, 0.2, 0.4))
        classes = evidence.rows.classes
        if compared is not None and evidence.members:
            self.base_probabilities = np.zeros((len(compared), len(self.examples.classes)))
            self.base_probabilities[:, classes] = evidence.probabilities(raw_matrix(self.features, compared)).T
        with one_blas_thread():
            grow = self._strict if self.options.strategy == "strict" else self._auto
            grown, odds = grow(evidence, between(progress, 0.4, 0.95))
        floors = np.bincount(classes, odds.floors, len(self.examples.classes)).tolist()
        odds = Odds(sharpness=odds.sharpness, floors=floors, apart=None if odds.apart is None else classes[odds.apart])
        model = grown.as_model(self.features, self.examples.classes, odds)
        if self.options.strategy == "auto" and model.steps:
            self.notes.append(on_size(model, self.options))
        if self.outline:
            self.notes += on_lost_lines(self.outline, model, self.raw)
        return model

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

    def _strict(self, evidence: Evidence, progress: Progress) -> tuple[Grown, Odds]:
        rows, given = evidence.rows, self.examples
        labels = given.codes if given.edited is None else given.edited
        kept = np.asarray(self.raw)[labels >= 0], labels[labels >= 0]
        if texts := [index for index, feature in enumerate(self.features) if feature.kind == "text"]:
            kept[0][:, texts] = np.nan
            self.notes.append("The strict strategy does not weigh free text.")
        grown = grow_strict(
            self.features, *kept, len(given.classes), self.options, progress, self.validation, self.class_weights
        )
        self.notes += grown.notes
        if not len(grown.biases):
            return grown, self._base_rates(evidence)
        seed, count = self.options.random_state, len(rows.classes)
        lesson = taught_lesson(evidence.members, seed) if evidence.members else plain_lesson(rows)
        draft = Odds(sharpness=[1.0] * len(grown.biases), floors=[0.0] * len(given.classes))
        sharpness, floor = calibrate(
            Walker(grown.as_model(self.features, given.classes, draft)),
            np.bincount(rows.classes, np.arange(count)).astype(np.intp)[np.append(grown.labels, grown.default)],
            lesson.weighted(self.class_weights[rows.classes]),
        )
        return grown, Odds(sharpness=sharpness.tolist(), floors=[floor] * count)

    def _auto(self, evidence: Evidence, progress: Progress) -> tuple[Grown, Odds]:
        classes, options = evidence.rows.classes.tolist(), self.options
        if (members := evidence.members) and (self.outline or is_telling(members)):
            named = options.monotone and class_code("monotone", options.monotone.label, self.examples.classes)
            asked = Constraints(
                class_weights=self.class_weights[classes],
                max_steps=options.max_steps,
                max_tables=options.max_tables,
                time=self.places.get(self.examples.time or ""),
                monotone=classes.index(named) if named in classes else None,
                directions=self.directions if named in classes else {},
                seed=options.random_state,
                points_to_double=learned_doubling(options.scale),
            )
            names, cases = self.examples.classes, evidence.cases
            found = (
                keep_shape(self.outline, self.features, names, members, cases, asked, progress)
                if self.outline
                else grow_auto(self.features, members, cases, asked, progress)
            )
            if found and found[0].weights.any():
                return found
        self.notes.append("No column tells the classes apart, so the list has only a default label.")
        odds = self._base_rates(evidence)
        return Grown([], np.zeros((0, 0)), np.zeros(0), np.zeros(0, int), classes[np.argmax(odds.floors)]), odds

    def _base_rates(self, evidence: Evidence) -> Odds:
        sizes = evidence.rows.class_sizes() * self.class_weights[evidence.rows.classes]
        return Odds(sharpness=[], floors=(sizes / sizes.sum()).tolist())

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
