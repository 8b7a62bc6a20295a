"""Each role is offered what it may do, and nothing that would be refused. In Chromium."""

import re

import pytest
from playwright.sync_api import expect

from lunecut.data.example import example_csv
from tests.server.console.steps import button, give_key, visit
from tests.service import new_name

# Every other button must be unseen or disabled. So a new one fails here until it is hidden, or found to be harmless.
READING = "Skip to|Forget key|Download|Show |Previous|Next|Go on to|Predict|Copy|Choose a file|JSON|Text|SQL|ONNX|Print"
OFFERED = {"read": READING, "review": f"{READING}|Keep|Remove|Relabel|Note|Undo"}


@pytest.fixture(scope="module")
def pages(service):
    """Each one's address, and something that it shows only once it is whole."""
    small = b"\n".join(example_csv().splitlines()[:201])
    dataset, unedited, name = service.upload(small)["id"], service.upload(small)["id"], new_name()
    service.edit(dataset, report_only=True)
    service.train(name, dataset)
    export = service.send("GET", f"/models/{name}/versions/1/export").content
    for model in (name, f"{name}-unlogged"):
        service.call("POST", f"/models/{model}/import", export)
    service.call("PUT", f"/models/{name}/log", {})
    return {
        "/": "Stored",
        f"/datasets/{dataset}": "First rows",
        f"/datasets/{dataset}/train": "First rows",
        f"/datasets/{unedited}/edit": "There is no report yet",
        "/models": "Stored",
        f"/models/{name}": "is in production",
        f"/models/{name}-unlogged": "The prediction log is off",
        f"/models/{name}/versions/1": "Nothing is trained again",
        f"/models/{name}/compare/1/2": "Scored on",
        "/jobs": "Latest",
        f"/datasets/{dataset}/edit": "Download flagged rows",
    }


@pytest.mark.parametrize("role", OFFERED)
def test_a_key_is_offered_only_what_it_may_do(page, service, pages, role):
    name, refused = new_name(), []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    visit(page, "/", service.call("POST", "/keys", {"name": name, "role": role})["secret"])
    expect(page.get_by_role("banner")).to_contain_text(f"{name} · {role}")
    for address, sign in pages.items():
        page.goto("/healthz")  # so that nothing of the last page is left
        page.goto(f"/#{address}")
        expect(page.get_by_text(sign).first).to_be_visible()
        offered = page.locator("button:enabled:visible:not(.step), a.button.primary:visible").all_inner_texts()
        assert [text for text in offered if not re.match(OFFERED[role], text)] == [], address
    row = page.get_by_role("list", name="Rows").get_by_role("listitem").first
    row.press("r")
    expect(button(row, "Remove")).to_have_attribute("aria-pressed", str(role == "review").lower())
    assert refused == []


def test_a_revoked_key_is_told_from_a_wrong_one(page, service):
    secret = service.call("POST", "/keys", {"name": (name := new_name()), "role": "read"})["secret"]
    service.call("DELETE", f"/keys/{name}")
    page.goto("/")
    give_key(page, secret)
    expect(page.get_by_role("alert")).to_contain_text("has been revoked")
