"""Read a JSON export, and predict with it in Python without a server."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from lunecut.errors import InvalidInput, TooLarge
from lunecut.features.columns import Columns
from lunecut.features.frames import as_columns
from lunecut.features.schema import raw_matrix
from lunecut.model.decision_list import DecisionList
from lunecut.model.explain import Explanation, explain
from lunecut.model.export.sql import to_sql
from lunecut.model.export.text import to_text
from lunecut.model.rules import Rule, readable_steps
from lunecut.model.walk import Walker
from lunecut.records import Floats

FORMAT: int = DecisionList.model_fields["format"].default
LARGEST_COUNT = 2**63 - 1
MAX_TERMS_OF_A_FEATURE = 20_000  # explaining takes time quadratic in this


def parse_model(data: bytes) -> DecisionList:
    """The model in a JSON export that may come from anyone."""
    try:
        document = from_json(data.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"The model is not valid JSON ({error}). Use the JSON export as it came.") from None
    if not isinstance(document, dict):
        raise InvalidInput("The model is not a JSON object. Use the JSON export as it came.")
    written = document.get("format")
    if isinstance(written, int) and written > FORMAT:
        raise InvalidInput(f"The model's format is newer than {FORMAT}, which this Lunecut reads. Upgrade Lunecut.")
    document.pop("about", None)
    model = DecisionList.checked(document)
    _check_usable(model)
    return model


def _check_usable(model: DecisionList) -> None:
    """Refuses what has the right shape but could not have come from training."""
    if max([*(outcome.rows for outcome in model.outcomes), *(term.category for term in model.terms)]) > LARGEST_COUNT:
        raise InvalidInput("The model holds a count that is too large. Use the JSON export as it came.")
    if max(Counter(term.feature for term in model.terms).values(), default=0) > MAX_TERMS_OF_A_FEATURE:
        raise TooLarge(f"A feature of the model has over {MAX_TERMS_OF_A_FEATURE:,} terms. Train a smaller one.")
    for feature in model.features:
        if len(set(feature.categories)) < len(feature.categories):
            raise InvalidInput(f"Feature {feature.name[:40]!r} lists a category twice. Use the JSON export as it came.")
    walker = Walker(model)
    with np.errstate(all="ignore"):
        margins, steps = walker.walk(np.full((1, len(model.features)), np.nan))
        probabilities = walker.calibrator.probabilities(margins, steps)
        if not (np.isfinite(margins).all() and (probabilities >= 0).all() and abs(probabilities.sum() - 1) < 1e-6):
            raise InvalidInput("The model's numbers give no valid probabilities. Use the JSON export as it came.")


def load_model(source: str | PathLike[str] | bytes) -> "Model":
    """A model from the path of a JSON export, or from its bytes."""
    return Model(parse_model(source if isinstance(source, bytes) else Path(source).read_bytes()))


class Model:
    """Predicts as the service does.

    Rows are a data frame or a list of dicts, read by name with any other columns ignored, or an array or a list of
    lists in the order of `features`. None and NaN are missing values.
    """

    def __init__(self, decision_list: DecisionList) -> None:
        self.decision_list = decision_list
        self.classes = list(decision_list.classes)
        self.features = [feature.name for feature in decision_list.features]
        self._walker = Walker(decision_list)

    def __repr__(self) -> str:
        steps = len(self.decision_list.steps)
        return f"<Model: {len(self.features)} features, {len(self.classes)} classes, {steps} steps>"

    def predict(self, rows: Any) -> NDArray[np.object_]:
        """Each row's label, as text."""
        _, steps = self._walker.walk(self._raw(rows))
        return np.array(self.classes, object).take(self._walker.labels[steps])

    def predict_proba(self, rows: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        return self._walker.calibrator.probabilities(*self._walker.walk(self._raw(rows)))

    def explain(self, rows: Any) -> list[Explanation]:
        return explain(self._walker, self._raw(rows))

    def rules(self) -> list[Rule]:
        return readable_steps(self.decision_list)

    def to_json(self) -> str:
        return self.decision_list.model_dump_json()

    def to_text(self) -> str:
        return to_text(self.decision_list)

    def to_sql(self) -> str:
        return to_sql(self.decision_list)

    def to_onnx(self) -> bytes:
        from lunecut.model.export.onnx import to_onnx  # onnx is slow to import

        return to_onnx(self.decision_list)

    def _raw(self, rows: Any) -> Floats:
        if hasattr(rows, "iloc") and rows.ndim == 2:
            wanted = set(self.features)
            columns = as_columns(rows.loc[:, [str(name) in wanted for name in rows.columns]])
        else:
            columns = self._in_order(rows)
        return raw_matrix(self.decision_list.features, columns)

    def _in_order(self, rows: Any) -> Columns:
        if isinstance(rows, Mapping):
            raise InvalidInput("Expected a list of rows, not one dict. Put it in a list.")
        if isinstance(rows, Sequence):
            rows = [self._cells(number, row) for number, row in enumerate(rows)] or np.empty((0, len(self.features)))
        return as_columns(rows, self.features)

    def _cells(self, number: int, row: Any) -> Any:
        if not isinstance(row, Mapping):
            if not isinstance(row, list | tuple | np.ndarray) or len(row) != len(self.features):
                raise InvalidInput(f"Row {number} must be a dict, or a list of {len(self.features)} values.")
            return row
        try:
            return [row[name] for name in self.features]
        except KeyError as error:
            raise InvalidInput(f"Row {number} lacks {error.args[0]!r}. Use None for a missing value.") from None
