"""A version against a champion on the same rows. The champion is another version, or a column of scores."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.performance import paired_rows
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.core.records import Floats
from lunecut.core.settings import Settings
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.cells.spelling import class_code
from lunecut.data.files.names import find_column
from lunecut.data.files.table import Table
from lunecut.errors import Conflict, InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.measure import scored_rows, trial_on
from lunecut.model.metrics.metrics import Compared, Difference
from lunecut.model.metrics.scores import ScoredRows, Scores, differences, true_classes
from lunecut.model.metrics.scoring import has_enough_new, units_for
from lunecut.model.walk import Walker
from lunecut.store import datasets, versions
from lunecut.store.database import shared_database
from lunecut.store.versions import About
from lunecut.wire.comparison import Comparison, Contest, RowSource

BLOCK_ROWS = 2**14


def compare(settings: Settings, name: str, champion: int | None, challenger: int, asked: Contest) -> Comparison:
    """`champion` is None with a `champion_column`."""
    if champion == challenger:
        raise InvalidInput(f"Version {champion} is both champion and challenger. Name another.")
    numbers = [champion, challenger] if champion else [challenger]
    found = Comparison(champion=champion, challenger=challenger, rows=0, metrics={}, **dict(asked.part(RowSource)))
    with shared_database(settings).reading() as session:
        models = [versions.read_definition(session, name, version) for version in numbers]
        if asked.dataset_id is None:
            return _compare_live(session, name, (numbers[0], challenger), found)
        abouts = [versions.read_about(session, name, version) for version in numbers]
        dataset = datasets.get_dataset(session, asked.dataset_id)
        table, seen, unchecked = fresh_rows(session, dataset, list(zip(models, abouts, strict=True)))
    if not has_enough_new(seen):
        raise InvalidInput(
            f"One of the versions was trained on {seen.sum():,} of these {len(seen):,} rows, or on their group, so "
            "too few are left to compare on. Use later rows."
        )
    lopsided = [warning.message for warning in dataset.warnings if warning.kind == "coverage"]
    warnings = lopsided + [_unchecked(numbers[place], abouts[place], asked.assume_new) for place in unchecked]
    table, column = table.take(~seen) if seen.any() else table, None
    if asked.champion_column:
        column = find_column(asked.champion_column, list(table.by_name), "champion_column")
        if unscored := int((is_empty := np.isnan(_scores_in(table, column))).sum()):
            table = table.take(~is_empty)
            warnings.append(f"{unscored:,} rows were left out, because {column!r} is empty in them.")
        metrics = _against_column(table, column, class_code("class", asked.label, models[0].classes), models[0])
    else:
        old, new = (scored_rows([trial_on(model, table.readable())], table.labels()) for model in models)
        metrics = differences(old, new, units_for(models, table))
        warnings += _on_answering(metrics)
    return found.model_copy(
        update={
            "champion_column": column,
            "rows": len(table),
            "seen_rows": int(seen.sum()),
            "metrics": metrics,
            "is_lopsided": bool(lopsided),
            "warnings": warnings,
        }
    )


def _compare_live(session: Session, name: str, pair: tuple[int, int], asked: Comparison) -> Comparison:
    if (live := paired_rows(LogReader(session, name), pair, asked)) is None:
        raise Conflict(
            f"No logged row with an outcome was scored by both versions {asked.champion} and {asked.challenger}.",
            "Make one the other's shadow and send outcomes, or name a dataset_id.",
            evidence=(),
        ).coded("no_shared_rows")
    (old, new), units, coverage, refused = live
    left_out = [
        f"{rows:,} rows were left out, because version {version} could not read their requests as the shadow."
        for version, rows in refused.items()
        if rows
    ]
    metrics = differences(old, new, units, is_live=True)
    return asked.model_copy(
        update={
            "rows": len(units),
            "metrics": metrics,
            "coverage": coverage,
            "is_lopsided": coverage.is_lopsided,
            "warnings": [coverage.summary] * coverage.is_lopsided + left_out + _on_answering(metrics),
        }
    )


def _on_answering(metrics: dict[Compared, Difference]) -> list[str]:
    if (share := metrics.get("answered_share")) is None:
        return []
    return [
        f"The challenger answers {share.challenger:.1%} of these rows, and the champion {share.champion:.1%}. "
        "Fewer answers are more often right, so read the share answered and the accuracy on it together. "
        "The other figures judge each row's likeliest class, as if every row were answered."
    ]


def _unchecked(version: int, about: About, assume_new: bool) -> str:
    """The warning, or else a refusal. An import was trained elsewhere, so its rows were never here to check by."""
    if about.imported or assume_new:
        return f"The rows that version {version} was trained on are not known. Any of them among these flatter it."
    raise Conflict(
        f"The training dataset of version {version} is deleted, or this key cannot read it, so the rows that it saw "
        "cannot be left out.",
        "Upload it again, or add assume_new=true if you know that these rows are new.",
        assume_new=["true"],
    ).coded("training_rows_unknown")


def _scores_in(table: Table, column: str) -> Floats:
    if not isinstance(scores := table.shown()[column], np.ndarray) or np.isnan(scores).all():
        raise InvalidInput.of("champion_column", f"{column!r} holds no numbers. Upload with numeric={column}.")
    return scores


def _against_column(table: Table, column: str, code: int, model: DecisionList) -> dict[Compared, Difference]:
    """One class against the rest. The other model's labels are not known, and its log loss only from probabilities."""
    scores, label = _scores_in(table, column), model.classes[code]
    truth = Categories(
        np.equal(true_classes(model.classes, table.labels())[1], code).astype(np.intp), [f"not {label}", label]
    )
    are_chances = bool(scores.min() >= 0 and scores.max() <= 1)
    walker, readable = Walker(model), table.readable()
    blocks = (readable[np.arange(len(table))[start : start + BLOCK_ROWS]] for start in range(0, len(table), BLOCK_ROWS))
    own = np.concatenate([walker.probabilities_of(raw_matrix(model.features, block))[:, code] for block in blocks])
    ranks = np.unique(scores, return_inverse=True)[1] / len(scores)
    old, new = (_one_class(truth, chances) for chances in (scores if are_chances else ranks, own))
    units = units_for([model], table)
    if (interval := old.metrics(units).intervals.get("roc_auc")) and interval.high < 0.5:
        cause = f"A higher {column!r} speaks against {label!r}, so any version would seem to beat it."
        raise InvalidInput(cause, "Set class to the one that it speaks for.", **{"class": model.classes})
    defined: Sequence[Compared] = ["roc_auc", "average_precision", "log_loss"]
    found = differences(old, new, units)
    return {name: found[name] for name in defined[: 3 if are_chances else 2] if name in found}


def _one_class(truth: Categories, chances: Floats) -> ScoredRows:
    scores = Scores((chances > 0.5).astype(np.intp), np.column_stack([1 - chances, chances]))
    return ScoredRows(truth.values, truth, lambda: [scores]).about(truth.values[1])
