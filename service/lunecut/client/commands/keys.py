"""Named keys, and what they have done."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from lunecut.client.commands.common import Json, Url, connected
from lunecut.client.commands.display import print_json, print_table, say

if TYPE_CHECKING:
    from lunecut.wire.keys import Role

app = typer.Typer(help="Make, list and revoke named keys.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="Of the person, team or program.")]


@app.command()
def create(
    name: Name,
    role: Annotated[str, typer.Option(help="admin, write, review, read, predict or metrics.")],
    model: Annotated[list[str] | None, typer.Option(help="Limit it to this model, or to NAME*. Repeatable.")] = None,
    dataset: Annotated[list[str] | None, typer.Option(help="Limit it to this id, name or NAME*. Repeatable.")] = None,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Print a new key's secret, which is never shown again."""
    with connected(url) as client:
        issued = client.create_key(name, cast("Role", role), model or None, dataset or None)
        return print_json(issued) if as_json else say(issued.secret)


@app.command("list")
def list_keys(url: Url = None, as_json: Json = False) -> None:
    """List the keys, revoked ones too."""
    with connected(url) as client:
        if as_json:
            return print_json(client.api_keys())
        rows = (
            (
                key.name,
                key.role,
                *((key.models, key.datasets) if key.is_limited else "**"),
                key.created_at,
                key.revoked_at,
            )
            for key in client.api_keys()
        )
        return print_table(("Name", "Role", "Models", "Datasets", "Made", "Revoked"), rows)


@app.command()
def revoke(name: Name, url: Url = None) -> None:
    """Refuse a key from now on."""
    with connected(url) as client:
        client.revoke_key(name)
        say(f"The key {name} is revoked.")


def whoami(url: Url = None, as_json: Json = False) -> None:
    """Show the name, role and limits of the key in use."""
    with connected(url) as client:
        own = client.whoami()
        row = own.name, own.role, *("**" if own.models is None else (own.models, own.datasets))
        return print_json(own) if as_json else print_table(("Name", "Role", "Models", "Datasets"), [row])


def audit(
    author: Annotated[str | None, typer.Option(help="Only this key's.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """List who changed what, newest first."""
    with connected(url) as client:
        changes = client.audit(author, limit)
        rows = ((each.created_at, each.author, f"{each.method} {each.path}", each.request_id) for each in changes)
        return print_json(changes) if as_json else print_table(("When", "Key", "Call", "Request"), rows)
