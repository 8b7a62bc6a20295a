"""Which version answers, and how well it does."""

import re
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lunecut.client.commands.common import (
    NOT_BETTER,
    Json,
    ModelName,
    Options,
    Selector,
    Since,
    Until,
    Url,
    connected,
    dataset_of,
    fail,
    is_stored,
    parse_options,
)
from lunecut.client.commands.display import (
    ANSWERING,
    FIGURES,
    figures_for,
    interval_text,
    print_json,
    print_metrics,
    print_table,
    print_version,
    say,
    target_text,
)
from lunecut.errors import InvalidInput, NotBetter, NotFound

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.model.metrics.groups import Group
    from lunecut.wire.comparison import Comparison
    from lunecut.wire.datasets import Dataset

AliasName = Annotated[str, typer.Option()]
Candidate = Annotated[int | None, typer.Argument(help="By default the latest.")]
Judged = Annotated[str, typer.Argument(help="A number or an alias.")]
On = Annotated[str | None, typer.Option(help="A labelled file, - or a dataset's id. By default the logged rows.")]
ChampionColumn = Annotated[
    str | None, typer.Option(help="A column of --on with the scores of a model outside Lunecut.")
]
Class = Annotated[str | None, typer.Option("--class", help="The class that a higher score in that column speaks for.")]
AssumeNew = Annotated[
    bool, typer.Option("--assume-new", help="Take the rows to be new, where a training dataset cannot be read.")
]


