"""A file of true labels is read, matched with the log, and stored whole or refused."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.ledgers import settle
from lunecut.app.prediction_log.matching import Matched, match
from lunecut.app.prediction_log.parts import add_parts, parts_of
from lunecut.app.prediction_log.reading import reading_log
from lunecut.app.prediction_log.runs import Run, outcome_run, span_of
from lunecut.app.prediction_log.status import otherwise_in_use, readings_with_ids
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.core.records import Floats, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.dates import DAY
from lunecut.data.cells.spelling import Spellings, match_labels
from lunecut.data.files import arrays
from lunecut.data.files.description import TableDescription
from lunecut.data.files.grid import Grid, ReadContext, trimmed
from lunecut.data.files.kinds import ColumnReader
from lunecut.data.files.labels import read_labels
from lunecut.data.files.names import find_column, match_columns, quoted
from lunecut.data.files.opening import open_like
from lunecut.data.rows.ids import id_texts
from lunecut.errors import InvalidInput, listed
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import PartKind, Span
from lunecut.wire.log import OutcomeQuery, OutcomesTaken

LISTED_CLASSES = 20
NO_ROWS = (b"", b"[]")
LOOKED_AT = 1000  # of a column's cells, to tell whether it holds classes


class OutcomeFile(NamedTuple):
    outcomes: Run
    unlabelled_rows: int = 0
    new_classes: Sequence[str] = ()


def take_outcomes(
    database: Database, model: str, data: bytes, asked: OutcomeQuery, sent_at: int, limits: TableLimits
) -> OutcomesTaken:
    readings = database.read(readings_with_ids, model)
    if asked.rest_was_right and data.strip() in NO_ROWS:
        file = OutcomeFile(outcome_run([], pa.nulls(0, pa.string()), np.empty(0), sent_at, Span()))
    else:
        file = _read(data, asked, readings, database.read(otherwise_in_use, model), sent_at, limits)
    runs: dict[PartKind, Run] = {"confirming": _rest(file.outcomes, asked, sent_at)} if asked.rest_was_right else {}
    matched = 0
    if len(file.outcomes):
        with reading_log(database, model) as reader:
            heads = reader.holding("predictions", file.outcomes.keys, Span(reader.kept.since, sent_at))
            found = match(reader, heads, file.outcomes, asked.applies_to)
        _refuse_doubts(found, asked, readings)
        # Where ids come back in every period, the next prediction is of another period.
        ids_come_back = found.ids_come_back or readings[0].role("group") == readings[0].role("id")
        names_its_period = ~np.isnan(file.outcomes.numbers("time_cell")) | bool(asked.until)
        waits = ~found.is_matched & (names_its_period | (not ids_come_back))
        pending = found.outcomes.where(found.is_matched)
        # In the log's order, or each block of them would have every ledger written anew.
        runs["pending"] = pending.take(pending.numbers("since").argsort(stable=True))
        runs["waiting"] = file.outcomes.where(waits)
        runs["settled"], matched = file.outcomes.where(~found.is_matched & ~waits), len(runs["pending"])
    parts = [part for kind, run in runs.items() for part in parts_of(run, model, kind)]
    with database.writing() as session:
        log.lock_existing_log(session, model)
        add_parts(session, parts)
    settle(database, model)
    return OutcomesTaken(
        outcomes=len(file.outcomes),
        matched=matched,
        unmatched=len(file.outcomes) - matched,
        confirmed=_count_confirmed(database, model, runs["confirming"]) if asked.rest_was_right else 0,
        unlabelled_rows=file.unlabelled_rows,
        new_classes=list(file.new_classes[:LISTED_CLASSES]),
    )


def _refuse_doubts(found: Matched, asked: OutcomeQuery, readings: Sequence[TableDescription]) -> None:
    def example(is_among: Mask) -> str:
        first, others = quoted(found.outcomes.texts("id")[int(is_among.argmax())].as_py()), int(is_among.sum()) - 1
        return f"{first} (and {others:,} more)" if others else first

    time = next(filter(None, (reading.role("time") for reading in readings)), "")
    if found.lacks_time.any():
        raise InvalidInput(
            f"The id {example(found.lacks_time)} has outcomes for several times, "
            f"but was predicted without {quoted(time)}.",
            "Send each period's outcomes apart, with since= and until= around its predictions.",
            since=(),
            until=(),
        )
    seems_earlier = found.seems_earlier and not asked.since
    if (found.is_doubtful.any() or seems_earlier) and not (asked.applies_to or asked.until):
        if found.is_doubtful.any():
            cause = f"{example(found.is_doubtful)} was predicted more than once, and its outcome could be about either."
        else:
            cause = (
                f"{example(found.is_matched)} was predicted again after its last outcome, and the file looks like a "
                "correction or a repeat of that outcome."
            )
        column = f"Add the column {quoted(time)} to the file, or set" if time else "Set"
        raise InvalidInput(
            f"The id {cause}",
            f"{column} since= and until= around the predictions that are meant. "
            "Or set applies_to=latest or applies_to=all.",
            since=(),
            until=(),
            applies_to=("latest", "all"),
            **({"time": ()} if time else {}),
        )
    if asked.rest_was_right and not found.is_matched.any():
        raise InvalidInput(
            f"No correction, such as that of {example(~found.is_matched)}, is about a logged prediction of that "
            "period, so all would count as right.",
            "Check the ids, since= and until=.",
            since=(),
            until=(),
        )


def _rest(corrections: Run, asked: OutcomeQuery, sent_at: int) -> Run:
    """The period whose other predictions were right: that of the query, or else the times that the file names."""
    since, until = Span.of(asked)
    time_cells = np.array([np.nan]) if asked.since or asked.until else np.unique(corrections.numbers("time_cell"))
    if not (asked.since or asked.until or (len(time_cells) and not np.isnan(time_cells).any())):
        raise InvalidInput(
            "It is not said of which period the rest was right.",
            "Set until=, and perhaps since=, around the predictions that were checked.",
            since=(),
            until=(),
        )
    # A moment before the corrections, which so stand over it.
    nothing = pa.nulls(len(time_cells), pa.string())
    return outcome_run([None] * len(time_cells), nothing, time_cells, sent_at - 1, Span(since, min(until, sent_at)))


def _count_confirmed(database: Database, model: str, rest: Run) -> int:
    with reading_log(database, model) as reader:
        runs = reader.runs(reader.heads(span_of(rest)), span_of(rest), ["time", "sent_at"])
        return sum(int((run.numbers("sent_at") == rest.times[0]).sum()) for run in runs)


def _read(
    data: bytes,
    asked: OutcomeQuery,
    readings: Sequence[TableDescription],
    otherwise: set[str],
    sent_at: int,
    limits: TableLimits,
) -> OutcomeFile:
    """`readings` are those of the versions in use that have an id column. The columns are named as there."""
    like, given = readings[0], asked.part(ReadOptions)
    inherited = like.options.model_dump(include={"missing", "missing_labels", "latest_year"})
    options = given.model_copy(update=inherited | given.model_dump(exclude_unset=True) | {"similar_labels": "keep"})
    ids = [asked.id] if asked.id else [*(each.role("id") or "id" for each in readings), "id"]
    labels = [asked.label] if asked.label else [*(each.label for each in readings), "outcome", "label"]
    usual = [ids[0], asked.label or like.label]
    context = ReadContext(options, limits, list(dict.fromkeys(ids + labels)), like.detected)
    grid = open_like(data, context, [like.names(), usual], usual, like.options)
    classes = list(dict.fromkeys(name for each in readings for name in each.classes))
    id_index = grid.names.index(_first(ids, grid.names, "id"))
    label_index = _label_index(grid, labels, id_index, None if asked.label else like, classes)
    no_classes = sorted(otherwise.difference(classes))  # which say that nobody has answered yet
    truth = match_labels(read_labels(grid, label_index, context, trusted=True), classes + no_classes)
    is_unanswered = np.isin(truth.codes, [code for code, label in enumerate(truth.values) if label in no_classes])
    truth = Categories(np.where(is_unanswered, -1, truth.codes), truth.values).compacted()
    new = [label for label in truth.values if label not in classes]
    if len(new) == len(truth.values) > 1 and not asked.label_is_class:
        raise InvalidInput(
            f"No label in the file, such as {quoted(new[0])}, is one of the model's: {listed(classes, new[0])}.",
            "Correct them, or set label_is_class=true if they are new classes.",
            label_is_class=(),
        )
    grid, labelled = grid.kept(truth.codes >= 0), truth[np.flatnonzero(truth.codes >= 0)]
    reader = ColumnReader(grid, options, like.detected)
    own = id_texts(reader.text_of(id_index).to_pylist())
    if None in own:
        place = grid.place(own.index(None))
        raise InvalidInput(f"{place} has a label but no {quoted(grid.names[id_index])}. Fill it in, or leave it out.")
    time_cells = _time_cells(reader, asked.time, readings)
    run = outcome_run(own, arrays.from_categories(labelled), time_cells, sent_at, Span.of(asked))
    return OutcomeFile(run, len(truth) - len(labelled), new)


def _first(wanted: list[str], names: Sequence[str], option: str) -> str:
    found = (match[name] for name in wanted if (match := match_columns([name], names)))
    return next(found, None) or find_column(wanted[0], names, option)


def _label_index(
    grid: Grid, wanted: list[str], id_index: int, like: TableDescription | None, classes: list[str]
) -> int:
    """Without `like` the user has named the column. Otherwise `label` may hold the model's own answers."""
    names = grid.names
    if like and (own := match_columns(["label"], grid.names).get("label")):
        others = [name for name in grid.names if name not in (*like.names(), own, grid.names[id_index])]
        is_reply = "confidence" in others or {"step", "version"} <= set(others)
        is_reply |= any(name.startswith("probability_") for name in others)
        rivals = [name for name in others if name != "step" and name != "version" and _holds(grid, name, classes)]
        if is_reply or (rivals and like.label != "label"):
            names = [name for name in names if name != own]
            if not match_columns(wanted, names):
                example = f", such as {quoted(rivals[0])}" if rivals else ""
                raise InvalidInput(
                    f"The column {quoted(own)} seems to hold the model's own answers, and not what turned out true.",
                    f"Set label= to the column that holds the truth{example}.",
                    label=[*rivals, *(name for name in grid.names if name not in rivals)],
                )
    if (index := grid.names.index(_first(wanted, names, "label"))) == id_index:
        raise InvalidInput("The id and the label are the same column.", "Set id= and label=.", id=grid.names)
    return index


def _holds(grid: Grid, name: str, classes: list[str]) -> bool:
    values = trimmed(grid.columns[grid.names.index(name)][:LOOKED_AT]).drop_null().unique().to_pylist()
    return bool(values) and None not in map(Spellings(classes).find, values)


def _time_cells(reader: ColumnReader, asked: str | None, readings: Sequence[TableDescription]) -> Floats:
    """As a ledger holds them. NaN where the file names no time."""
    names = reader.grid.names
    known = [column for each in readings for column in each.columns if column.name == each.role("time")]
    if asked and not known:
        raise InvalidInput.of("time", "The model has no time column. Set since and until around the predictions.")
    for column in known if asked != "" else ():
        if name := find_column(asked, names, "time") if asked else match_columns([column.name], names).get(column.name):
            cells = np.asarray(reader.read_as(names.index(name), "numeric", column, asked=False).values)
            return np.rint(cells * DAY) if column.date_format else cells
    return np.full(len(reader.grid), np.nan)
