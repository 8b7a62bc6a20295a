"""A spool's rows are scored by the shadow and stored, each exactly once."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from typing import IO, Any

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.parts import add_parts, parts_of
from lunecut.app.prediction_log.runs import Run, VersionAnswers, keys_of, new_ledger, table_of
from lunecut.app.prediction_log.spool import Source, Spooled, SpooledRows, lacks_cells, other_columns, read_spool
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Column, Columns, Notation, category_text
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN, is_missing, meaning_of, refuse_huge_values
from lunecut.data.cells.schema import read_columns
from lunecut.data.cells.spelling import Spellings
from lunecut.data.files import arrays
from lunecut.data.files.dates import iso_text
from lunecut.data.rows.ids import id_key, id_texts
from lunecut.errors import InvalidInput
from lunecut.model.scale import scores_of
from lunecut.serving.loaded import LoadedVersion, load_stored
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import LogPart

STRETCH_BYTES = 2**23  # of a spool, stored in one transaction
STRETCH_SCORES = 2**22  # rows times classes, likewise
KEPT_VERSIONS = 64


def erasure_digest(row_id: str) -> bytes:
    return sha256(id_key(row_id)).digest()[:8]


def write_spool(database: Database, spooled: Spooled, file: IO[bytes]) -> Counter[tuple[Source, str]]:
    """Returns the rows on which a shadow `agreed`, `differed` or `failed`."""
    process, offset, size, sources, only, given = spooled
    numbers = {(each.model, number) for each in sources for number in (each.version, each.shadow) if number}
    versions = {
        key: LoadedVersion(given[key], shares_a_loop=False) if given else _version(database, *key) for key in numbers
    }
    name = f"{process}/{only}" if only else process  # each has its own position
    reached = max(database.read(log.spool_position, each) for each in (process, name))
    shadowed, start = Counter[tuple[Source, str]](), max(0, reached - offset)
    for groups, end in _stretches(read_spool(file, start, size), versions, start, size):
        runs = []
        for (source, _), frames in groups.items():
            shadow = versions[source.model, source.shadow] if source.shadow else None
            run = _run(versions[source.model, source.version], shadow, frames)
            shadowed.update({(source, verdict): count for verdict, count in _verdicts(run).items()})
            if source.is_logged:
                runs.append((source.model, run, list(parts_of(run, source.model, "predictions"))))
        if runs:
            with database.writing() as session:
                if log.advance_spool(session, name, offset + start, offset + end):
                    for model, run, parts in sorted(runs, key=lambda each: each[0]):  # locks are taken in one order
                        _store(session, model, run, parts)
            start = end
    return shadowed


def _stretches(
    frames: Iterator[tuple[SpooledRows, int]], versions: dict[tuple[str, int], LoadedVersion], start: int, size: int
) -> Iterator[tuple[dict[tuple[Source, tuple[str, ...]], list[SpooledRows]], int]]:
    """These versions' frames that have the same source and columns, and where in the file the stretch ends."""
    groups: dict[tuple[Source, tuple[str, ...]], list[SpooledRows]] = {}
    scores = 0
    for rows, end in frames:
        source = rows.frame.source
        if version := versions.get((source.model, source.version)):
            groups.setdefault((source, tuple(rows.frame.cells)), []).append(rows)
            scores += len(rows.raw) * len(version.classes)
        if end - start >= STRETCH_BYTES or scores >= STRETCH_SCORES or end == size:
            yield groups, end
            groups, start, scores = {}, end, 0


@lru_cache(KEPT_VERSIONS)
def _version(database: Database, model: str, version: int) -> LoadedVersion:
    return LoadedVersion(database.read(load_stored, model, version), shares_a_loop=False)


def _store(session: Session, model: str, run: Run, parts: list[LogPart]) -> None:
    if (started_at := log.lock_log(session, model)) is None:
        return
    kept = run.times >= started_at
    if erasures := log.erasures_since(session, model, int(run.times.min())):
        ids = run.answers["id"].to_pylist()
        kept &= run.times > [0 if text is None else erasures.get(erasure_digest(text), 0) for text in ids]
    add_parts(session, parts if kept.all() else list(parts_of(run.where(kept), model, "predictions")))


