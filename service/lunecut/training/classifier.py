"""The list as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from lunecut.errors import InvalidInput
from lunecut.features.columns import Columns, category_text
from lunecut.features.frames import as_columns, as_labels
from lunecut.features.schema import raw_matrix
from lunecut.model.walk import Walker
from lunecut.options.training import TrainOptions
from lunecut.records import Floats, Integers
from lunecut.training.fit import fit_list

DEFAULTS = TrainOptions()
BLOCK_ROWS = 8192


class AsymmetricClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An ordered list of one-sided hyperplanes. The first that claims a row gives its label.

    The parameters are those of `lunecut.options.training.TrainOptions`. `X` is an array or a frame, which may hold text
    and missing values. The keys of `class_weight` may have the type that labels have in `y`.

    Attributes:
        model_: the `DecisionList`, as the service stores it.
        notes_: what training chose and met, in plain sentences.
        n_steps_: how many hyperplanes the list has.
        classes_: the sorted labels.
    """

    def __init__(
        self,
        *,
        strategy: str = DEFAULTS.strategy,
        edit: str | bool = DEFAULTS.edit,
        class_weight: str | dict[Any, float] | None = DEFAULTS.class_weight,
        max_steps: int | None = DEFAULTS.max_steps,
        random_state: int | np.random.RandomState | None = DEFAULTS.random_state,
        selection: str = DEFAULTS.selection,
        objective: str = DEFAULTS.objective,
        maximize_margin: bool = DEFAULTS.maximize_margin,
        l1: float = DEFAULTS.l1,
        basis: str = DEFAULTS.basis,
        target_accuracy: float = DEFAULTS.target_accuracy,
        work_limit: int = DEFAULTS.work_limit,
        max_weight: float | None = DEFAULTS.max_weight,
    ) -> None:
        self.strategy = strategy
        self.edit = edit
        self.class_weight = class_weight
        self.max_steps = max_steps
        self.random_state = random_state
        self.selection = selection
        self.objective = objective
        self.maximize_margin = maximize_margin
        self.l1 = l1
        self.basis = basis
        self.target_accuracy = target_accuracy
        self.work_limit = work_limit
        self.max_weight = max_weight

    def fit(self, X: Any, y: Any) -> Self:
        options = self._options()
        columns = self._columns(X, reset=True)
        self.classes_, codes = _labels(y)
        fitted = fit_list(columns, codes, [category_text(label) for label in self.classes_], options)
        self.model_, self.notes_, self.n_steps_ = fitted.model, fitted.notes, len(fitted.model.steps)
        self._walker = Walker(fitted.model)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        steps = np.concatenate([self._walker.walk(block)[1] for block in self._blocks(X)])
        return np.asarray(self.classes_[self._walker.labels[steps]])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`. The predicted label has the highest."""
        return np.vstack(
            [self._walker.calibrator.probabilities(*self._walker.walk(block)) for block in self._blocks(X)]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _options(self) -> TrainOptions:
        values = self.get_params()
        if self.random_state is None:
            values["random_state"] = DEFAULTS.random_state
        elif isinstance(self.random_state, np.random.RandomState):
            values["random_state"] = int(self.random_state.randint(2**31))
        if isinstance(self.class_weight, Mapping):
            values["class_weight"] = {category_text(label): weight for label, weight in self.class_weight.items()}
        return TrainOptions.checked(values)

    def _columns(self, X: Any, reset: bool) -> Columns:
        if issparse(X):
            raise InvalidInput("X is a sparse matrix, which is not supported. Convert it with toarray().")
        if not hasattr(X, "iloc"):
            X = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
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
        return as_columns(X)

    def _blocks(self, X: Any) -> list[Floats]:
        """The raw matrix, in blocks that keep the encoded rows small."""
        check_is_fitted(self)
        features = self.model_.features
        given = self._columns(X, reset=False).by_name.values()
        raw = raw_matrix(
            features, Columns({feature.name: column for feature, column in zip(features, given, strict=True)})
        )
        return np.array_split(raw, len(raw) // BLOCK_ROWS + 1)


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
