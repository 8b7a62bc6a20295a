"""The `lunecut` command. Each command imports what it needs, since child processes import this module too."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunecut.client.commands import editing, keys, learning, log, releases
from lunecut.client.commands.common import Label
from lunecut.core.limits import fit_threads_to_quota, let_idle_threads_sleep
from lunecut.core.processes import collect_less_often
from lunecut.errors import InvalidInput, LunecutError

if TYPE_CHECKING:
    from lunecut.core.settings import Settings

app = typer.Typer(
    help="Find wrong labels, learn a short list of hyperplanes, and serve it. Settings are LUNECUT_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _start() -> None:
    collect_less_often()
    fit_threads_to_quota()
    let_idle_threads_sleep()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes that answer HTTP.")] = 1,
    demo: Annotated[bool, typer.Option("--demo", help="Train an example, and print a curl that uses it.")] = False,
    train: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Train on this table, and print its scorecards and score."),
    ] = None,
    label: Label = None,
    jobs: Annotated[bool, typer.Option(help="Also run a job worker.")] = True,
) -> None:
    """Run the API, the console and a job worker."""
    with _plain_errors():
        from lunecut.server.access import require_keys_off_loopback
        from lunecut.server.main import run_server

        if label and not train:
            raise InvalidInput("--label names a column of the file in --train. Give that too.")
        settings = _settings()
        _migrate(settings)
        require_keys_off_loopback(settings, host)
        run_server(settings, host, port, workers, jobs, _demo(settings, train, label) if demo or train else None)


@app.command()
def worker() -> None:
    """Run a job worker alone."""
    with _plain_errors():
        from lunecut.app.jobs.worker import run_worker

        settings = _settings()
        _migrate(settings)
        run_worker(settings)


@app.command()
def migrate() -> None:
    """Bring the database to the current schema."""
    with _plain_errors():
        _migrate(_settings())
    typer.echo("The database is up to date.")


EVERYDAY = (
    *(learning.upload, editing.edit, learning.train, learning.show, learning.predict, learning.explain),
    learning.export,
    *(releases.change_decision, releases.evaluate, releases.compare, releases.promote, releases.rollback),
    *(releases.history, log.log, log.predictions, log.outcomes, log.performance, log.dataset_from_log),
    *(releases.drift, keys.whoami, keys.audit),
)
CALLING = "Commands that call a running service, at LUNECUT_URL with LUNECUT_KEY"
for command in EVERYDAY:
    app.command(rich_help_panel=CALLING)(command)
app.add_typer(keys.app, name="keys", rich_help_panel=CALLING)


def _settings() -> "Settings":
    from lunecut.core.logs import configure_logs
    from lunecut.core.settings import Settings
    from lunecut.store.database import database_url

    settings = Settings.from_environment()
    database_url(settings)
    configure_logs(settings)
    return settings


def _demo(settings: "Settings", file: Path | None, label: str | None) -> Callable[[str], None]:
    from lunecut.server.demo import run_demo

    return partial(run_demo, settings, file, label)


def _migrate(settings: "Settings") -> None:
    from lunecut.store.database import Database, database_url
    from lunecut.store.migrate import migrate

    with closing(Database(database_url(settings))) as database:
        migrate(database)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (LunecutError, OSError) as error:
        cause = getattr(error.__cause__, "orig", None)  # the database driver's words, which hold no password
        typer.echo(f"{error} ({str(cause).splitlines()[0]})" if cause else str(error), err=True)
        raise typer.Exit(1) from None
