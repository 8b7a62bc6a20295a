"""A model's page, from an empty log to a promotion on live rows, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.app.test_gate import LATER, PAST
from tests.server.console.steps import button, choose_file, visit
from tests.service import as_csv, eventually, new_name

DEBT = "<b>debt</b>"


def test_a_challenger_wins_on_live_rows(page, service, tmp_path):
    name, later = new_name(), LATER.rename(columns={"debt": DEBT})
    past = service.upload(as_csv(PAST.rename(columns={"debt": DEBT})), id="loan_id")["id"]
    service.train(name, past, max_tables=1)
    service.train(name, past)
    visit(page, f"/models/{name}")
    expect(page.get_by_text("It has answered no rows yet")).to_be_visible()
    button(page, "Turn the log on").click()
    expect(page.get_by_text("No prediction was logged")).to_be_visible()
    button(page, "Set shadow").click()
    rival = page.get_by_role("region", name="Champion against challenger")
    expect(rival).to_contain_text("No logged row with an outcome")

    service.call("POST", f"/models/{name}/predict", as_csv(later.assign(**{DEBT: later[DEBT] + 1})))
    eventually(lambda: service.call("GET", f"/models/{name}/log")["predictions"])
    page.reload()
    expect(page.locator(".stats")).to_contain_text("ROC AUC, estimated")
    expect(page.get_by_role("region", name="Drift")).to_contain_text(f"{DEBT} is spread otherwise")
    expect(page.locator(".bars .point")).to_have_count(2)

    (outcomes := tmp_path / "outcomes.csv").write_bytes(as_csv(later[["loan_id", "label"]]))
    choose_file(page, button(page, "Send outcomes"), outcomes)
    button(page, "Send").click()
    expect(rival).to_contain_text("On the same 3,000 rows")
    champion = service.call("GET", f"/models/{name}/performance")["items"][0]["metrics"]
    expect(page.locator(".stats")).to_contain_text(f"{champion['roc_auc']:.3f}")
    expect(page.locator(".errorbar path")).to_have_count(2)
    assert page.locator("main b").count() == 0

    page.get_by_label("Condition").select_option("roc_auc")
    button(page, "Release version 2").click()
    expect(page.get_by_text("Version 2 is in production")).to_be_visible()
    assert service.call("GET", f"/models/{name}")["aliases"] == {"production": {"version": 2, "canary": None}}


@pytest.fixture(scope="module")
def rivals(service):
    """The exports of a version without `debt` and of a better one with it, and a later dataset."""
    name, past = new_name(), service.upload(as_csv(PAST), id="loan_id")["id"]
    numbers = service.train(name, past, exclude=["debt"]), service.train(name, past)
    later = LATER.assign(sex=["<b>f</b>", "m", "m"] * 1000, old=LATER.debt.round())
    exports = [service.send("GET", f"/models/{name}/versions/{number}/export").content for number in numbers]
    return exports, service.upload(as_csv(later), like=past)["id"]


@pytest.fixture
def name(service, rivals):
    name = new_name()
    for export in rivals[0]:
        service.call("POST", f"/models/{name}/import", export)
    return name


@pytest.mark.parametrize("stale", ["End the canary: all to version 1", "Set shadow"])
def test_a_page_left_open_undoes_no_colleagues_release(page, service, name, stale):
    path = f"/models/{name}/aliases/production"
    service.call("PUT", path, {"version": 1, "canary": {"version": 2, "share": 0.1}}, force=True)
    service.call("POST", f"/models/{name}/import", service.send("GET", f"/models/{name}/versions/1/export").content)
    visit(page, f"/models/{name}")
    page.get_by_label("Version", exact=True).select_option("3")
    button(page, "End the canary: all to version 1").wait_for()
    service.call("PUT", path, {"version": 2}, force=True)
    button(page, stale).click()
    expect(page.get_by_role("alert")).to_contain_text("changed meanwhile")
    expect(button(page, "Roll back to version 1")).to_be_visible()
    assert service.call("GET", f"/models/{name}")["aliases"] == {"production": {"version": 2, "canary": None}}


def test_a_challenger_that_adds_a_column_goes_from_shadow_to_canary_to_release(page, service, name):
    service.call("PUT", f"/models/{name}/log", {})
    service.call("PUT", f"/models/{name}/aliases/production", {"version": 1, "shadow": 2})
    approved = LATER.income > LATER.income.median()
    service.call("POST", f"/models/{name}/predict", as_csv(LATER))
    service.call("POST", f"/models/{name}/outcomes", as_csv(LATER.loc[approved, ["loan_id", "label"]]))
    visit(page, f"/models/{name}")
    rival = page.get_by_role("region", name="Champion against challenger")
    expect(rival).to_contain_text("they can release none")
    expect(button(page, "Release version 2")).to_have_count(0)

    service.call("POST", f"/models/{name}/outcomes", as_csv(LATER.loc[~approved, ["loan_id", "label"]]))
    button(page, "Set canary").click()
    button(page, "Do it anyway").click()
    button(page, "End the canary: all to version 1").wait_for()
    expect(rival).to_contain_text("On the same 3,000 rows")
    button(page, "Release version 2").click()
    expect(rival).to_contain_text("adds the feature 'debt'")
    button(page, "Do it anyway").click()
    expect(page.get_by_text("Version 2 is in production")).to_be_visible()


def test_a_version_is_judged_by_group_and_against_another_model(page, name, rivals):
    visit(page, f"/models/{name}/versions/2")
    groups, against = (page.get_by_role("region", name=title) for title in ("By group", "Against another model"))
    groups.get_by_label("Dataset").select_option(rivals[1])
    groups.get_by_label("Column").select_option("sex")
    expect(groups.get_by_role("row", name="<b>f</b>")).to_contain_text("1,000")
    against.get_by_label("Dataset").select_option(rivals[1])
    against.get_by_label("Column of its scores").select_option("old")
    expect(against.get_by_role("row", name="ROC AUC")).to_contain_text("better")
