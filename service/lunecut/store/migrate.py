"""Bring a database to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS

from lunecut.errors import Conflict
from lunecut.store.database import Database


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # A wheel carries the migrations inside the package. A checkout has them at its top.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """Replicas that start together take turns, and all but the first find nothing to do."""
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.writing() as session:
        database.lock_schema(session)
        config.attributes["connection"] = session.connection()
        current = MigrationContext.configure(session.connection()).get_current_revision()
        if current is not None and current not in known:
            raise Conflict(f"The database has schema {current}, from a newer release of Lunecut. Upgrade Lunecut.")
        command.upgrade(config, "head")
    DBOS.migrate(database.url.render_as_string(hide_password=False))
