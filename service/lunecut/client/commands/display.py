"""The service's answers as tables for people."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import typer

from lunecut.client.commands.common import printable

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.model.metrics.metrics import Interval, Metrics
    from lunecut.wire.aliases import AliasEvent, Target
    from lunecut.wire.datasets import Dataset
    from lunecut.wire.models import Version

FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
}
ANSWERING = {"answered_share": "Share answered", "answered_accuracy": "Accuracy on it"}
METHODS = {
    "cross_validation": "by cross-validation",
    "random_rows": "held out at random",
    "latest_rows": "held out as the latest",
    "validation": "of the validation dataset",
}
UNCUT = 10_000  # columns, for output that goes to no terminal


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def print_json(answer: Any) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(answer))


def print_table(heads: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(printable(head)), overflow="fold") for head in heads), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(_text(cell))) for cell in row))
    console = Console() if Console().is_terminal else Console(width=UNCUT)
    with console.capture() as drawn:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def interval_text(interval: "Interval | None") -> str:
    return f"{interval.low:.3f} to {interval.high:.3f}" if interval else ""


def target_text(target: "Target | AliasEvent") -> str:
    canary = f", and {target.canary.share:.3g} of the rows to version {target.canary.version}" if target.canary else ""
    shadow = f", shadowed by version {target.shadow}" if target.shadow else ""
    return f"version {target.version}{canary}{shadow}"


def print_dataset(dataset: "Dataset") -> None:
    classes = ", ".join(f"{label} ({rows:,})" for label, rows in list(dataset.classes.items())[:10])
    more = f" and {len(dataset.classes) - 10} more" if len(dataset.classes) > 10 else ""
    say(f"Dataset {dataset.id}: {dataset.rows:,} rows of {dataset.name}.")
    say(f"The label is {dataset.label}: {classes}{more}.")
    if dataset.unlabelled_rows:
        say(f"{dataset.unlabelled_rows:,} rows without a label were left out.")
    say(*(f"Warning: {warning.message}" for warning in dataset.warnings))


def figures_for(measured: "Iterable[Metrics]") -> dict[str, str]:
    """The names and titles of the figures to show."""
    return ANSWERING | FIGURES if any(metrics.otherwise for metrics in measured) else FIGURES


def explain_doubt(measured: "Iterable[Metrics]") -> None:
    if otherwise := next(filter(None, (metrics.otherwise for metrics in measured)), None):
        say(f"Rows in doubt get {otherwise!r}. After the first two, the figures judge every row's likeliest class.")


def print_metrics(metrics: "Metrics", method: str = "") -> None:
    figures = [
        (title, value, interval_text(metrics.intervals.get(name)))  # type: ignore[call-overload]
        for name, title in figures_for([metrics]).items()
        if (value := getattr(metrics, name)) is not None
    ]
    ranks = [(title, value, "") for title, value in (("Gini", metrics.gini), ("KS", metrics.ks)) if value is not None]
    baseline = ("Accuracy of always the commonest label", metrics.majority_baseline, "")
    print_table((f"Score on {metrics.rows:,} rows{method}", "", "95% interval"), [*figures, *ranks, baseline])
    explain_doubt([metrics])
    say("")


def print_version(client: "Client", version: "Version") -> None:
    """Its scorecards and its score."""
    say(client.export(version.model, version.version, "text").decode().rstrip(), "")
    if version.metrics:
        print_metrics(version.metrics, f", {METHODS[version.scoring.method]}" if version.scoring else "")
    for change in version.lineage.changes if version.lineage else []:
        done, table = "removed" if change.table.is_removal else "fixed", change.table
        by = f" by {change.author}" if change.author else ""
        say(f"The table of {table.feature} in step {table.step} of version {change.from_version} was {done}{by}.")
    say(*version.notes, *(f"Warning: {warning}" for warning in version.warnings))
    model, number = version.model, version.version
    if version.aliases:
        say(f"Version {number} of {model} is served as {' and '.join(version.aliases)}.")
    else:
        say(f"Version {number} of {model} is not released. Do that with: lunecut promote {model} {number}")


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return f"{cell.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(cell, list):
        return ", ".join(map(_text, cell))
    return "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
