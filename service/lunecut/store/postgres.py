"""Connections to Postgres. None keeps state between transactions, so a pooler such as PgBouncer may stand between."""

from typing import Any

from sqlalchemy import URL, Connection, Engine, event
from sqlalchemy.engine import ExceptionContext

# Postgres undoes the transaction of a writer that has frozen. Others wait a little longer than that for its locks.
IDLE_WRITER_SECONDS = 10
LOCK_SECONDS = 15
# A reader works between statements, as when it writes a download, and holds up only migrations and vacuuming.
IDLE_READER_SECONDS = 600
URL_DEFAULTS = {
    "application_name": "lunecut",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
READ_ONLY_STATE = "25006"


def engine_options(url: URL, writes: bool) -> dict[str, Any]:
    hosts = ",".join(url.normalized_query.get("host", ()))
    defaults = URL_DEFAULTS | ({"target_session_attrs": "primary"} if "," in hosts else {})
    unset = {name: value for name, value in defaults.items() if name not in url.query}
    return {
        "connect_args": unset | {"prepare_threshold": None},
        "pool_pre_ping": True,
        "isolation_level": "READ COMMITTED" if writes else "REPEATABLE READ",
    }


def configure(engine: Engine, writes: bool) -> None:
    idle_seconds = IDLE_WRITER_SECONDS if writes else IDLE_READER_SECONDS

    @event.listens_for(engine, "begin")
    def limit_waiting(connection: Connection) -> None:
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s';"
            f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'"
        )

    @event.listens_for(engine, "handle_error")
    def leave_read_only_server(context: ExceptionContext) -> None:
        """After a failover or a read-only spell, only a new connection can write again."""
        if getattr(context.original_exception, "sqlstate", None) == READ_ONLY_STATE:
            context.is_disconnect = True
