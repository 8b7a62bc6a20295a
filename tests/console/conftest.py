import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
PATIENCE = 180_000  # a first job may have to compile


@pytest.fixture
def page(service):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--disable-quic"])
        page = browser.new_page(base_url=service.url, permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(PATIENCE)
        faults = []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda sent: service.url in sent.url or sent.url.startswith("data:") or faults.append(sent))
        # Chromium logs whatever the policy blocks, and also each refusal, which some steps ask for.
        page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
        yield page
        browser.close()
    assert faults == []
