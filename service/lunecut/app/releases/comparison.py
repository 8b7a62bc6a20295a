"""A version against a champion on the same rows. The champion is another version, or a column of scores."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.performance import paired_rows
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.app.tables import columns_for
from lunecut.core.records import Floats
from lunecut.core.settings import Settings
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import class_code
from lunecut.data.files.names import find_column
from lunecut.data.files.table import Table
from lunecut.errors import Conflict, InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.measure import scored_rows, trial_on
from lunecut.model.metrics.metrics import Compared, Difference
from lunecut.model.metrics.scores import ScoredRows, Scores, differences, true_classes
from lunecut.model.metrics.scoring import units_for
from lunecut.model.walk import Walker
from lunecut.store import datasets, versions
from lunecut.store.database import shared_database
from lunecut.store.versions import About
from lunecut.wire.comparison import Comparison, Contest, RowSource


def compare(settings: Settings, name: str, champion: int | None, challenger: int, asked: Contest) -> Comparison:
    """`champion` is None with a `champion_column`."""
    if champion == challenger:
        raise InvalidInput(f"Version {champion} is both champion and challenger. Name another.")
    numbers = [champion, challenger] if champion else [challenger]
    found = Comparison(champion=champion, challenger=challenger, rows=0, metrics={}, **dict(asked.part(RowSource)))
    with shared_database(settings).reading() as session:
        models = [versions.read_definition(session, name, version) for version in numbers]
        positive = versions.read_positive_class(session, name, numbers[0])
        if asked.dataset_id is None:
            return _compare_live(session, name, (numbers[0], challenger), found, positive)
        abouts = [versions.read_about(session, name, version) for version in numbers]
        dataset = datasets.get_dataset(session, asked.dataset_id)
        rows = fresh_rows(session, dataset, list(zip(models, abouts, strict=True)))
    if not rows.is_fresh():
        raise InvalidInput(
            f"One of the versions was trained on {rows.seen:,} of these {len(rows.whole):,} rows, or on their group, "
            "so too few are left to compare on. Use later rows."
        )
    table, column, lopsided = rows.table, None, rows.lopsided()
    warnings = lopsided + [_unchecked(numbers[place], abouts[place], asked.assume_new) for place in rows.unchecked]
    if asked.champion_column:
        column = find_column(asked.champion_column, list(table.by_name), "champion_column")
        if unscored := int((is_empty := np.isnan(_scores_in(table, column))).sum()):
            table = table.take(~is_empty)
            warnings.append(f"{unscored:,} rows were left out, because {column!r} is empty in them.")
        metrics = _against_column(table, column, class_code("class", asked.label, models[0].classes), models[0])
    else:
        old, new = (scored_rows([trial_on(model, columns_for(model, table))], table.labels()) for model in models)
        metrics = differences(old.about(positive), new.about(positive), units_for(models, table))
        warnings += _on_answering(metrics)
    counts = {"rows": len(table), "seen_rows": rows.seen, "is_lopsided": bool(lopsided)}
    return found.model_copy(update={"champion_column": column, "metrics": metrics, "warnings": warnings, **counts})


def _compare_live(
    session: Session, name: str, pair: tuple[int, int], asked: Comparison, positive: str | None
) -> Comparison:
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
    metrics = differences(old.about(positive), new.about(positive), units, is_live=True)
    warnings = [coverage.summary] * coverage.is_lopsided + left_out + _on_answering(metrics)
    counts = {"rows": len(units), "coverage": coverage, "is_lopsided": coverage.is_lopsided}
    return asked.model_copy(update={"metrics": metrics, "warnings": warnings, **counts})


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
    calibrator = Walker(model).calibrator
    own = np.concatenate(
        [calibrator.chances(run)[code] for run in trial_on(model, columns_for(model, table)).margins()]
    )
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
