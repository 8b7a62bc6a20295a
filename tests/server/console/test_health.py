"""A model's page, from an empty log to a promotion on live evidence, in Chromium."""

from playwright.sync_api import expect

from tests.app.test_gate import LATER, PAST
from tests.app.test_scoring import as_csv
from tests.server.console.steps import button, choose_file, visit
from tests.service import eventually, new_name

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
    expect(rival).to_contain_text("On the same 3,000 rows")
    champion = service.call("GET", f"/models/{name}/performance")["items"][0]["metrics"]
    expect(page.locator(".stats")).to_contain_text(f"{champion['roc_auc']:.3f}")
    expect(page.locator(".errorbar path")).to_have_count(2)
    assert page.locator("main b").count() == 0

    page.get_by_label("Condition").select_option("roc_auc")
    button(page, "Release version 2").click()
    expect(page.get_by_text("Version 2 is in production")).to_be_visible()
    assert service.call("GET", f"/models/{name}")["aliases"] == {"production": {"version": 2, "canary": None}}
