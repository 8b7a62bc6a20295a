import shutil
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.steps import KEY, PREDICT_KEY
from tests.server import Process, Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
PATIENCE = 180_000  # a first job may have to compile
# Chromium logs whatever the policy blocks, and also each refusal and lost connection, which some steps ask for.
EXPECTED = ("status of 4", "ERR_INTERNET_DISCONNECTED")


@pytest.fixture(scope="session")
def service(cluster):
    """On Postgres, behind keys. Within `service.stalled()` no job starts."""
    with (
        Server(cluster.new_database(), "--no-jobs", api_keys=KEY, predict_keys=PREDICT_KEY) as server,
        Process(server.database_url, "worker") as worker,
    ):

        @contextmanager
        def stalled():
            worker.process.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                worker.process.send_signal(signal.SIGCONT)

        server.stalled = stalled
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session, since Playwright keeps an event loop running in this thread."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-quic"])


@pytest.fixture
def page(browser, service):
    page = browser.new_page(base_url=service.url, permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(PATIENCE)
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda sent: service.url in sent.url or sent.url.startswith("data:") or faults.append(sent))
    page.on("request", lambda sent: is_safe_to_retry(sent) or faults.append(sent))
    page.on("console", lambda said: any(text in said.text for text in EXPECTED) or faults.append(said.text))
    yield page
    page.close()
    assert faults == []


def is_safe_to_retry(request):
    return request.method == "GET" or "idempotency-key" in request.headers
