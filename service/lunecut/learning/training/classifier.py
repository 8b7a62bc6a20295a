"""The list as a scikit-learn classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from lunecut.core.options.training import TrainOptions
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Columns, category_text
from lunecut.data.cells.frames import as_columns, as_groups, as_labels, has_names, read_rows
from lunecut.data.cells.meaning import meaning_of
from lunecut.data.cells.raw import CellReader
from lunecut.data.cells.spelling import class_code, match_labels
from lunecut.data.cells.times import TOO_NEW, find_time, unripe_rows
from lunecut.errors import InvalidInput
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import fit_list
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.loading import Model
from lunecut.model.outline import Outline, SetTable, kinds_of
from lunecut.model.scale import scores_of
from lunecut.model.walk import Walker

DEFAULTS = TrainOptions()


@dataclass(kw_only=True, eq=False, repr=False)
class AsymmetricClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An ordered list of one-sided hyperplanes. The first that claims a row gives its label.

    The parameters are those of `lunecut.core.options.training.TrainOptions`. `X` is an array, any frame or a database's
    rows, and may hold text, dates and missing values. A class in an option may have the type of `y`'s labels.

    `from_version` is an earlier model: a classifier's `model_`, or what `load_model` gives. `set` goes with it.

    Attributes:
        model_: the `DecisionList`, as the service stores it.
        notes_: what training chose and met, in plain sentences.
        n_steps_: how many hyperplanes the list has.
        classes_: the sorted labels.
    """

    strategy: str = DEFAULTS.strategy
    edit: str | bool = DEFAULTS.edit
    class_weight: str | dict[Any, float] | None = DEFAULTS.class_weight
    decision: dict[str, Any] | None = None
    monotone: dict[str, Any] | None = None
    scale: dict[str, Any] | None = None
    reasons: dict[str, Any] | None = None
    from_version: DecisionList | Model | None = None
    set: list[dict[str, Any]] | None = None
    max_steps: int | None = DEFAULTS.max_steps
    max_tables: int | None = DEFAULTS.max_tables
    random_state: int | np.random.RandomState | None = DEFAULTS.random_state
    selection: str = DEFAULTS.selection
    objective: str = DEFAULTS.objective
    maximize_margin: bool = DEFAULTS.maximize_margin
    l1: float = DEFAULTS.l1
    basis: str = DEFAULTS.basis
    target_accuracy: float = DEFAULTS.target_accuracy
    work_limit: int = DEFAULTS.work_limit
    max_weight: float | None = DEFAULTS.max_weight

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """`groups` gives each row a key, such as its customer. No split inside training parts the rows of one key.

        `X_val` and `y_val` are the rows by which `selection="validation"` chooses. A score on them would flatter.
        """
        options = self._options()
        X = self._checked(X, reset=True)
        self.classes_, codes = _labels(y)
        columns = as_columns(X, codes)
        if has_names(X) and not hasattr(X, "iloc"):
            self.feature_names_in_, self.n_features_in_ = np.array([*columns.by_name], object), len(columns.by_name)
        classes = [category_text(label) for label in self.classes_]
        time = find_time(columns) if has_names(X) else None
        examples = Examples(columns, codes, classes, as_groups(groups, len(columns)), time=time)
        validation = None if X_val is None and y_val is None else self._validation(X_val, y_val, examples, options)
        examples = examples if sample_weight is None else _weighted(examples, sample_weight)
        examples, notes = _ripe(examples)
        fitted = fit_list(examples, options, validation=validation, outline=self._outline(examples, options))
        self.model_, self.notes_, self.n_steps_ = fitted.model, notes + fitted.notes, len(fitted.model.steps)
        self._walker = Walker(fitted.model)
        self._reader = CellReader(
            [meaning_of(feature) for feature in fitted.model.features], needed_columns(fitted.model)
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Under a decision with `otherwise`, an array of objects, in which the rows in doubt have that text."""
        raw, otherwise = self._raw(X), self.model_.otherwise
        labels = np.array([*self.classes_, otherwise], object) if otherwise else self.classes_
        return np.asarray(labels[self._walker.labels_of(raw)])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`. Without a `decision`, the predicted label has the highest."""
        raw = self._raw(X)
        return self._walker.probabilities_of(raw)

    def scores(self, X: Any) -> Floats:
        """Each row's, on the `scale`."""
        probabilities = self.predict_proba(X)
        return scores_of(self.model_, probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A row in doubt is judged by its likeliest class.

        A label counts as the class that it means, so `"1"`, `1.0` and `True` may be one.
        """
        raw = self._raw(X)
        steps = self._walker.steps_of(raw)
        given, codes = _labels(y)
        if len(codes) != len(steps):
            raise InvalidInput(f"There are {len(steps)} rows but {len(codes)} labels. Give one label for each row.")
        labels = match_labels(Categories(codes, [category_text(label) for label in given]), self.model_.classes)
        predicted = np.array(self.model_.classes, object)[self._walker.labels[steps]]
        return float(np.average(np.array(labels.values, object)[labels.codes] == predicted, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _options(self) -> TrainOptions:
        values = {name: value for name, value in self.get_params().items() if name not in ("from_version", "set")}
        if earlier := self._earlier():
            values |= {name: getattr(earlier, name) or None for name in ("scale", "reasons") if values[name] is None}
        if self.random_state is None:
            values["random_state"] = DEFAULTS.random_state
        elif isinstance(self.random_state, np.random.RandomState):
            values["random_state"] = int(self.random_state.randint(2**31))
        if isinstance(self.class_weight, Mapping):
            values["class_weight"] = {category_text(label): weight for label, weight in self.class_weight.items()}
        for name in ("decision", "monotone", "scale"):
            if isinstance(values[name], Mapping) and "class" in values[name]:
                values[name] = {**values[name], "class": category_text(values[name]["class"])}
        options = TrainOptions.checked(values)
        options.refuse_unused(options.strategy)
        return options

    def _earlier(self) -> DecisionList | None:
        earlier = self.from_version.decision_list if isinstance(self.from_version, Model) else self.from_version
        if not isinstance(earlier, DecisionList) and (earlier is not None or self.set):
            raise InvalidInput.of("from_version", "Give a fitted classifier's model_, or what load_model gives.")
        return earlier

    def _outline(self, examples: Examples, options: TrainOptions) -> Outline | None:
        if (earlier := self._earlier()) is None:
            return None
        outline = Outline.of(earlier, [SetTable.checked(table) for table in self.set or []])
        outline.require_options(options)
        outline.require_data(kinds_of(examples.columns), [examples.classes[code] for code in np.unique(examples.codes)])
        return outline

    def _validation(self, X: Any, y: Any, examples: Examples, options: TrainOptions) -> tuple[Columns, Integers]:
        options.require_validation_selection(options.strategy, "X_val")
        if X is None or y is None:
            raise InvalidInput("Give both X_val and y_val, or neither.")
        try:
            columns = as_columns(X := self._checked(X, reset=False))
            if not has_names(X):
                columns = Columns(dict(zip(examples.columns.by_name, columns.by_name.values(), strict=True)))
        except InvalidInput as error:
            raise InvalidInput.of("X_val", str(error)) from None
        given, codes = _labels(y)
        if len(codes) != len(columns) or not len(codes):
            raise InvalidInput(
                f"X_val has {len(columns)} rows and y_val {len(codes)} labels. Give rows, each with one."
            )
        known = [class_code("y_val", category_text(label), examples.classes) for label in given]
        return columns, np.array(known)[codes]

    def _checked(self, X: Any, reset: bool) -> Any:
        """Arrays and pandas frames are held to scikit-learn's conventions. Other rows with names are read by name."""
        if issparse(X):
            raise InvalidInput("X is a sparse matrix, which is not supported. Convert it with toarray().")
        if isinstance(X, Iterator) and not has_names(X):
            X = list(X)
        if not hasattr(X, "iloc"):
            if has_names(X):
                return X
            X = np.asanyarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if X.ndim != 2:
            raise InvalidInput(f"Expected a 2D array of rows, not a {X.ndim}D one. Reshape your data.")
        if any(dtype.kind == "c" for dtype in (X.dtypes if hasattr(X, "iloc") else [X.dtype])):
            raise InvalidInput("Complex data not supported. Give the real and imaginary parts as two columns.")
        if not X.shape[1]:
            raise InvalidInput(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
        try:
            validate_data(self, X, reset=reset, skip_check_array=True)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        return X

    def _raw(self, X: Any) -> Floats:
        # scikit-learn's checks take longer than to predict a row, and a frame like the training one passes them.
        if not (hasattr(self, "model_") and getattr(X, "ndim", 0) == 2 and self._has_training_columns(X)):
            check_is_fitted(self)
            X = self._checked(X, reset=False)
        return read_rows(self._reader, X)

    def _has_training_columns(self, X: Any) -> bool:
        names = getattr(self, "feature_names_in_", None)
        return hasattr(X, "iloc") and names is not None and X.columns.tolist() == names.tolist()


def _weighted(examples: Examples, sample_weight: Any) -> Examples:
    """A row of no weight is left out. The weights keep their size if they may be counts."""
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(len(examples.codes), weights) if weights.ndim == 0 else weights
    if weights.shape != (len(examples.codes),) or len(weights) != len(examples.columns):
        raise InvalidInput(f"sample_weight has the shape {weights.shape}. Give one weight for each row and label.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InvalidInput("sample_weight must be finite and not negative, and contain at least one non-zero number.")
    examples = replace(examples, weights=weights / max(weights.max() / 2**53, min(weights.max(), 1)))[
        np.flatnonzero(weights)
    ]
    return replace(examples, weights=None) if np.ptp(weights[weights > 0]) == 0 else examples


def _ripe(examples: Examples) -> tuple[Examples, list[str]]:
    """Without the rows that have no true label yet. Those before them may lack some too, so the time weighs nothing."""
    columns, time = examples.columns, examples.time
    if time is None or (unripe := unripe_rows(np.asarray(columns.by_name[time]), examples.codes)) is None:
        return examples, []
    note = (
        f"The latest {unripe.sum():,} rows by {time!r} seem to have had no time to show the rarer classes, and are not "
        "learned from. If their labels are final, leave that column out."
    )
    examples = replace(examples, columns=replace(columns, left_out={time: TOO_NEW} | columns.left_out))
    return examples[np.flatnonzero(~unripe)], [note]


def _labels(y: Any) -> tuple[NDArray[Any], Integers]:
    if y is None:
        raise InvalidInput("Training requires y to be passed, but the target y is None.")
    if not hasattr(y, "iloc") or y.ndim != 1:
        try:
            y = column_or_1d(y, warn=True)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
    try:
        classes, codes = as_labels(y)
    except TypeError:
        raise InvalidInput("The labels mix text and numbers. Make them all text.") from None
    if classes.dtype.kind == "f" and not all(label.is_integer() for label in classes.tolist()):
        raise InvalidInput("Unknown label type: continuous. Give whole numbers or text as labels.")
    return classes, codes
