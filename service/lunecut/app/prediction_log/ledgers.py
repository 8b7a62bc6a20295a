"""Outcomes that are stored are entered in the ledgers of the predictions that they are about.

A file of outcomes is stored in one transaction, and entered in many short ones, so that no other writer waits long.
Of two labels for a row the one sent later stands, so the work can be cut short, repeated, or done by two at once.
Whoever reads the log has it settled first.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from lunecut.app.prediction_log.matching import Finder, match
from lunecut.app.prediction_log.parts import add_parts, ledger_of, parts_of, read_runs
from lunecut.app.prediction_log.reading import LogReader, reading_log
from lunecut.app.prediction_log.runs import KEY, Run, joined_runs, new_ledger, span_of, with_columns
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.description import TableDescription
from lunecut.errors import NotFound
from lunecut.store import log, models, versions
from lunecut.store.database import Database
from lunecut.store.log import PartKind, PartSummary, Span

OUTCOMES_AT_ONCE = 2**18  # which take under 100 MB to match
LEDGERS_AT_ONCE = 16  # in one transaction
OUTCOME_COLUMNS = ["time", "since", "until", "known_at", "row", "id", "outcome", "time_cell"]

Settling = Callable[[Database, str, Run], dict[PartKind, Run]]
"""Enters outcomes, and gives what is to be stored in their place."""
Entering = Callable[[Run], pa.Table]
"""Gives the run's ledger: a new one, or else the very one that it has."""


def settle(database: Database, model: str) -> None:
    readings = cache(partial(_readings_of, database, model))
    _rewrite(database, model, _without_ledgers, lambda run: new_ledger(run, readings(run.version)), inputs=True)
    ways: dict[PartKind, Settling] = {"outcomes": _match_and_enter, "pending": _enter, "confirming": _confirm}
    for kind, enter in ways.items():
        while heads := next(_blocks(database.read(log.find_parts, model, kind, Span())), None):
            _settle_block(database, model, heads, enter)
    _revisit_waiting(database, model)


def _without_ledgers(reader: LogReader, after_part: int) -> list[PartSummary]:
    """0.2.0 stored none."""
    return [head for head in reader.heads(Span(), after_part) if head.outcomes is None]


def _readings_of(database: Database, model: str, version: int) -> list[TableDescription]:
    """The version's, or the latest one's if it is gone."""
    for number in (version, database.read(models.get_model, model).latest_version):
        with suppress(NotFound):
            return list(filter(None, [database.read(versions.read_about, model, number).reading]))
    return []


def _blocks(heads: Sequence[PartSummary]) -> Iterator[list[PartSummary]]:
    numbers = np.cumsum([head.rows for head in heads]) // OUTCOMES_AT_ONCE
    for number in np.unique(numbers):
        yield [heads[place] for place in np.flatnonzero(numbers == number).tolist()]


def _settle_block(database: Database, model: str, heads: list[PartSummary], enter: Settling) -> bool:
    """False if another has changed these outcomes meanwhile."""
    with database.reading() as session:
        if not log.are_stored(session, heads):
            return False
        outcomes = joined_runs(list(map(_completed, read_runs(session, heads))))
    left = enter(database, model, outcomes)
    if len(left.get(heads[0].kind, ())) == len(outcomes):
        return True
    parts = [part for kind, run in left.items() for part in parts_of(run, model, kind)]
    with database.writing() as session:
        if log.lock_log(session, model) is None or not log.are_stored(session, heads):
            return False
        log.remove_parts(session, heads)
        add_parts(session, parts)
    return True


def _completed(outcomes: Run) -> Run:
    """With the columns that 0.2.0 did not store."""
    if "time_cell" not in outcomes.answers.column_names:
        outcomes = outcomes.changed(time_cell=np.full(len(outcomes), np.nan), known_at=outcomes.times)
    return replace(outcomes, answers=outcomes.answers.select(OUTCOME_COLUMNS))


def _revisit_waiting(database: Database, model: str) -> None:
    """Outcomes that found no prediction are matched with the parts that are new, and a new one with all."""
    with database.reading() as session:
        checked, newest = log.log_row(session, model).checked_part, log.newest_part(session, model)
        waiting = log.find_parts(session, model, "waiting", Span())
    if not waiting or newest <= checked:
        return
    old, new = ([head for head in waiting if (head.id > checked) == is_new] for is_new in (False, True))
    for own, after_part in ((old, checked), (new, 0)):
        for heads in _blocks(own):
            enter = partial(_match_and_enter, after_part=after_part)
            if database.read(_may_match, model, heads, after_part) and not _settle_block(database, model, heads, enter):
                _revisit_waiting(database, model)
                return
    database.write(log.note, model, checked_part=newest)


def _may_match(session: Session, model: str, heads: list[PartSummary], after_part: int) -> bool:
    if not log.are_stored(session, heads):
        return True
    keys = np.frombuffer(b"".join(own for (own,) in log.read_parts(session, heads, "id_keys")), KEY)
    return bool(LogReader(session, model).holding("predictions", keys, after_part=after_part))