def _run(version: LoadedVersion, shadow: LoadedVersion | None, frames: list[SpooledRows]) -> Run:
    heads = [rows.frame for rows in frames]
    sizes = list(chain.from_iterable(head.sizes for head in heads))
    requests = np.repeat(np.arange(len(sizes)), sizes)
    cells = {name: list(chain.from_iterable(head.cells[name] for head in heads)) for name in heads[0].cells}
    id_column = version.id_column or (shadow.id_column if shadow else None)
    ids = id_texts(cells[id_column]) if id_column in cells else [None] * len(requests)
    if id_column not in version.places and not (shadow and id_column in shadow.places):
        cells.pop(id_column or "", None)
    raw = np.empty((len(requests), len(version.features)), order="F")
    np.concatenate([rows.raw for rows in frames], out=raw)
    columns = _columns(version, shadow, raw, frames, cells)
    steps = np.concatenate([rows.steps for rows in frames])
    confidence = np.concatenate([rows.confidence for rows in frames])
    request_ids = arrays.from_optional_texts(list(chain.from_iterable(head.request_ids for head in heads)))
    answers = {
        "time": np.array(list(chain.from_iterable(head.times for head in heads)))[requests],
        "row": np.concatenate([rows.places for rows in frames]),
        "id": arrays.from_optional_texts(ids),
        "request_id": arrays.take(request_ids, requests),
        "step": steps,
        "confidence": confidence,
    }
    labels = version.walker.labels[steps]
    if len(version.classes) == 2:
        probabilities = np.where(labels[:, None] == [0, 1], confidence[:, None], 1 - confidence[:, None])
    else:
        probabilities = _answers_of(version, read_columns(version.cells.meanings, columns)).probabilities
        probabilities[np.arange(len(labels)), labels] = confidence  # to the last bit, since it says who is in doubt
    own = VersionAnswers(version.classes, labels, probabilities, version.walker.doubt)
    answers |= own.columns("")
    if version.walker.model.scale:
        answers["score"] = scores_of(version.walker.model, probabilities)
    metadata = own.metadata("")
    if shadow:
        other = _shadowed(shadow, columns, requests)._replace(doubt=shadow.walker.doubt)
        answers |= other.columns("shadow_")
        metadata |= other.metadata("shadow_")
    inputs = table_of({name: _stored(column, columns.notation(name)) for name, column in columns.by_name.items()})
    run = Run(version.version, shadow.version if shadow else None, keys_of(ids), table_of(answers, metadata), inputs)
    readings = [each.stored.reading for each in (version, shadow) if each and each.stored.reading]
    return replace(run, ledger=new_ledger(run, readings))


def _columns(
    version: LoadedVersion,
    shadow: LoadedVersion | None,
    raw: Floats,
    frames: list[SpooledRows],
    cells: dict[str, list[Any]],
) -> Columns:
    by_name: dict[str, Column] = {}
    for feature, column in zip(version.features, raw.T, strict=True):
        if feature.kind == "categorical":
            new = _categories([cell for rows in frames for cell in rows.frame.unseen.get(feature.name, ())])
            codes = np.nan_to_num(column, nan=-1).astype(np.intp)
            codes[column == UNSEEN] = new.codes + len(feature.categories)
            by_name[feature.name] = Categories(codes, feature.categories + new.values)
        elif lacks_cells(feature):
            by_name[feature.name] = _other(feature, cells.get(feature.name) or [None] * len(column))
        else:
            by_name[feature.name] = column
    others = [each for each in other_columns(version.stored, shadow.stored if shadow else None) if each.name in cells]
    by_name |= {feature.name: _other(feature, cells[feature.name]) for feature in others}
    return Columns(by_name, {each.name: Notation(each.written_date) for each in (*version.features, *others)})


def _other(feature: Feature, cells: list[Any]) -> Column:
    """From the cells as they were sent. One that cannot be read counts as missing."""
    if feature.kind != "numeric":
        return _categories(cells)
    numbers = np.fromiter(map(meaning_of(feature).try_cell, cells), np.float64, len(cells))
    return np.where(np.isinf(numbers), np.nan, numbers)


def _categories(cells: list[Any]) -> Categories:
    places: dict[str, int] = {}
    codes = [-1 if is_missing(cell) else places.setdefault(category_text(cell), len(places)) for cell in cells]
    return Categories(np.array(codes, np.intp), list(places))


def _stored(column: Column, notation: Notation) -> arrays.Cells:
    if isinstance(column, Categories):
        return arrays.from_categories(column)
    return iso_text(column) if notation.date_format else arrays.from_numpy(column)


def _answers_of(version: LoadedVersion, raw: Floats) -> VersionAnswers:
    refuse_huge_values(version.features, raw)
    labels, probabilities = [], []
    for block in version.walker.blocks(raw):
        margins, steps = version.walker.walk(block)
        labels.append(version.walker.labels[steps])
        probabilities.append(version.walker.calibrator.probabilities(margins, steps))
    return VersionAnswers(version.classes, np.concatenate(labels), np.concatenate(probabilities))


def _shadowed(shadow: LoadedVersion, columns: Columns, requests: Integers) -> VersionAnswers:
    """A request that the shadow would have refused gets no answer from it, and costs the others none."""
    with suppress(InvalidInput):
        return _answers_of(shadow, read_columns(shadow.cells.meanings, columns))
    if requests[0] == requests[-1] or not columns.by_name.keys() >= shadow.places.keys():
        return VersionAnswers(
            shadow.classes, np.full(len(requests), -1), np.zeros((len(requests), len(shadow.classes)))
        )
    halves = np.split(np.arange(len(requests)), [np.searchsorted(requests, (requests[0] + requests[-1]) // 2, "right")])
    _, labels, probabilities, _ = zip(
        *(_shadowed(shadow, columns[rows], requests[rows]) for rows in halves), strict=True
    )
    return VersionAnswers(shadow.classes, np.concatenate(labels), np.concatenate(probabilities))


def _verdicts(run: Run) -> dict[str, int]:
    if run.shadow is None:
        return {}
    own, other = run.answers_of(run.version).given(), run.answers_of(run.shadow).given()
    as_own = [-1 if place is None else place for place in map(Spellings(own.values).find, other.values)]
    agreed, failed = int((np.array([*as_own, -1])[other.codes] == own.codes).sum()), int((other.codes < 0).sum())
    return {"agreed": agreed, "differed": len(run) - agreed - failed, "failed": failed}