def compare(
    model: ModelName,
    version: Candidate = None,
    champion: Annotated[int | None, typer.Option(help="By default the version in production.")] = None,
    on: On = None,
    since: Since = None,
    until: Until = None,
    champion_column: ChampionColumn = None,
    label: Class = None,
    assume_new: AssumeNew = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Score a version and production on the same rows, and show the gain with its interval."""
    with connected(url) as client:
        version = client.model(model).latest_version if version is None else version
        rows = _rows(client, model, version, on)
        terms = {"champion_column": champion_column, "class": label, "assume_new": assume_new}
        found = client.compare(model, version, rows, champion=champion, since=since, until=until, **terms)
        return print_json(found) if as_json else _print_comparison(found)


def change_decision(
    model: ModelName,
    options: Options = None,
    version: Selector = "production",
    on: Annotated[str | None, typer.Option(help="A labelled file, - or a dataset's id, to choose on.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Store a version's steps under another decision, such as min_accuracy=0.97 otherwise=person, or under none."""
    with connected(url) as client:
        from lunecut.core.options.training import Decision

        # The option's own name is a keyword in Python.
        [decision] = parse_options([re.sub("^class=", "label=", word) for word in options or []], Decision)
        made = client.change_decision(model, decision or None, version, _rows(client, model, version, on))
        return print_json(made) if as_json else print_version(client, made)


def evaluate(
    model: ModelName,
    on: Annotated[str, typer.Option(help="A labelled file, - or a dataset's id.")],
    version: Judged = "production",
    by: Annotated[str | None, typer.Option(help="Also score each group of this column, such as sex.")] = None,
    reference: Annotated[str | None, typer.Option(help="The group that ratios are to. By default the largest.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Score a version on labelled rows, and show how it treats each group of them."""
    with connected(url) as client:
        found = client.evaluate(model, _dataset(client, model, version, on), version, by=by, reference=reference)
        if as_json:
            return print_json(found)
        print_metrics(found)
        if found.seen_rows:
            say(f"{found.seen_rows:,} of these rows were among those that the version was trained on.")
        say(*(f"Warning: {warning}" for warning in found.warnings))
        return _print_groups(by, found.groups) if by and found.groups else None


def promote(
    model: ModelName,
    version: Candidate = None,
    alias: AliasName = "production",
    if_better: Annotated[
        bool, typer.Option("--if-better", help="Only if it beats the alias's version. If not, exit with 3.")
    ] = False,
    on: On = None,
    since: Since = None,
    until: Until = None,
    champion_column: ChampionColumn = None,
    label: Class = None,
    assume_new: AssumeNew = False,
    metric: Annotated[str | None, typer.Option(help=f"{', '.join(FIGURES | ANSWERING)}. By default roc_auc.")] = None,
    min_gain: Annotated[float | None, typer.Option(help="The gain's whole interval must lie above this.")] = None,
    if_version: Annotated[int | None, typer.Option(help="Only if the alias still means this version.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if its features or classes differ.")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Let a version answer."""
    with connected(url) as client:
        terms: dict[str, Any] = {"on": on, "since": since, "until": until, "metric": metric, "min_gain": min_gain}
        terms |= {"champion_column": champion_column, "class": label, "assume_new": assume_new or None}
        terms = {name: value for name, value in terms.items() if value is not None}
        if terms and not if_better:
            raise InvalidInput(f"--{next(iter(terms)).replace('_', '-')} has no effect without --if-better.")
        version = client.model(model).latest_version if version is None else version
        terms["on"] = _rows(client, model, version, on)
        try:
            moved = client.promote(
                model, version, alias, if_better=if_better, if_version=if_version, force=force, **terms
            )
        except NotBetter as refusal:
            fail(refusal, NOT_BETTER)
        if as_json:
            return print_json(moved)
        if moved.comparison:
            _print_comparison(moved.comparison)
        return say(f"{alias} of {model} is now {target_text(moved)}.")


def rollback(
    model: ModelName,
    alias: AliasName = "production",
    to: Annotated[int | None, typer.Option(help="Refuse unless it leads to this version.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """End the canary, or else go back one version."""
    with connected(url) as client:
        moved = client.rollback(model, alias, to)
        return print_json(moved) if as_json else say(f"{alias} of {model} is now {target_text(moved)}.")


def history(model: ModelName, alias: AliasName = "production", url: Url = None, as_json: Json = False) -> None:
    """List an alias's moves, and who made them."""
    with connected(url) as client:
        events = client.history(model, alias)
        rows = ((each.created_at, each.author, each.action, each.version and target_text(each)) for each in events)
        return print_json(events) if as_json else print_table(("When", "Key", "Action", "To"), rows)


def drift(
    model: ModelName,
    version: Judged = "production",
    on: On = None,
    since: Since = None,
    until: Until = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show whether the rows that a version is asked about still look like its training rows."""
    with connected(url) as client:
        found = client.drift(model, version, _rows(client, model, version, on), since=since, until=until)
        if as_json:
            return print_json(found)
        signals = [*found.scores, *found.features]
        rows = ((one.signal, one.name, one.drift, one.rows, one.cause) for one in signals)
        print_table(("Signal", "Of", "Drift", "Rows", "Alarm"), rows)
        say(
            f"On {found.rows:,} rows of the {found.source}.",
            *(f"Warning: {one.finding}" for one in signals if one.finding),
        )
        if found.refused_requests:
            say(f"Warning: {found.refused_requests:,} requests were refused, and their rows are not among these.")
        return None


def _rows(client: "Client", model: str, version: int | str, source: str | None) -> "Dataset | None":
    return None if source is None else _dataset(client, model, version, source)


def _dataset(client: "Client", model: str, version: int | str, source: str) -> "Dataset":
    """A file is read as the version's training file was, while that is stored."""
    reading = {}
    if not is_stored(source) and (lineage := client.version(model, version).lineage):
        with suppress(NotFound):
            reading["like"] = client.dataset(lineage.dataset_id)
    return dataset_of(client, source, reading)


def _print_comparison(found: "Comparison") -> None:
    heads = (
        f"On {found.rows:,} rows",
        found.champion_column or f"Version {found.champion}",
        f"Version {found.challenger}",
    )
    titles = FIGURES | ANSWERING
    rows = (
        (titles[name], each.champion, each.challenger, f"{each.gain:+.3f}", interval_text(each.interval))
        for name, each in found.metrics.items()
    )
    print_table((*heads, "Gain", "95% interval"), rows)
    if found.seen_rows:
        say(f"{found.seen_rows:,} rows were left out, because a version was trained on them.")
    if found.coverage and not found.is_lopsided:
        say(found.coverage.summary)
    say(*(f"Warning: {warning}" for warning in found.warnings))


def _print_groups(by: str, groups: "list[Group]") -> None:
    names = [f"{one.value or '(empty)'}{' (reference)' * one.is_reference}" for one in groups]
    titles = figures_for(one.metrics for one in groups)
    figures = (
        (name, one.metrics.rows, *attrgetter(*titles)(one.metrics)) for name, one in zip(names, groups, strict=True)
    )
    print_table((by, "Rows", *titles.values()), figures)
    say("")
    shares = (
        (
            name,
            given.label,
            given.share,
            interval_text(given.interval),
            given.ratio,
            interval_text(given.ratio_interval),
        )
        for name, one in zip(names, groups, strict=True)
        for given in one.labels
    )
    print_table((by, "Given", "Share", "95% interval", "Ratio", "95% interval"), shares)
