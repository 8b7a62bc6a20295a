"""`lunecut serve --train` and `--demo`: from a file to a served model, over HTTP as any client would do it."""

import json
import shlex
import time
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path

import typer

from lunecut.client.client import Client
from lunecut.client.commands.common import printable
from lunecut.client.commands.display import print_dataset, print_version, say
from lunecut.client.commands.learning import model_name
from lunecut.core.settings import Settings
from lunecut.data.example import EXAMPLE_ROW, example_csv
from lunecut.errors import LunecutError, NotFound, Unavailable
from lunecut.wire.models import Version

EXAMPLE = "example"
COMPILING = "The first start also compiles, which takes a while."


def run_demo(settings: Settings, file: Path | None, label: str | None, address: str) -> None:
    """On a user's table, or on the example if there is no file."""
    key = settings.api_keys[0].get_secret_value() if settings.api_keys else None
    with Client(address, key, progress=False) as client:  # a bar would be torn by the service's log
        try:
            names = _model_names(client)
            if file:
                version = _own_version(client, file, label)
                print_version(client, version)
                name, release = version.model, "" if version.aliases else f"?version={version.version}"
                body = f"-H 'Accept: text/csv' --data-binary {shlex.quote(f'@{file.resolve()}')}"
            else:
                if EXAMPLE not in names:
                    _train_example(client)
                name, release, body = EXAMPLE, "", f"-d '{json.dumps({'rows': [EXAMPLE_ROW]})}'"
        except (LunecutError, OSError) as error:
            remedy = f"Lunecut is running: go on at {address}, or with `lunecut train FILE NAME=VALUE`."
            typer.echo(printable(f"\nNothing was trained. {error}\n{remedy}"), err=True)
            return
    url = shlex.quote(f"{address}/api/v1/models/{name}/predict{release}")
    header = ' -H "Authorization: Bearer $KEY"' if settings.keys else ""
    say(f"\nOpen {address}, or predict with:\n\ncurl {url}{header} {body}\n")


def _model_names(client: Client) -> list[str]:
    """Also waits for the server."""
    while True:
        with suppress(Unavailable):
            return [model.name for model in client.models()]
        time.sleep(0.1)


def _train_example(client: Client) -> None:
    say(f"Editing and training an example. {COMPILING}")
    edit = client.edit(client.upload(example_csv(), name="example.csv"))
    client.train(EXAMPLE, edit)
    say(f"Flagged {edit.flagged} of {edit.rows} labels, and trained the model {EXAMPLE!r}.")


def _own_version(client: Client, file: Path, label: str | None) -> Version:
    """A new one, unless the latest was trained on this very file."""
    name = model_name(file.name)
    with suppress(NotFound), file.open("rb") as content:
        latest = client.version(name, client.model(name).latest_version)
        if latest.lineage:
            known = client.dataset(latest.lineage.dataset_id)
            if (known.file_digest, known.options.label) == (file_digest(content, "sha256").hexdigest(), label):
                return latest
    dataset = client.upload(file, label=label)
    print_dataset(dataset)
    say(f"Training. {COMPILING}", "")
    return client.train(name, dataset)
