"""`lunecut serve`: uvicorn, with a job worker beside it."""

import gc
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, cast

import uvicorn

from lunecut.app.jobs.embedded import embedded_worker
from lunecut.core.logs import configure_logs, log
from lunecut.core.processes import collect_less_often, exit_with_parent
from lunecut.core.settings import Settings
from lunecut.server.connection import Connection, allow_many_connections
from lunecut.serving.monitoring.meter import FOLDER_VARIABLE

if TYPE_CHECKING:
    from lunecut.server.gateway import Gateway

DRAIN_SECONDS = 25
JOBS_VARIABLE = "LUNECUT_RUNS_JOBS"


def run_server(
    settings: Settings, host: str, port: int, workers: int, jobs: bool, demo: Callable[[str], None] | None
) -> None:
    """`demo` runs in a thread, and is given the service's address."""
    # uvicorn raises the signal again once it has drained. This makes that unwind, and not end the process on the spot.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
    with ExitStack() as stack:
        os.environ[JOBS_VARIABLE] = "1" if jobs else ""
        if workers > 1:
            os.environ[FOLDER_VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory(prefix="lunecut-metrics-"))
        if jobs:
            stack.enter_context(embedded_worker())
        if demo:
            Thread(target=demo, args=(address,), daemon=True).start()
        log("Starting", console=address, docs=f"{address}/docs")
        uvicorn.run(
            f"{__name__}:application",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http=cast(type[Connection], partial(Connection, settings.request_seconds)),
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=settings.keep_alive_seconds,
            timeout_lame_duck=settings.shutdown_notice_seconds,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=30,
        )


def application() -> "Gateway":
    """Called in each process that answers HTTP."""
    settings = Settings.from_environment()
    configure_logs(settings)
    allow_many_connections()
    if FOLDER_VARIABLE in os.environ:
        exit_with_parent()
        collect_less_often()
    # Only now, so that the worker warms up meanwhile, and the parent of several such processes stays small.
    from lunecut.server.application import create_app

    app = create_app(settings, warm_helper=bool(os.environ[JOBS_VARIABLE]))
    # A full collection over everything imported would stall every request for tens of milliseconds.
    gc.freeze()
    return app
