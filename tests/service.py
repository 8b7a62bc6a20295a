"""Real `lunecut` processes on loopback, and a client for them."""

import os
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from lunecut.core.settings import Settings
from lunecut.data.example import example_csv
from lunecut.store.database import Database, database_url
from tests.clock import pass_time
from tests.launch import LUNECUT, command_line, forked
from tests.postgres import free_port

TINY = b"x,y\n1,a\n2,a\n8,b\n9,b\n"
PATIENCE = 200  # seconds. Every bound on a wait is this one, and only ends a test that hangs
IS_TEST = "PYTEST_VERSION" in os.environ  # the benchmarks use this module too, and measure the plain command
# A service's own bounds that `clock.py` cannot hold.
PATIENT = dict.fromkeys(
    (
        "app.host.TURN_SECONDS",
        "server.main.DRAIN_SECONDS",
        "store.postgres.IDLE_WRITER_SECONDS",
        "store.postgres.LOCK_SECONDS",
    ),
    PATIENCE,
)


def eventually(condition):
    """The first true value of `condition()`."""
    deadline, pause = time.monotonic() + PATIENCE, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {PATIENCE} s"
        time.sleep(pause := min(1.5 * pause, 0.1))
    return value


def environment(database_url, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LUNECUT_")}
    settings = {"shutdown_notice_seconds": 0} | ({"worker_silence_seconds": PATIENCE} if IS_TEST else {}) | settings
    given = {f"LUNECUT_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | given | {"LUNECUT_DATABASE_URL": database_url}


class Process:
    """A `lunecut` command, with settings given by their lower-case names.

    `launch.py` explains `is_forked` and `constants`. `wrapper` is a command that runs this one.
    """

    shows_log = True  # at the end, which pytest hides unless the test failed

    def __init__(self, database_url, *arguments, is_forked=True, wrapper=(), constants=None, **settings):
        self.database_url = database_url
        self.output = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        variables, constants = environment(database_url, **settings), constants or {}
        if IS_TEST and is_forked and not wrapper:
            self.process = forked(arguments, constants, variables, self.output.name)
        else:
            command = command_line(arguments, constants) if IS_TEST else [LUNECUT, *arguments]
            self.process = subprocess.Popen(
                [*wrapper, *command], env=variables, stdout=self.output, stderr=self.output, start_new_session=True
            )

    @property
    def log(self):
        return Path(self.output.name).read_text()

    def exit_code(self):
        """Waits for it."""
        return self.process.wait(PATIENCE)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.exit_code()
        self.kill()
        if self.shows_log:
            print(self.log[-5000:])
        self.output.close()


class Server(Process):
    """`lunecut serve`. A path is under /api/v1 for the shorthands, and as given for `http`."""

    def __init__(self, database_url, *arguments, constants=None, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        arguments = "serve", "--port", str(self.port), *arguments
        super().__init__(database_url, *arguments, constants=PATIENT | (constants or {}), **settings)
        key = settings.get("api_keys", "").split(",")[0]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx2.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def __enter__(self):
        try:
            eventually(self.is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()

    def is_ready(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx2.TransportError):
            return self.http.get("/readyz").is_success

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def pass_time(self, seconds):
        """For the time-outs that `clock.py` holds."""
        # By its reply, the service has read what was sent before it. Left open, it would time out under the next call.
        self.http.get("/healthz", headers={"Connection": "close"})
        pass_time(self.process.pid, seconds)

    def send(self, method, path, body=None, headers=None, **query):
        """Bytes go as they are, and anything else as JSON."""
        content = {"content": body} if isinstance(body, bytes) else {"json": body}
        return self.http.request(method, "/api/v1" + path, headers=headers, params=query, **content)

    def call(self, method, path, body=None, headers=None, **query):
        reply = self.send(method, path, body, headers, **query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def refusal(self, status, method, path, body=None, headers=None, **query):
        """The `detail` of a problem with this status."""
        reply = self.send(method, path, body, headers, **query)
        assert (reply.status_code, reply.headers.get("content-type")) == (status, "application/problem+json"), (
            reply.text
        )
        return reply.json()["detail"]

    def items(self, path, **query):
        page = self.call("GET", path, **query)
        return page["items"] + (self.items(path, **query | {"cursor": page["next"]}) if page["next"] else [])

    def upload(self, content=None, **query):
        """The example table by default."""
        return self.call("POST", "/datasets", content or example_csv(), **query)

    def job(self, path, options):
        job = self.call("POST", path, options, wait=300)
        assert job["status"] == "succeeded", job
        return job["result"]

    def edit(self, dataset_id, **options):
        return self.job(f"/datasets/{dataset_id}/edits", options)

    def train(self, name, dataset_id, **options):
        return self.job(f"/models/{name}/versions", {"dataset_id": dataset_id, **options})["version"]

    def predict(self, name, rows, **query):
        return self.call("POST", f"/models/{name}/predict", {"rows": rows}, **query)


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def new_name():
    return f"m{uuid.uuid4().hex[:10]}"


@contextmanager
def open_database(url):
    database = Database(database_url(Settings(database_url=url)))
    try:
        yield database
    finally:
        database.close()