def _match_and_enter(database: Database, model: str, outcomes: Run, after_part: int = 0) -> dict[PartKind, Run]:
    """For those that waited, and those that 0.2.0 took. Nobody can be asked about a doubtful one any more."""
    settled, waiting = [], []
    for own in _rounds(outcomes):
        with reading_log(database, model) as reader:
            matched = match(reader, reader.holding("predictions", own.keys, after_part=after_part), own)
        settled.append(matched.outcomes.where(matched.is_matched))
        waiting.append(own.where(~matched.is_matched))
        _enter(database, model, settled[-1])
    return {"settled": joined_runs(settled), "waiting": joined_runs(waiting)}


def _rounds(outcomes: Run) -> Iterator[Run]:
    """Each id's first outcome for each time, then its second, and so on."""
    time_cells = np.unique(outcomes.numbers("time_cell"), return_inverse=True)[1]
    subjects = time_cells.astype(np.int64) << 32 | outcomes.keys
    order = np.lexsort((outcomes.numbers("row"), outcomes.times, subjects))
    ranks = np.arange(len(order)) - subjects[order].searchsorted(subjects[order])
    for rank in np.unique(ranks):
        yield outcomes.take(np.sort(order[ranks == rank])) if ranks.any() else outcomes


def _enter(database: Database, model: str, outcomes: Run) -> dict[PartKind, Run]:
    if len(useful := outcomes.where(outcomes.numbers("until") > 0)):
        rounds = [(own, Finder(own)) for own in _rounds(useful)]

        def holding(reader: LogReader, after_part: int) -> list[PartSummary]:
            return reader.holding("predictions", useful.keys, span_of(useful), after_part)

        _rewrite(database, model, holding, partial(_with_outcomes, rounds))
    return {"settled": outcomes}


def _with_outcomes(rounds: list[tuple[Run, Finder]], run: Run) -> pa.Table:
    entered = run
    for outcomes, finder in rounds:
        for rows, own in finder.pairs(run, finder.id_codes(run)[0]):
            times, sent_at = run.times[rows], outcomes.times[own]
            is_about = (times >= outcomes.numbers("since")[own]) & (times < outcomes.numbers("until")[own])
            if (is_about := is_about & (sent_at >= entered.numbers("sent_at")[rows])).any():
                own, known_at = own[is_about], outcomes.numbers("known_at")
                labels = arrays.take(outcomes.texts("outcome"), own)
                entered = _entered(entered, rows[is_about], labels, known_at[own], outcomes.times[own])
    return entered.ledger


def _confirm(database: Database, model: str, periods: Run) -> dict[PartKind, Run]:
    """Each row says that the predictions of a period, which have an id and no outcome, were right.

    A row in doubt got no answer that could be.
    """

    def confirmed(run: Run) -> pa.Table:
        entered = run
        for sent_at in np.unique(periods.times).tolist():
            own = periods.where(periods.times == sent_at)
            time_cells, times = own.numbers("time_cell"), run.times
            is_open = arrays.present(run.texts("id")) & ~arrays.present(entered.texts("outcome"))
            is_open &= (times >= own.numbers("since")[0]) & (times < own.numbers("until")[0])
            is_open &= np.isnan(time_cells).any() | np.isin(run.numbers("time_cell"), time_cells)
            given = run.answers_of(run.version)
            if len(rows := np.flatnonzero(is_open & ~given.is_doubted())):
                labels = arrays.from_categories(Categories(given.labels[rows], given.classes))
                # Without a time cell, only `known_at` keeps an id's periods apart.
                known_at = np.where(np.isnan(run.numbers("time_cell")[rows]), times[rows] + 1, sent_at)
                entered = _entered(entered, rows, labels, known_at, sent_at)
        return entered.ledger

    _rewrite(database, model, lambda reader, after_part: reader.heads(span_of(periods), after_part), confirmed)
    return {}


def _entered(run: Run, rows: Integers, labels: arrays.Cells, known_at: Any, sent_at: Any) -> Run:
    places, moments = np.full(len(run), -1), {name: run.numbers(name).copy() for name in ("known_at", "sent_at")}
    places[rows], moments["known_at"][rows], moments["sent_at"][rows] = np.arange(len(rows)), known_at, sent_at
    outcomes = pc.coalesce(arrays.take(labels, places), run.texts("outcome"))
    return replace(run, ledger=with_columns(run.ledger, outcome=outcomes, **moments))


def _rewrite(
    database: Database,
    model: str,
    find: Callable[[LogReader, int], list[PartSummary]],
    entering: Entering,
    inputs: bool = False,
) -> None:
    """Works outside any lock, and tries again where another has changed or merged a part meanwhile."""
    after_part: int | None = 0
    while after_part is not None:
        missed: list[int] = []
        with reading_log(database, model) as reader:
            heads = find(reader, after_part)
            for start in range(0, len(heads), LEDGERS_AT_ONCE):
                own, ledgers = heads[start : start + LEDGERS_AT_ONCE], {}
                for head, run in zip(own, read_runs(reader.session, own, inputs=inputs), strict=True):
                    if (ledger := entering(run)) is not run.ledger:
                        ledgers[head] = ledger_of(replace(run, ledger=ledger))
                missed += database.write(log.replace_ledgers, model, ledgers) if ledgers else []
        after_part = min(missed) - 1 if missed else None
