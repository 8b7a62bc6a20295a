"""Every page in Chromium: it fits a desk and a phone, and offers each role what it may do and nothing else."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.server.console.steps import button, give_key, turn_to, visit
from tests.service import as_csv, new_name

# Every other button must be unseen or disabled. So a new one fails here until it is hidden, or found to be harmless.
READING = "Skip to|Forget key|Download|Show |Previous|Next|Go on to|Predict|Copy|Choose a file|JSON|Text|SQL|ONNX|Print"
OFFERED = {"read": READING, "review": f"{READING}|Keep|Remove|Relabel|Note|Undo"}
ID, YEARS = "application_id", "years_with_the_current_employer_at_the_time_of_application"
# A dataset's own columns may be any number, so their table alone may scroll. Plotly measures its own texts.
MISFITS = """() => {
  const parts = document.querySelectorAll("body *:not(svg, svg *, .canvas, .canvas *, [aria-label='First rows'] *)");
  const misfits = (part) => {
    const [box, frame] = [part, part.parentNode.closest(".card, body")].map((one) => one.getBoundingClientRect());
    const isCut = getComputedStyle(part).overflowX !== "visible" && part.scrollWidth > part.clientWidth + 1;
    const isCramped = part.matches("button, select") && (box.height < 24 || part.scrollHeight > box.height + 1);
    const isOutside = box.width > 0 && (box.left < frame.left - 1 || box.right > frame.right + 1);
    return isOutside || isCramped || (isCut && !part.matches("input, select"));
  };
  const found = [...parts].filter((part) => part.checkVisibility()  && misfits(part));
  const isWide = document.documentElement.scrollWidth > document.documentElement.clientWidth;
  return [...(isWide ? ["the page"] : []), ...found.map((part) => part.outerHTML.slice(0, 150))];
}"""


def applications(rows=300):
    """With long names, dates and times."""
    rng = np.random.default_rng(0)
    years, days, contract = rng.integers(0, 30, rows), rng.uniform(0, 900, rows), rng.integers(0, 2, rows)
    is_bad = (days / 60 - years / 8 + 2 * contract + rng.logistic(size=rows) / 2 > 8) ^ (np.arange(rows) % 40 == 0)
    contracts = np.array(["Permanent contract, full time", "Temporary_agency_or_seasonal_contract_without_guarantee"])
    return pd.DataFrame(
        {
            ID: [f"APPLICATION-2024-{row:012}" for row in range(rows)],
            YEARS: years,
            "last_contact_at": (pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).round("s"),
            "Kind of the employment contract": contracts[contract],
            "repayment_outcome": np.where(is_bad, "defaulted_within_the_first_twelve_months", "repaid as agreed"),
        }
    )


@pytest.fixture(scope="module")
def pages(service):
    """Each one's address, and something that it shows only once it is whole."""
    frame, name = applications(), f"consumer_credit_application_scorecard_{new_name()}"
    dataset, unedited = (service.upload(as_csv(frame), name=f"{name}.csv", id=ID, time="")["id"] for _ in range(2))
    report = service.edit(dataset, report_only=True)["edit_id"]
    service.call("POST", f"/edits/{report}/decisions", {"row": 1, "action": "keep"})  # so that it shows an estimate
    good = {"class": "repaid as agreed"}
    scale, monotone = good | {"score": 600, "odds": 50, "double": 20}, good | {"falls_with": ["last_contact_at"]}
    service.train(name, dataset, scale=scale, monotone=monotone)  # a date with points by weekday would never tip
    export = service.send("GET", f"/models/{name}/versions/1/export").content
    for model in (name, f"{name}-unlogged"):
        service.call("POST", f"/models/{model}/import", export)
    service.call("PUT", f"/models/{name}/log", {})
    service.call("PUT", f"/models/{name}/aliases/production", {"version": 1, "shadow": 2})
    service.call("POST", f"/models/{name}/predict", as_csv(frame))
    service.call("POST", f"/models/{name}/outcomes", as_csv(frame[[ID, "repayment_outcome"]]))
    return {
        "/models": "Stored",
        "/": "Stored",
        f"/datasets/{dataset}": "First rows",
        f"/datasets/{dataset}/train": re.compile("First rows|Columns to learn from"),
        f"/models/{name}": "By period",
        f"/models/{name}-unlogged": "The prediction log is off",
        f"/models/{name}/versions/1": "Nothing is trained again",
        f"/models/{name}/versions/1/predict": re.compile(r"^\d\d:\d\d:\d\d$"),  # the time at which its date tips
        f"/models/{name}/compare/1/2": "On the same 300 rows",
        "/jobs": "Latest",
        f"/datasets/{unedited}/edit": "There is no report yet",
        f"/datasets/{dataset}/edit": "Download flagged rows",
    }


def test_every_page_fits_a_desk_and_a_phone(page, pages):
    visit(page, "/jobs")
    for address, sign in pages.items():
        if sign == "There is no report yet":
            continue  # a key that may write would make one
        turn_to(page, address)
        expect(page.get_by_text(sign).first).to_be_visible()
        page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
        expect(page.locator("details > .stack:empty")).to_have_count(0)
        for width in (375, 1280):
            page.set_viewport_size({"width": width, "height": 720})
            assert page.evaluate(MISFITS) == [], (address, width)


@pytest.mark.parametrize("role", OFFERED)
def test_a_key_is_offered_only_what_it_may_do(page, service, pages, role):
    name, refused = new_name(), []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    visit(page, "/", service.call("POST", "/keys", {"name": name, "role": role})["secret"])
    expect(page.get_by_role("banner")).to_contain_text(f"{name} · {role}")
    for address, sign in pages.items():
        turn_to(page, address)
        expect(page.get_by_text(sign).first).to_be_visible()
        offered = page.locator("button:enabled:visible, a.button.primary:visible").all_inner_texts()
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
