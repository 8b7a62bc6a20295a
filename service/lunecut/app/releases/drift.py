"""A version's logged rows, or a dataset's, against its training rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.tables import columns_for, load_table
from lunecut.core.records import Integers
from lunecut.core.settings import Settings
from lunecut.data.cells.columns import Columns, gaps
from lunecut.data.cells.schema import raw_matrix
from lunecut.data.files import arrays
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import Binner, reference_of_labels
from lunecut.model.walk import Walker
from lunecut.serving.drift import GROWTH, LEAST_WINDOW, Stretch, drift_of
from lunecut.store import versions
from lunecut.store.database import shared_database
from lunecut.store.log import HOUR, Span, moment_of
from lunecut.wire.drift import Drift, DriftQuery
from lunecut.wire.log import Period

DRIFT_ROWS = 20_000  # which put chance below 0.03 for a bin of an eighth
MAX_PARTS = 200  # that are read, however long the period


def drift(settings: Settings, name: str, version: int, asked: DriftQuery) -> Drift:
    with shared_database(settings).reading() as session:
        model = versions.read_definition(session, name, version)
        reference = versions.read_about(session, name, version).reference or reference_of_labels(model)
        binner = Binner(Walker(model), reference)
        if asked.dataset_id is None:
            stretches = _logged(LogReader(session, name), version, asked, model, binner)
        else:
            stretches = [_stored(session, asked.dataset_id, model, binner)]
    return drift_of(version, "dataset" if asked.dataset_id else "log", model.features, reference, stretches)


def _stored(session: Session, dataset_id: str, model: DecisionList, binner: Binner) -> Stretch:
    columns = columns_for(model, load_table(session, dataset_id))
    sample = columns[np.random.default_rng(0).permutation(len(columns))[:DRIFT_ROWS]]
    return Stretch(binner.counts(raw_matrix(model.features, sample)))


def _logged(reader: LogReader, version: int, asked: DriftQuery, model: DecisionList, binner: Binner) -> list[Stretch]:
    """From the latest back. A request's rows share their time, so none is parted."""
    if not (samples := list(_sample(reader, version, asked, model))):
        return []
    moments, sizes = np.unique(np.concatenate([times for times, _ in samples]), return_counts=True)
    reached = sizes[::-1].cumsum()
    lengths = LEAST_WINDOW * GROWTH ** np.arange(np.log(2 * DRIFT_ROWS / LEAST_WINDOW) / np.log(GROWTH))
    starts = np.union1d(moments[::-1][reached.searchsorted(lengths[lengths < reached[-1]])], moments[:1])
    parts: list[list[Integers]] = [[] for _ in starts]
    for times, columns in samples:
        raw, places = raw_matrix(model.features, columns), starts.searchsorted(times, "right") - 1
        for place in np.unique(places):
            parts[place].append(binner.counts(raw[places == place]))
    return [Stretch(np.sum(own, axis=0), moment_of(int(start))) for own, start in zip(parts, starts, strict=True)][::-1]


def _sample(reader: LogReader, version: int, period: Period, model: DecisionList) -> Iterator[tuple[Integers, Columns]]:
    """Up to about DRIFT_ROWS rows with their times, in runs. With no start, of the version's last day of answers."""
    span, rng = reader.span(period), np.random.default_rng(0)
    if not (heads := [head for head in reader.heads(span) if head.version == version]):
        return
    if period.since is None:
        span = Span(max(span.since, min(span.until, max(head.last_at for head in heads)) - 24 * HOUR), span.until)
        heads = [head for head in heads if head.last_at >= span.since]
    sizes = np.array([head.rows for head in heads])
    shares = sizes / sizes.sum()
    if len(heads) > MAX_PARTS:
        shares = np.diff((shares.cumsum() * MAX_PARTS).round(), prepend=0) / MAX_PARTS
    chances = np.minimum(shares * min(DRIFT_ROWS, sizes.sum()) / sizes, 1)
    chosen, needed = np.flatnonzero(chances), needed_columns(model)
    runs = reader.runs([heads[place] for place in chosen], span, {"time", *needed}, inputs=True)
    for place, run in zip(chosen, runs, strict=True):
        if len(sample := run.where(rng.random(len(run)) < chances[place])):
            columns = {feature.name: gaps(feature.kind, len(sample)) for feature in model.features}
            for name, cells in sample.input_columns().items():
                columns[name] = arrays.to_categories(cells) if cells.type == pa.string() else arrays.to_floats(cells)
            yield sample.times, Columns(columns)
