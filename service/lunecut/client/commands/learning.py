"""From a file to a model and its predictions."""

import csv
import re
import sys
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunecut.client.commands.common import (
    File,
    Json,
    Label,
    ModelName,
    Options,
    Selector,
    Url,
    connected,
    dataset_of,
    file_of,
    is_stored,
    parse_options,
)
from lunecut.client.commands.display import print_dataset, print_json, print_table, print_version, say, target_text
from lunecut.errors import InvalidInput

if TYPE_CHECKING:
    from lunecut.model.explain import Share

SHOWN_ROWS, SHOWN_FEATURES, SHOWN_WORDS = 20, 3, 5
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.", dir_okay=False)]


def upload(file: File, options: Options = None, label: Label = None, url: Url = None, as_json: Json = False) -> None:
    """Store a labelled table, and show how it was read."""
    with connected(url) as client:
        from lunecut.wire.datasets import UploadQuery

        [reading] = parse_options(options, UploadQuery, label=label)
        dataset = client.upload(file_of(file), **reading)
        if as_json:
            return print_json(dataset)
        columns = ((each.name, each.kind, each.missing, each.reason) for each in dataset.columns)
        print_table(("Column", "Kind", "Missing", "Not learned from"), columns)
        say("")
        return print_dataset(dataset)


def train(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE... [NAME=VALUE]...",
            help="Table files, - for standard input, or datasets' ids. Then options of reading and training.",
        ),
    ],
    model: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    label: Label = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Train a model's next version, and show its scorecards and its score. A first version is served at once."""
    with connected(url) as client:
        from lunecut.wire.datasets import UploadQuery
        from lunecut.wire.models import TrainRequest

        sources = [word for word in words if not re.match(r"[\w-]+=", word) or Path(word).exists()]
        if not sources or (sources[0] == "-" and not model):
            raise InvalidInput("Give --model with standard input." if sources else "Name a file or a dataset.")
        options = [word for word in words if word not in sources]
        reading, asked = parse_options(options, UploadQuery, TrainRequest, label=label)
        TrainRequest.checked({"dataset_id": "any", **asked})  # before anything is stored
        first = dataset_of(client, sources[0], reading)
        others = [dataset_of(client, each, {} if is_stored(each) else {"like": first}) for each in sources[1:]]
        for dataset in () if as_json else (first, *others):
            print_dataset(dataset)
            say("")
        version = client.train(model or model_name(first.name), [first, *others], **asked)
        return print_json(version) if as_json else print_version(client, version)


def show(
    model: Annotated[str | None, typer.Argument(help="Left out, all models are listed.")] = None,
    version: Selector = "production",
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show a version's scorecards and score, or list the models."""
    with connected(url) as client:
        if model:
            found = client.version(model, version)
            return print_json(found) if as_json else print_version(client, found)
        if as_json:
            return print_json(client.models())
        rows = (
            (
                each.name,
                each.latest_version,
                each.updated_at,
                [f"{a}: {target_text(to)}" for a, to in each.aliases.items()],
            )
            for each in client.models()
        )
        return print_table(("Model", "Latest", "Updated", "Aliases"), rows)


def predict(
    model: ModelName,
    file: File,
    options: Options = None,
    version: Selector = "production",
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Of every class.")] = False,
    reasons: Annotated[int | None, typer.Option(help="Give this many of each row's strongest reasons.")] = None,
    reasons_for: Annotated[str | None, typer.Option(help="The reasons are for this class, whatever the label.")] = None,
    output: Output = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Label a table's rows. A terminal shows the first, and a pipe or --output gets all of them as CSV."""
    with connected(url) as client:
        from lunecut.core.options.exporting import ReasonOptions
        from lunecut.core.options.reading import ReadOptions

        why, reading = parse_options(options, ReasonOptions, ReadOptions, reasons=reasons, reasons_for=reasons_for)
        asked = why | reading | {"version": version, "probabilities": probabilities}
        if as_json:
            answers = client.answer(model, file_of(file), **asked).model_dump_json(exclude_none=True).encode() + b"\n"
        else:
            answers = client.predict_csv(model, file_of(file), **asked)
        if output:
            output.write_bytes(answers)
        elif as_json or not sys.stdout.isatty():
            typer.echo(answers, nl=False)
        else:
            print_answers(answers)


def explain(
    model: ModelName,
    file: File,
    options: Options = None,
    version: Selector = "production",
    reasons_for: Annotated[str | None, typer.Option(help="Explain this class, whatever the label.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Say which features, and which words of a text, gave each row its label. A terminal shows the first rows."""
    with connected(url) as client:
        from lunecut.core.options.reading import ReadOptions

        (reading,) = parse_options(options, ReadOptions)
        asked = reading | {"version": version, "reasons_for": reasons_for}
        explanations = client.answer(model, file_of(file), explain=True, **asked).explanations or []
    if as_json:
        print_json(explanations)
        return
    shown = explanations[: SHOWN_ROWS if sys.stdout.isatty() else None]
    lines = (
        (row, each["label"], part["feature"], part["share"], _value(part))
        for row, each in enumerate(shown)
        for part in each["features"][:SHOWN_FEATURES]
    )
    print_table(("Row", "Label", "Feature", "Share", "Value, or words and their points"), lines)
    if more := len(explanations) - len(shown):
        say(f"and {more:,} more rows. A pipe or --json gets them all.")


def _value(part: "Share") -> float | str | None:
    if words := part.get("words"):
        return ", ".join(f"{each['word']} {each['points']:+g}" for each in words[:SHOWN_WORDS])
    return f"{part['value']:g} {part['unit']}" if part.get("unit") and part["value"] is not None else part["value"]


def export(
    model: ModelName,
    options: Options = None,
    version: Selector = "production",
    format: Annotated[str | None, typer.Option(help="json, text, sql or onnx. By default json.")] = None,
    output: Output = None,
    url: Url = None,
) -> None:
    """Write a version in a form that runs without the service. For SQL, give dialect=duckdb table=loans."""
    with connected(url) as client:
        from lunecut.wire.models import ExportQuery

        [asked] = parse_options(options, ExportQuery, format=format)
        if asked.get("format") == "onnx" and not output and sys.stdout.isatty():
            raise InvalidInput("ONNX is no text. Give --output, or pipe it on.")
        exported = client.export(model, version, **asked)
        if output:
            output.write_bytes(exported)
        elif sys.stdout.isatty():
            say(exported.decode())
        else:
            typer.echo(exported, nl=False)


def print_answers(answers: bytes) -> None:
    """The first rows of a CSV reply."""
    rows = csv.reader(TextIOWrapper(BytesIO(answers), "utf-8-sig", newline=""))
    heads = next(rows)
    print_table(heads, (map(_rounded, heads, row) for row in islice(rows, SHOWN_ROWS)))
    if more := sum(1 for _ in rows):
        say(f"and {more:,} more. --output FILE writes them all.")


def _rounded(head: str, cell: str) -> str | float:
    with suppress(ValueError):  # an identifier of the user's may have such a name too
        return float(cell) if head.startswith(("confidence", "probability_", "score")) else cell
    return cell


def model_name(file_name: str) -> str:
    stem = file_name.removesuffix(" (edited)").partition(".")[0]
    return re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:100] or "model"
