"""The prediction log on a model's page, in Chromium."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.prediction_log.test_outcomes import APRIL, MAY, snapshot
from tests.server.console.steps import button, choose_file, follow, visit
from tests.service import as_csv, new_name


@pytest.fixture
def name(service, trained_export):
    name, table = new_name(), as_csv(pd.concat(map(snapshot, (1, 2, 3))))
    export = trained_export("members by month", table, {"id": "member", "time": "month"})
    service.call("POST", f"/models/{name}/import", export)
    service.call("PUT", f"/models/{name}/log", {"keep_days": 90})
    return name


def test_outcomes_are_sent_by_their_columns_and_become_a_dataset(page, service, name, tmp_path):
    service.call("POST", f"/models/{name}/predict", as_csv(pd.concat([APRIL, MAY])))
    outcomes = pd.concat([APRIL, APRIL[:1].assign(member="nobody")])[["member", "month", "status"]]
    (file := tmp_path / "april.csv").write_bytes(as_csv(outcomes.set_axis(["member", "as of", "<b>truth</b>"], axis=1)))
    visit(page, f"/models/{name}")
    choose_file(page, button(page, "Send outcomes"), file)
    button(page, "Send").click()
    expect(page.get_by_label("Column of the true label")).to_be_focused()
    page.get_by_label("Column of the true label").fill("<b>truth</b>")
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("predicted more than once")
    page.get_by_label("Time column").fill("as of")
    button(page, "Send").click()
    expect(page.get_by_text("Took 61 outcomes, of which 60 matched a prediction.")).to_be_visible()

    page.get_by_label("Period", exact=True).select_option("month")
    page.get_by_label("Metric").select_option("accuracy")
    (item,) = service.items(f"/models/{name}/performance", every="month")
    row = page.get_by_role("row", name=f"{pd.Timestamp(item['since']):%B %Y}")
    expect(row).to_contain_text("60 (50%)")
    expect(row).to_contain_text(f"{round(100 * item['metrics']['accuracy'], 1):g}%")

    button(page, "Make a dataset").click()
    page.get_by_label("Name").fill("april")
    button(page, "Make the dataset").click()
    expect(page.get_by_role("heading", name="april")).to_be_visible()


def test_corrections_come_with_the_word_that_the_rest_was_right(page, service, name, tmp_path):
    service.call("POST", f"/models/{name}/predict", as_csv(APRIL))
    (file := tmp_path / "corrections.csv").write_bytes(as_csv(APRIL[:2]))
    visit(page, f"/models/{name}")
    choose_file(page, button(page, "Send outcomes"), file)
    page.get_by_label("These are only the corrections").check()
    button(page, "Send").click()
    expect(page.get_by_text("58 other predictions now count as right")).to_be_visible()


def test_the_log_is_paused_shortened_and_turned_off_and_a_trial_is_not_in_it(page, service, name):
    visit(page, f"/models/{name}")
    follow(page, "Try a prediction")
    expect(page.get_by_role("region", name="Why")).to_contain_text("visits")
    assert service.call("GET", f"/models/{name}/log")["predictions"] == 0
    page.go_back()
    button(page, "Log settings").click()
    button(page, "Pause the log").click()
    expect(page.get_by_text("The log is paused, and keeps 90 days")).to_be_visible()
    button(page, "Log settings").click()
    page.get_by_label("Days to keep").fill("45")
    button(page, "Save").click()
    expect(page.get_by_text("The log is paused, and keeps 45 days")).to_be_visible()
    button(page, "Log settings").click()
    button(page, "Turn the log off").click()
    button(page, "Delete").click()
    expect(button(page, "Turn the log on")).to_be_visible()
