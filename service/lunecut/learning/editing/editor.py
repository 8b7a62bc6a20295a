"""The editor as a sampler, in imbalanced-learn's convention."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lunecut.core.options.editing import EditOptions, RowRuling
from lunecut.core.records import Integers
from lunecut.data.cells.columns import category_text
from lunecut.data.cells.frames import as_columns, as_groups, as_labels
from lunecut.errors import InvalidInput
from lunecut.learning.editing.edit import findings_of, flag_rows, line_of
from lunecut.learning.editing.passes import require_row
from lunecut.learning.editing.report import NO_NEIGHBOR, NO_SUGGESTION, Estimate

_DEFAULT = EditOptions()


@dataclass(kw_only=True, eq=False, repr=False)
class SkeletonEditor(BaseEstimator):  # type: ignore[misc]
    """Finds rows with wrong labels by the votes of their β-skeleton neighbours, and removes or relabels them.

    The parameters are those of `EditOptions`. Each of `decisions` and `answers` is a `RowRuling`, or a dict such as
    `{"row": 3, "label": "yes"}` whose label may have the type that labels have in `y`.

    Attributes:
        sample_indices_: positions of the rows that stay, in their order.
        flagged_indices_: positions of the flagged rows, most suspect first.
        report_: the `EditSummary`.
        findings_: the `Findings`, whose class codes index `classes_`.
        classes_: the sorted labels.
        answers_: `answers`, and those that `decide` has added since.
        estimate_: the `Estimate` of the share of wrong labels, or None if answers cannot move the flags.
    """

    rule: Literal["auto", "vote"] = _DEFAULT.rule
    beta: float | None = _DEFAULT.beta
    passes: int | Literal["stable"] = _DEFAULT.passes
    second_order: bool = _DEFAULT.second_order
    scale: bool = _DEFAULT.scale
    max_neighbors: int | None = _DEFAULT.max_neighbors
    action: Literal["remove", "relabel"] = _DEFAULT.action
    decisions: Sequence[RowRuling | dict[str, Any]] | None = _DEFAULT.decisions
    keep_classes: bool = _DEFAULT.keep_classes
    confirmed: Sequence[int] = ()
    answers: Sequence[RowRuling | dict[str, Any]] = ()

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Judge the labels. `X` is an array, any frame or a database's rows, and may hold text and missing values.

        `groups` gives each row a key, such as its customer. No split inside editing parts the rows of one key.
        """
        rulings = None if self.decisions is None else [_with_text_label(each) for each in self.decisions]
        listed = {"decisions": rulings, "answers": [_with_text_label(each) for each in self.answers]}
        options = EditOptions.checked(self.get_params() | listed | {"confirmed": np.asarray(self.confirmed).tolist()})
        if np.ndim(y) == 0 or np.shape(y)[1:] not in ((), (1,)):
            raise InvalidInput(f"y has the shape {np.shape(y)}. Give one label for each row.")
        self.classes_, codes = as_labels(y)
        self._codes = codes.ravel()
        columns = as_columns(X.toarray() if issparse(X) else X, self._codes)
        self._classes = [category_text(label) for label in self.classes_]
        self._flags = flag_rows(columns, self._codes, self._classes, options, groups=as_groups(groups, len(columns)))
        self.n_features_in_ = len(columns.by_name)
        return self._conclude(options)

    def questions(self, limit: int = 10) -> list[dict[str, Any]]:
        """The unanswered rows whose answers would teach the most: their `row`, `label`, `suggested` and `score`."""
        check_is_fitted(self)
        if limit < 1:
            raise InvalidInput.of("limit", "Ask for at least one question.")
        findings, labels = self.findings_, self.classes_.tolist()
        unanswered = findings.rows[~np.isin(findings.rows, [answer.row for answer in self.answers_])]
        return [
            {
                "row": row,
                "label": labels[self._codes[row]],
                "suggested": labels[findings.likeliest[row]] if findings.likeliest[row] != NO_SUGGESTION else None,
                "score": float(findings.suspicion[row]),
            }
            for row in (self._line.questions(limit) if self._line else unanswered[:limit]).tolist()
        ]

    def decide(self, row: int, action: Literal["keep", "remove", "relabel", "undecided"], label: Any = None) -> Self:
        """Answer for one row, and move the flags at once. `relabel` gives it `label`, by default the suggested one."""
        check_is_fitted(self)
        require_row(row, len(self._codes))
        given = {
            "keep": self._classes[self._codes[row]],
            "remove": None,
            "relabel": self._classes[self._flags.likeliest[row]] if label is None else category_text(label),
        }
        if action not in (*given, "undecided") or (label is not None and action != "relabel"):
            raise InvalidInput.of("action", "Give 'keep', 'remove', 'undecided', or 'relabel' with any label.")
        answers = [answer for answer in self.answers_ if answer.row != row]
        answers += [RowRuling(row=int(row), label=given[action])] if action in given else []
        return self._conclude(EditOptions.checked(dict(self._options) | {"answers": answers}))

    def _conclude(self, options: EditOptions) -> Self:
        self.findings_ = findings_of(self._flags, self._codes, self._classes, options)
        self._options, self.answers_ = options, options.answers
        self._line = line_of(self._flags, self._codes, self._classes, options.answers)
        self.report_ = self.findings_.summary
        self.sample_indices_ = self.findings_.kept
        self.flagged_indices_ = self.findings_.rows
        return self

    @property
    def estimate_(self) -> Estimate | None:
        return self._line.estimate if self._line else None

    def fit_resample(self, X: Any, y: Any, *, groups: Any = None) -> tuple[Any, Any]:
        """The edited rows and labels, in the order and the types in which they came."""
        X = list(X) if isinstance(X, Iterator) else X  # a cursor can be read only once
        return self.fit(X, y, groups=groups).resample(X, y)

    def resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The table that was fitted, as the answers so far leave it."""
        check_is_fitted(self)
        if len(y) != len(self._codes):
            raise InvalidInput(f"There are {len(y)} labels, and {len(self._codes)} were fitted. Give the same table.")
        kept, labels = self.sample_indices_, self.findings_.labels
        # A new label is copied from a row that already has it, so that its type is exactly the caller's.
        examples = np.unique(self._codes, return_index=True)[1]
        edited = _take(y, np.where(labels == self._codes[kept], kept, examples[labels]))
        if hasattr(y, "iloc"):
            edited.index = y.index[kept]
        return _take(X, kept), edited

    def flagged_rows(self) -> list[dict[str, Any]]:
        """One record for each flagged row, most suspect first. `pandas.DataFrame` takes the list as it is."""
        check_is_fitted(self)
        findings, labels = self.findings_, self.classes_.tolist()
        return [
            {
                "row": int(row),
                "label": labels[self._codes[row]],
                "suggested": None if suggested == NO_SUGGESTION else labels[suggested],
                "score": float(score),
                "votes": {labels[code]: int(votes[code]) for code in np.flatnonzero(votes)},
                "neighbors": neighbors[neighbors != NO_NEIGHBOR].tolist(),
            }
            for row, suggested, score, votes, neighbors in zip(
                findings.rows, findings.suggested, findings.scores, findings.votes, findings.neighbors, strict=True
            )
        ]


def _with_text_label(ruling: object) -> object:
    if isinstance(ruling, dict) and ruling.get("label") is not None:
        return ruling | {"label": category_text(ruling["label"])}
    return ruling


def _take(table: Any, rows: Integers) -> Any:
    if hasattr(table, "take") and not isinstance(table, np.ndarray):  # pandas and Arrow
        return table.take(rows)
    if hasattr(table, "__arrow_c_stream__"):  # polars
        return table[rows]
    if issparse(table):
        return table.tocsr()[rows].asformat(table.format)
    if isinstance(table, Mapping):
        return {name: _take(column, rows) for name, column in table.items()}
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return np.asanyarray(table)[rows]
