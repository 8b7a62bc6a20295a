"""A user's file becomes a table. Uploads and files sent for prediction are read by the same steps."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.columns import Categories, Columns, Notation, gaps
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.leaks import FILLED_IN, find_leaks
from lunecut.data.cells.naming import may_name_identifier
from lunecut.data.cells.spelling import match_labels
from lunecut.data.cells.times import find_distances
from lunecut.data.files.description import (
    EMPTY,
    ColumnDescription,
    ColumnKind,
    ColumnWarning,
    Detected,
    TableDescription,
)
from lunecut.data.files.grid import Grid, ReadContext
from lunecut.data.files.kinds import ColumnReader
from lunecut.data.files.labels import read_labels
from lunecut.data.files.names import column_markers, find_column, match_columns, quoted
from lunecut.data.files.opening import FORM_OPTIONS, open_like, open_named
from lunecut.data.files.roles import chosen_roles, implied_kinds, with_roles
from lunecut.data.files.table import Table, TableColumn, Unlabelled, count_classes
from lunecut.errors import InvalidInput

KINDS: tuple[ColumnKind, ...] = ("numeric", "categorical", "text", "ignored")


def read_table(data: bytes, options: ReadOptions, limits: TableLimits, like: TableDescription | None = None) -> Table:
    """`like` lends its label, its columns' names, kinds and formats, and the options that it was read with."""
    given, options = options, _inherit(options, like)
    if like:
        context = ReadContext(options, limits, like.names(), like.detected)
        grid = open_like(data, context, [like.names()], [options.label or like.label], like.options)
    else:
        context = ReadContext(options, limits, [options.label] if options.label else [])
        grid = open_named(data, context)
    if len(grid.names) < 2:
        raise InvalidInput(
            "The table has only one column. It needs a label and a feature.", "Check separator=.", separator=()
        )
    label = grid.names[-1] if options.label is None else find_column(options.label, grid.names, "label")
    markers = _blank_markers(grid, given, like)
    labels = read_labels(grid, grid.names.index(label), context, trusted=like is not None and like.label == label)
    if like and options.similar_labels != "keep":
        labels = match_labels(labels, list(like.classes))
    labelled = labels.codes >= 0
    grid, labels = grid.kept(labelled), Categories(labels.codes[labelled], labels.values)

    asked = _asked_kinds(grid.names, options, given)
    if asked.get(label, "categorical") != "categorical":
        raise InvalidInput(
            f"Column {quoted(label)} is the label, so it cannot be {asked[label]}.", "Set label=.", label=grid.names
        )
    known = {column.name: column for column in like.columns if column.reason != EMPTY} if like else {}
    roles = chosen_roles(grid.names, label, given, like)
    kinds = implied_kinds(roles, {name: column.kind for name, column in known.items()}, asked)
    reader = ColumnReader(grid, options, like.detected if like else None, labels.codes)
    by_name: dict[str, TableColumn] = {}
    columns = []
    for index, name in enumerate(grid.names):
        if name == label:
            by_name[name] = labels
            continue
        before, kind = known.get(name), kinds.get(name)
        if kind is None:
            typed = reader.infer(index)
        else:
            typed = reader.read_as(index, kind, before if before and before.kind == kind else None, name in asked)
        by_name[name] = typed.values
        columns.append(typed.description)
    numbering = grid.numbers if grid.row_numbers()[-1] >= len(labels) else None
    description = TableDescription(
        last_row=None if numbering is None else int(numbering[-1]),
        rows=len(labels),
        label=label,
        label_position=grid.names.index(label),
        classes=count_classes(labels),
        columns=columns,
        unlabelled_rows=len(labelled) - len(labels),
        detected=grid.noting(decimal=reader.decimal()).detected,
        options=_with_form(options, like),
        warnings=reader.warnings,
    )
    inferred = by_name.keys() - kinds.keys()
    table = Table(description, by_name, numbering).noting({name: {"markers": own} for name, own in markers.items()})
    table = with_roles(table, roles, inferred, like)
    earlier_leaks = {name for name, column in known.items() if column.reason == FILLED_IN} - asked.keys()
    return _with_distances(_without_leaks(table, inferred, earlier_leaks), like)


def _blank_markers(grid: Grid, given: ReadOptions, like: TableDescription | None) -> dict[str, list[str]]:
    """Empty the cells that `missing=COLUMN:WORD` names, here or for an earlier file. Gives the words by column."""
    markers, anywhere = column_markers(given.missing, grid.names)
    for marker in anywhere:
        name, colon, _ = marker.partition(":")
        if colon and name[:1].isalpha() and not grid.holds(marker):
            find_column(name, grid.names, "missing")  # which refuses it
    earlier = {column.name: column.markers for column in like.columns if column.markers} if like else {}
    if like and not given.missing:
        earlier |= {like.label: column_markers(like.options.missing, [like.label])[0].get(like.label, [])}
    markers = {name: words for name, words in (earlier | markers).items() if words and name in grid.names}
    for name, words in markers.items():
        grid.blank(grid.names.index(name), words)
    return markers


