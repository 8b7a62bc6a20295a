"""Read a JSON export, and predict with it in Python without a server."""

from collections import Counter
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from lunecut.core.options.exporting import USUAL_REASONS, ReasonOptions, SqlOptions
from lunecut.core.options.reading import ReadOptions
from lunecut.core.options.training import Reason
from lunecut.core.records import Floats
from lunecut.data.cells.columns import category_text
from lunecut.data.cells.dates import LATEST_YEAR
from lunecut.data.cells.frames import read_rows
from lunecut.data.cells.meaning import meaning_of
from lunecut.data.cells.raw import CellReader
from lunecut.data.cells.spelling import folded, number_markers
from lunecut.errors import InvalidInput, TooLarge
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList, Step
from lunecut.model.explain import Explanation, explain, first_reasons
from lunecut.model.export.onnx import to_onnx
from lunecut.model.export.text import to_text
from lunecut.model.rules import Rule, readable_steps
from lunecut.model.scale import scores_of
from lunecut.model.terms import Term
from lunecut.model.walk import Walker

FORMAT: int = DecisionList.model_fields["format"].default
LARGEST_COUNT = 2**63 - 1
MAX_TERMS_OF_A_FEATURE = 20_000  # explaining takes time quadratic in this
MAX_POINTS = 2**25  # 256 MB once they are laid out


def parse_model(data: bytes, about: Any = None) -> DecisionList:
    """The model in a JSON export that may come from anyone. `about` is a stored version's, which an export holds."""
    try:
        document = from_json(data.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"The model is not valid JSON ({error}). Use the JSON export as it came.") from None
    if not isinstance(document, dict):
        raise InvalidInput("The model is not a JSON object. Use the JSON export as it came.")
    written = document.get("format", 1)
    if isinstance(written, int) and written > FORMAT:
        raise InvalidInput(f"The model's format is newer than {FORMAT}, which this Lunecut reads. Upgrade Lunecut.")
    about = document.pop("about", about)
    with suppress(ValueError, TypeError, KeyError):  # the whole is checked below, which names the fault's place
        # One at a time, since pydantic lets no other thread run until it is through.
        document["steps"] = [Step.model_validate(step) for step in list.copy(document["steps"])]
        document["terms"] = [Term.model_validate(term) for term in list.copy(document["terms"])]
    if written == 1:
        model = _from_format_1(DecisionList.checked(document | {"format": FORMAT}), about)
    else:
        model = DecisionList.checked(document)
    _check_usable(model)
    return model


def _from_format_1(model: DecisionList, about: Any) -> DecisionList:
    """Format 1 left what meant missing to the options that the training file was read with."""
    options, decimal = ReadOptions(), "."
    with suppress(TypeError, KeyError):  # a model that was fitted in Python has no file
        options = ReadOptions.checked(about["reading"]["options"])
        decimal = about["reading"]["detected"]["decimal"]

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, folded(name)))

    lenient = set(map(letters, options.numeric))
    features = [
        feature.model_copy(
            update={
                "latest_year": LATEST_YEAR if feature.date_format else None,
                "missing": number_markers(options.missing, decimal) if feature.kind == "numeric" else options.missing,
                "missing_words": "any" if feature.kind == "numeric" and letters(feature.name) in lenient else "usual",
            }
        )
        for feature in model.features
    ]
    return model.model_copy(update={"features": features})


def _check_usable(model: DecisionList) -> None:
    """Refuses what has the right shape but could not have come from training."""
    if max([*(ending.rows for ending in model.endings), *(term.category for term in model.terms)]) > LARGEST_COUNT:
        raise InvalidInput("The model holds a count that is too large. Use the JSON export as it came.")
    if max(Counter(term.feature for term in model.terms).values(), default=0) > MAX_TERMS_OF_A_FEATURE:
        raise TooLarge(f"A feature of the model has over {MAX_TERMS_OF_A_FEATURE:,} terms. Train a smaller one.")
    listed = (model.features[term.feature] for term in model.terms if term.kind == "points")
    if sum(len(feature.categories) + len(feature.words) for feature in listed) > MAX_POINTS:
        raise TooLarge(f"The model's tables hold over {MAX_POINTS:,} entries. Train a smaller one.")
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
    """A model from the path of a JSON export, or from its content, such as `to_json` gives."""
    if isinstance(source, str) and source.lstrip().startswith("{") and source.rstrip().endswith("}"):
        source = source.encode()
    return Model(parse_model(source if isinstance(source, bytes) else Path(source).read_bytes()))


class Model:
    """Predicts as the service does.

    Rows that have names, as any frame, dicts and a database cursor do, are read by name, and need only the columns
    that the model uses. An array or a list of lists is in the order of `features`. None and NaN are missing values.
    """

    def __init__(self, decision_list: DecisionList) -> None:
        self.decision_list = decision_list
        self.classes = list(decision_list.classes)
        self.features = [feature.name for feature in decision_list.features]
        self._walker = Walker(decision_list)
        self._reader = CellReader(
            [meaning_of(feature) for feature in decision_list.features], needed_columns(decision_list)
        )

    def __repr__(self) -> str:
        steps = len(self.decision_list.steps)
        return f"<Model: {len(self.features)} features, {len(self.classes)} classes, {steps} steps>"

    def predict(self, rows: Any) -> NDArray[np.object_]:
        """Each row's label, as text: a class, or the decision's `otherwise`."""
        return np.array(self.decision_list.given_labels, object).take(self._walker.labels_of(self._raw(rows)))

    def predict_proba(self, rows: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        return self._walker.probabilities_of(self._raw(rows))

    def scores(self, rows: Any) -> Floats:
        """On the `scale` that the model was trained with."""
        return scores_of(self.decision_list, self.predict_proba(rows))

    def reasons(self, rows: Any, reasons: int = USUAL_REASONS, reasons_for: Any = None) -> list[list[Reason]]:
        """Up to this many for each row's label, or for the class `reasons_for`, the strongest first."""
        asked = ReasonOptions.checked({"reasons": reasons, "reasons_for": reasons_for})
        return first_reasons(self._walker, self._raw(rows), asked.reasons or 0, asked.reasons_for)

    def explain(self, rows: Any, reasons_for: Any = None) -> list[Explanation]:
        """Why each row got its label, or what speaks for and against the class `reasons_for`."""
        return explain(self._walker, self._raw(rows), None if reasons_for is None else category_text(reasons_for))

    def unseen(self, rows: Any) -> dict[str, int]:
        """How many of the rows hold a category that training never saw, for each feature that has any."""
        return self._reader.unseen(self._raw(rows))

    def rules(self) -> list[Rule]:
        return readable_steps(self.decision_list)

    def to_json(self) -> str:
        return self.decision_list.model_dump_json()

    def to_text(self) -> str:
        return to_text(self.decision_list)

    def to_sql(self, **options: Any) -> str:
        """The options are those of `SqlOptions`, such as `dialect` and `table`."""
        from lunecut.model.export.sql.query import to_sql  # a process that only serves has no use for sqlglot

        return to_sql(self.decision_list, SqlOptions.checked(options))

    def to_onnx(self) -> bytes:
        return to_onnx(self.decision_list)

    def _raw(self, rows: Any) -> Floats:
        return read_rows(self._reader, rows)
