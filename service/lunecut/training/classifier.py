"""The list as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from lunecut.features.columns import category_text
from lunecut.features.frames import as_columns, as_labels
from lunecut.features.schema import raw_matrix
from lunecut.model.walk import Walker
from lunecut.options.training import TrainOptions
from lunecut.records import Floats
from lunecut.training.fit import fit_list

DEFAULTS = TrainOptions()


class AsymmetricClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        strategy: str = DEFAULTS.strategy,
        edit: str | bool = DEFAULTS.edit,
        class_weight: str | dict[Any, float] | None = DEFAULTS.class_weight,
        max_steps: int | None = DEFAULTS.max_steps,
        random_state: int = DEFAULTS.random_state,
        selection: str = DEFAULTS.selection,
        objective: str = DEFAULTS.objective,
        maximize_margin: bool = DEFAULTS.maximize_margin,
        l1: float = DEFAULTS.l1,
        basis: str = DEFAULTS.basis,
        target_accuracy: float = DEFAULTS.target_accuracy,
        work_limit: int = DEFAULTS.work_limit,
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

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = as_labels(y)
        names = [category_text(label) for label in self.classes_]
        fitted = fit_list(as_columns(X), codes, names, TrainOptions.checked(self.get_params()))
        self.model_, self.notes_, self.n_steps_ = fitted.model, fitted.notes, len(fitted.model.steps)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        walker = Walker(self.model_)
        return np.asarray(self.classes_[walker.labels[walker.walk(raw_matrix(self.model_.features, as_columns(X)))[1]]])

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        walker = Walker(self.model_)
        return walker.calibrator.probabilities(*walker.walk(raw_matrix(self.model_.features, as_columns(X))))
