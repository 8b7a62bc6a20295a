import shutil
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from lunecut.app.jobs.warmup import warm_up
from tests.server.console.steps import KEY, PREDICT_KEY
from tests.service import PATIENCE, Process, Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
NO_GPU = "--disable-gpu"  # or Chromium imitates one, on the processor

# Chromium logs whatever the policy blocks, and also each refusal and lost connection, which some steps ask for.
EXPECTED = ("status of 4", "ERR_INTERNET_DISCONNECTED")


@pytest.fixture(scope="session")
def service(cluster, group_resources):
    """On Postgres, behind keys. Within `service.stalled()` no job starts."""
    url = cluster.new_database()
    server = group_resources.enter_context(Server(url, "--no-jobs", api_keys=KEY, predict_keys=PREDICT_KEY))
    worker = group_resources.enter_context(Process(url, "worker"))

    @contextmanager
    def stalled():
        worker.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            worker.process.send_signal(signal.SIGCONT)

    server.stalled = stalled
    return server


@pytest.fixture(scope="session")
def browser(group_resources):
    """It must end with these tests, since Playwright keeps an event loop running in this thread."""
    # The shell is Chromium without its windows, each of which costs seconds.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    warm_up()  # fills the kernels' cache, so that no page waits for a worker to compile them
    expect.set_options(timeout=1000 * PATIENCE)
    playwright = group_resources.enter_context(sync_playwright())
    return playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-quic", NO_GPU])


@pytest.fixture
def page(browser, service):
    page = browser.new_page(base_url=service.url, permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(1000 * PATIENCE)
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda sent: (is_own(sent, service) and is_safe_to_retry(sent)) or faults.append(sent))
    page.on("console", lambda said: any(text in said.text for text in EXPECTED) or faults.append(said.text))
    yield page
    page.close()
    assert faults == []


def is_own(request, service):
    return service.url in request.url or request.url.startswith("data:")


def is_safe_to_retry(request):
    return request.method == "GET" or "idempotency-key" in request.headers
