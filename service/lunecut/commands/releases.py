"""Which version answers, and how well it does."""

from typing import Annotated

import typer

from lunecut.commands.calling import Json, ModelName, Url, connected
from lunecut.commands.display import print_json, say, target_text

AliasName = Annotated[str, typer.Option()]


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
