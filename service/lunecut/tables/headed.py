"""A file becomes a grid in which each column has a name of its own, spelled as in an earlier file if there is one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from lunecut.errors import InvalidInput, TooLarge
from lunecut.options.reading import ReadOptions
from lunecut.tables import arrays
from lunecut.tables.formats.opening import open_grid
from lunecut.tables.formulas import unescaped_text
from lunecut.tables.grid import Grid, Request, trimmed
from lunecut.tables.names import match_columns, numbered, positional, quoted, tidy

FORM_OPTIONS = {"separator", "header", "skip_rows", "sheet"}


def open_named(data: bytes, request: Request, orders: Sequence[Sequence[str]] = ()) -> Grid:
    """`orders` are the lists of names that the file may have, the longest first.

    A file without a header takes the first that fits it.
    """
    grid = open_grid(data, request)
    if not len(grid):
        raise InvalidInput("The file has no data rows.")
    names = [unescaped_text(tidy(name)) for name in grid.names]
    used = [index for index, name in enumerate(names) if name or _has_values(grid.columns[index])]
    if not grid.detected.header:
        width = used[-1] + 1 if used else 0
        fitting = (order for size in (len(names), width) for order in orders if len(order) == size)
        names = list(next(fitting, [""] * width))
        used = list(range(len(names)))
    request.check_size(len(grid), len(used))
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated and request.options.duplicate_names is None:
        raise InvalidInput(
            f"Several columns are named {quoted(repeated[0])}.",
            "Rename them, or set duplicate_names=number to tell them apart, or header=false if that row is data.",
            duplicate_names=(),
            header=(),
        )
    names = numbered([names[index] or positional(index) for index in used])
    spellings = {found: name for name, found in match_columns(orders[0] if orders else (), names).items()}
    return replace(
        grid,
        names=[spellings.get(name, name) for name in names],
        columns=[grid.columns[index] for index in used],
        categorical=frozenset(place for place, index in enumerate(used) if index in grid.categorical),
    )


def open_like(
    data: bytes, request: Request, orders: Sequence[Sequence[str]], needed: Sequence[str], earlier: ReadOptions
) -> Grid:
    """The options that gave the earlier file's form apply only if needed, since this one may be our own download."""
    given = request.options.model_dump(include=FORM_OPTIONS, exclude_none=True)
    form = earlier.model_dump(include=FORM_OPTIONS - set(given), exclude_none=True)
    attempts = [{"sheet": form["sheet"]}] if "sheet" in form else []
    attempts += [{}, form] if set(form) - {"sheet"} else [{}]
    outcomes: list[Grid | InvalidInput] = []
    for attempt in attempts:
        try:
            grid = open_named(data, replace(request, options=request.options.model_copy(update=attempt)), orders)
        except TooLarge:
            raise
        except InvalidInput as refusal:
            outcomes.append(refusal)
            continue
        if set(needed) <= set(grid.names):
            return grid
        outcomes.append(grid)
    outcome = outcomes[attempts.index({})]
    if isinstance(outcome, InvalidInput):
        raise outcome
    return outcome


def _has_values(cells: arrays.Cells) -> bool:
    return any(trimmed(part).null_count < len(part) for part in (cells[:1], cells))
