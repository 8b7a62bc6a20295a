"""A version against another on the same rows."""

from sqlalchemy.orm import Session

from lunecut.app.prediction_log.performance import compare_live
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.releases.drift import drift as drift
from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.core.settings import Settings
from lunecut.errors import Conflict, InvalidInput
from lunecut.model.metrics.measure import scored_rows, trial_on
from lunecut.model.metrics.scores import differences
from lunecut.model.metrics.scoring import has_enough_new, units_for
from lunecut.store import datasets, versions
from lunecut.store.database import shared_database
from lunecut.wire.comparison import Comparison, RowSource


def compare(settings: Settings, name: str, champion: int, challenger: int, rows: RowSource) -> Comparison:
    if champion == challenger:
        raise InvalidInput(f"Version {champion} is both champion and challenger. Name another.")
    asked = {"champion": champion, "challenger": challenger, **dict(rows.part(RowSource))}
    with shared_database(settings).reading() as session:
        trained = [
            (versions.read_definition(session, name, version), versions.read_about(session, name, version))
            for version in (champion, challenger)
        ]
        if rows.dataset_id is None:
            return _compare_live(session, name, Comparison(**asked, rows=0, metrics={}))
        table, seen = fresh_rows(session, datasets.get_dataset(session, rows.dataset_id), trained)
    if not has_enough_new(seen):
        raise InvalidInput(
            f"One of the versions was trained on {seen.sum():,} of these {len(seen):,} rows, or on their group, so "
            "too few are left to compare on. Use later rows."
        )
    table, models = table.take(~seen) if seen.any() else table, [model for model, _ in trained]
    old, new = (scored_rows([trial_on(model, table.readable())], table.labels()) for model in models)
    found = differences(old, new, units_for(models, table))
    return Comparison(**asked, rows=len(table), seen_rows=int(seen.sum()), metrics=found)


def _compare_live(session: Session, name: str, asked: Comparison) -> Comparison:
    if (live := compare_live(LogReader(session, name), (asked.champion, asked.challenger), asked)) is None:
        raise Conflict(
            f"No logged row with an outcome was scored by both versions {asked.champion} and {asked.challenger}.",
            "Make one the other's shadow and send outcomes, or name a dataset_id.",
            evidence=(),
        ).coded("no_shared_rows")
    (old, new), units = live
    return asked.model_copy(update={"rows": len(units), "metrics": differences(old, new, units)})