def _without_leaks(table: Table, inferred: Collection[str], earlier: set[str]) -> Table:
    """A column that is filled in for one class is left out, unless the user gave it a kind or a marker for missing."""
    description, left_out, warnings = table.description, set(earlier), []
    offered = {
        column.name: column for column in description.columns if not column.reason and column.name not in earlier
    }
    notations = description.notations()
    for leak in find_leaks({name: table.by_name[name] for name in offered}, table.labels().codes):
        column, advice = offered[leak.column], "Exclude it unless it is known before the label is."
        is_spare = column.name in inferred and not notations[column.name].missing and len(offered.keys() - left_out) > 1
        if leak.is_filled_in and is_spare and column.name != description.role("time"):
            left_out.add(column.name)
            advice = f"It is left out. Set {column.kind}={column.name} if it is known before the label is."
        warnings.append(
            ColumnWarning(column=column.name, message=f"{leak.cause} all but gives the label away. {advice}")
        )
    return table.noting({name: {"reason": FILLED_IN} for name in left_out}, warnings=warnings + description.warnings)


def _with_distances(table: Table, like: TableDescription | None) -> Table:
    """The columns that count as time before another. Those of an earlier file count as they did there."""
    time, offered = table.description.role("time"), {one.name for one in table.description.columns if not one.reason}
    later: dict[str, str | None] = dict(find_distances(table.readable().only(offered), time, table.labels().codes))
    if like and like.role("time") == time:
        later |= {one.name: one.before if {one.name, one.before} <= offered else None for one in like.columns}
    return table.noting({name: {"before": column} for name, column in later.items()})


def read_for_prediction(
    data: bytes,
    features: Sequence[Feature],
    like: TableDescription | None,
    options: ReadOptions,
    limits: TableLimits,
    optional: Sequence[Feature] = (),
    unused: Collection[str] = (),
) -> Unlabelled:
    """Every data row of the file, with the features read by their stored kinds and formats.

    `optional` ones are read too, where the file has them and they can be read. `unused` ones may be absent.
    """
    given, options = options, _inherit(options, like)
    if options.uneven_rows != given.uneven_rows and options.uneven_rows == "skip":
        options = options.model_copy(update={"uneven_rows": None})  # each row sent gets its prediction
    wanted = [feature.name for feature in features]
    orders = [like.names(), [column.name for column in like.columns], wanted] if like else [wanted]
    earlier, categories = like.detected if like else Detected(), [feature.categories for feature in features]
    context = ReadContext(options, limits, orders[0], earlier, every_row=True, categories=categories)
    needed = [name for name in wanted if name not in unused] or wanted
    grid = open_like(data, context, orders, needed, like.options if like else ReadOptions())
    positions = {name: index for index, name in enumerate(grid.names)}
    if absent := [name for name in needed if name not in positions]:
        others = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
        raise InvalidInput(f"The file lacks the column {quoted(absent[0])}{others}, which the model needs.")
    asked = _asked_kinds(grid.names, options, given)
    known = {column.name: column for column in like.columns} if like else {}
    _blank_markers(grid, given, like)
    reader = ColumnReader(grid, options, like.detected if like else None)
    columns = {
        name: reader.read_for(positions[name], feature, known.get(name), asked.get(name) == "numeric")
        if name in positions
        else gaps(feature.kind, len(grid))
        for name, feature in zip(wanted, features, strict=True)
    }
    notations = {feature.name: Notation(feature.written_date) for feature in features}
    kept = {
        name: reader.text_of(index)
        for name, index in positions.items()
        if name not in columns and (asked.get(name) == "ignored" or _tells_rows_apart(name, known.get(name), like))
    }
    for feature in (feature for feature in optional if feature.name in positions):
        with suppress(InvalidInput):
            columns[feature.name] = reader.read_for(positions[feature.name], feature, known.get(feature.name), True)
    return Unlabelled(Columns(columns, notations), kept, grid.row_numbers(), set(wanted).difference(positions))


def _tells_rows_apart(name: str, known: ColumnDescription | None, like: TableDescription | None) -> bool:
    """Ignored columns and free text do, and so may any that the model has never seen."""
    if known is None:
        return like is None or name != like.label
    if known.reason or known.kind == "text":
        return known.reason not in (EMPTY, FILLED_IN)
    return may_name_identifier(name)


def _inherit(options: ReadOptions, like: TableDescription | None) -> ReadOptions:
    """Options that settled the meaning of cells carry over. Those of a file's form may not fit this one."""
    if like is None:
        return options
    given = options.model_dump(exclude_defaults=True)
    of_its_form = {*FORM_OPTIONS, "decimal", "encoding", "note_rows"}
    inherited = like.options.model_dump(exclude_defaults=True, exclude=of_its_form) | {"label": like.label}
    overridden = {name for kind in KINDS for name in getattr(options, kind)}
    for kind in KINDS:
        given[kind] = [name for name in inherited.get(kind, []) if name not in overridden] + given.get(kind, [])
    return ReadOptions.model_validate(inherited | given)


def _with_form(options: ReadOptions, like: TableDescription | None) -> ReadOptions:
    """Handed on, so that a chain of files, each like the last, keeps the first one's form."""
    earlier = like.options.model_dump(include=FORM_OPTIONS) if like else {}
    return options.model_copy(update=earlier | options.model_dump(include=FORM_OPTIONS, exclude_none=True))


def _asked_kinds(names: Sequence[str], options: ReadOptions, given: ReadOptions) -> dict[str, ColumnKind]:
    """Columns named by this request must exist. Those of an earlier one need not."""
    asked: dict[str, ColumnKind] = {}
    for kind in KINDS:
        asked |= dict.fromkeys(match_columns(getattr(options, kind), names).values(), kind)
    for kind in KINDS:
        asked |= {find_column(name, names, kind): kind for name in getattr(given, kind)}
    return asked
