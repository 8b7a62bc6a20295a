"""What the commands share: their common options, the client, and exit codes."""

import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, NoReturn, get_origin

import typer

from lunecut.errors import InvalidInput, LunecutError, Unavailable

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.core.records import Record
    from lunecut.wire.datasets import Dataset

REFUSED, NOT_BETTER, UNAVAILABLE = 1, 3, 4  # 2 is a command line that cannot be parsed
DATASET_ID = re.compile("[0-9a-f]{24}")

Url = Annotated[str | None, typer.Option(help="The service. By default LUNECUT_URL, or http://127.0.0.1:8000.")]
Json = Annotated[bool, typer.Option("--json", help="Print the API's JSON, for scripts.")]
Source = Annotated[str, typer.Argument(help="A table file, - for standard input, or a dataset's id.")]
Label = Annotated[str | None, typer.Option(help="The file's label column. By default the last.")]
ModelName = Annotated[str, typer.Argument(metavar="MODEL")]
Selector = Annotated[str, typer.Option(help="A number or an alias.")]
File = Annotated[str, typer.Argument(help="A table file, or - for standard input.")]
Since = Annotated[str | None, typer.Option(help="Only rows logged from then on, such as 2025-01-31T00:00Z.")]
Until = Annotated[str | None, typer.Option(help="Only rows logged before then.")]
Options = Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Options, as the API names them.")]


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from lunecut.client.client import Client

    try:
        with Client(url) as client, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: typer.echo(message, err=True)
            yield client
    except BrokenPipeError:  # such as `| head`, which typer ends quietly
        raise
    except (LunecutError, OSError) as error:
        fail(error, UNAVAILABLE if isinstance(error, Unavailable) else REFUSED)


def fail(cause: object, code: int) -> NoReturn:
    typer.echo(printable(str(cause)), err=True)
    raise typer.Exit(code)


def printable(text: str) -> str:
    """A cell or a name must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def parse_options(words: list[str] | None, *shapes: type["Record"], **flags: Any) -> list[dict[str, Any]]:
    """For each shape, the NAME=VALUE words that are its own. A list is a repeated name, and a record is JSON.

    `flags` are options of the first shape that the command also takes as --name.
    """
    from lunecut.core.options.reading import ReadOptions
    from lunecut.core.records import unknown_option

    found: list[dict[str, Any]] = [{} for _ in shapes]
    found[0] |= {name: value for name, value in flags.items() if value is not None}
    for word in words or []:
        name, has_value, text = word.partition("=")
        if not has_value:
            raise InvalidInput(f"Write an option as NAME=VALUE, not as {word[:60]!r}.")
        name = name.replace("-", "_")
        owners = [(shape, own) for shape, own in zip(shapes, found, strict=True) if name in shape.model_fields]
        if not owners:
            raise InvalidInput(unknown_option(name, [each for shape in shapes for each in shape.model_fields]))
        shape, own = owners[0]
        value: Any = text
        if text.startswith(("{", "[")) and not issubclass(shape, ReadOptions):
            try:
                value = json.loads(text)
            except ValueError as error:
                raise InvalidInput(f"{name} is not valid JSON: {error}.") from None
        elif get_origin(shape.model_fields[name].annotation) is list:
            value = [*own.get(name, []), text]
        own[name] = value
    return found


def file_of(source: str) -> Path | IO[bytes]:
    if source != "-":
        return Path(source)
    if sys.stdin.isatty():
        raise InvalidInput("Nothing is piped in. Pipe a table into the command, or name a file.")
    return sys.stdin.buffer


def is_stored(source: str) -> bool:
    return bool(DATASET_ID.fullmatch(source)) and not Path(source).exists()


def dataset_of(client: "Client", source: str, reading: dict[str, Any]) -> "Dataset":
    """A stored dataset by its id, or a new upload of a file."""
    if not is_stored(source):
        return client.upload(file_of(source), **reading)
    if reading:
        raise InvalidInput(f"{next(iter(reading))} says how to read a file, but {source} is a stored dataset.")
    return client.dataset(source)
