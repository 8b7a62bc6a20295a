"""The prediction log, its outcomes, and what they show."""

from operator import attrgetter
from typing import Annotated

import typer

from lunecut.client.commands.common import (
    File,
    Json,
    ModelName,
    Options,
    Since,
    Until,
    Url,
    connected,
    file_of,
    parse_options,
)
from lunecut.client.commands.display import explain_doubt, figures_for, print_dataset, print_json, print_table, say
from lunecut.errors import InvalidInput


def log(
    model: ModelName,
    options: Options = None,
    off: Annotated[bool, typer.Option("--off", help="Turn it off, and delete all that it holds.")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show a model's prediction log. keep_days=N turns it on or changes its days, and paused=true pauses it."""
    with connected(url) as client:
        from lunecut.wire.log import LogSettings

        [settings] = parse_options(options, LogSettings)
        if off and settings:
            raise InvalidInput("Give either --off or settings.")
        if off:
            client.delete_log(model)
            return say(f"The log of {model} is off.")
        found = client.set_log(model, **settings) if settings else client.log(model)
        if as_json:
            return print_json(found)
        say(
            f"The log of {model} is {'paused' if found.paused else 'on'}, and keeps {found.keep_days:g} days.",
            f"It holds {found.predictions:,} predictions and {found.outcomes:,} outcomes.",
        )
        return say(f"Warning: {found.warning}") if found.warning else None


def predictions(model: ModelName, options: Options = None, url: Url = None) -> None:
    """Write logged predictions as CSV. doubted=true lists those left to a person, and least_sure=N the least sure."""
    with connected(url) as client:
        from lunecut.wire.log import PredictionFilter

        [filters] = parse_options(options, PredictionFilter)
        typer.echo(client.predictions_csv(model, **filters), nl=False)


def outcomes(model: ModelName, file: File, options: Options = None, url: Url = None, as_json: Json = False) -> None:
    """Send true labels for logged predictions: a table with the id and label columns, and the time if ids come back."""
    with connected(url) as client:
        from lunecut.wire.log import OutcomeQuery

        [asked] = parse_options(options, OutcomeQuery)
        taken = client.add_outcomes(model, file_of(file), **asked)
        if as_json:
            return print_json(taken)
        say(f"Took {taken.outcomes:,} outcomes, of which {taken.matched:,} matched a prediction.")
        if taken.confirmed:
            say(f"{taken.confirmed:,} other predictions now count as right.")
        if taken.unlabelled_rows:
            say(f"{taken.unlabelled_rows:,} rows without a label were left out.")
        return say(*(f"Warning: no version gives {label!r}, so it counts as an error." for label in taken.new_classes))


def performance(
    model: ModelName,
    since: Since = None,
    until: Until = None,
    every: Annotated[str | None, typer.Option(help="hour, day, week or month.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show each version's score on the logged rows whose outcome is known."""
    with connected(url) as client:
        found = client.performance(model, since=since, until=until, every=every)
        if as_json:
            return print_json(found)
        titles = figures_for(each.metrics for each in found)
        columns = {
            "version": "Version",
            "since": "Since",
            "answered": "Answered",
            "shadowed": "Shadowed",
            "metrics.rows": "Outcomes",
            **{f"metrics.{name}": title for name, title in titles.items()},
            "estimate.roc_auc": "Estimated ROC AUC",
        }
        print_table(list(columns.values()), map(attrgetter(*columns), found))
        explain_doubt(each.metrics for each in found)
        for each in found:
            which = f"version {each.version}" + f" from {each.since:%Y-%m-%d %H:%M} UTC" * bool(every)
            doubts = [each.warning, each.coverage.is_lopsided and each.coverage.summary]
            say(*(f"Warning for {which}: {doubt}" for doubt in doubts if doubt))
        return None


def dataset_from_log(model: ModelName, options: Options = None, url: Url = None, as_json: Json = False) -> None:
    """Make a dataset of the logged rows that have an outcome. It takes name=, since=, until= and like_version=."""
    with connected(url) as client:
        from lunecut.wire.log import LoggedDataset

        [asked] = parse_options(options, LoggedDataset)
        made = client.dataset_from_log(model, **asked)
        return print_json(made) if as_json else print_dataset(made)
