"""Choosing a decision, rows in doubt, and trying a prediction, in Chromium."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.test_doubt import LATER, PAST, PERSON
from tests.server.console.steps import button, choose_file, follow, hold, visit
from tests.service import as_csv, new_name


@pytest.fixture(scope="module")
def dataset(service):
    frame = PAST[:600].assign(office=[f"no {row % 60}" for row in range(600)])
    return service.upload(as_csv(frame), id="ticket", label="label")["id"]


@pytest.fixture(scope="module")
def router(service, dataset):
    service.train(name := new_name(), dataset)
    return name


def test_from_a_least_accuracy_to_the_rows_for_a_person(page, service, dataset):
    visit(page, f"/datasets/{dataset}/train")
    page.get_by_label("Model name").fill(name := new_name())
    page.get_by_label("Flag it").select_option("min_accuracy")
    expect(page.get_by_label("Class to flag")).to_be_hidden()
    page.get_by_label("Least accuracy").fill("85")
    button(page, "Train").click()
    expect(page.get_by_text(f"Any other row is labelled “{PERSON}”")).to_be_visible()
    expect(page.get_by_role("region", name="Lineage")).to_contain_text(f"otherwise {PERSON}, min_accuracy 0.85")

    point = service.call("GET", f"/models/{name}/versions/1/decisions")["answering"][5]
    page.get_by_label("Rows to answer").fill("5")
    expect(page.get_by_role("region", name="Operating point")).to_contain_text(f"{round(100 * point['share'], 1):g}%")
    page.get_by_label("Label of the rows in doubt").fill("cards")
    button(page, "Save as a new version").click()
    expect(page.get_by_role("alert")).to_contain_text("To go on, change “Label of the rows in doubt”")
    page.get_by_label("Label of the rows in doubt").fill("<b>Ann</b>")
    button(page, "Save as a new version").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}, version 2")
    saved = service.call("GET", f"/models/{name}/versions/2")["decision"]
    assert saved == {"threshold": point["threshold"], "otherwise": "<b>Ann</b>"}
    follow(page, "Try a prediction")
    expect(page.get_by_role("region", name="Prediction")).to_contain_text("<b>Ann</b>only")

    service.call("PUT", f"/models/{name}/log", {})
    labels = service.call("POST", f"/models/{name}/predict", as_csv(LATER[:50].assign(office="no 1")))["labels"]
    page.goto(f"/#/models/{name}")
    expect(page.get_by_role("term").filter(has_text="Share answered")).to_be_visible()
    expect(page.get_by_label("Metric", exact=True)).to_have_value("roc_auc")
    button(page, "Rows for a person").click()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert pd.read_csv(download.value.path())["label"].tolist() == [PERSON] * labels.count(PERSON) != []


def test_the_class_that_is_saved_is_the_one_that_is_shown(page, service, router):
    visit(page, f"/models/{router}/versions/1")
    expect(page.get_by_label("Rows to flag")).to_be_visible()
    first, last = (
        name for name in ("billing", "cards", "loans") if name != page.get_by_label("Class to flag").input_value()
    )
    held = hold(page, "**/decisions?*")
    page.get_by_label("Class to flag").select_option(first)
    request = held()
    expect(button(page, "Save as a new version")).to_be_hidden()
    page.get_by_label("Class to flag").select_option(last)
    request.continue_()
    expect(page.get_by_text(f"of all {last} are caught")).to_be_visible()
    expect(page.get_by_label("Class to flag")).to_have_value(last)
    button(page, "Save as a new version").click()
    expect(page.get_by_text(f"a row is {last} when the chance")).to_be_visible()


def test_unseen_categories_are_told_and_the_typed_row_is_kept(page, router, tmp_path):
    visit(page, f"/models/{router}/versions/1/predict")
    page.get_by_label("length", exact=True).fill("3.25")
    page.get_by_label("office", exact=True).fill("Nr. 7")
    button(page, "Predict").click()
    warning = "Training never saw the category in office"
    expect(page.get_by_role("region", name="Prediction")).to_contain_text(f"{warning} (1 row)")
    follow(page, "Steps and metrics")
    follow(page, "Try a prediction")
    expect(page.get_by_label("length", exact=True)).to_have_value("3.25")
    expect(page.get_by_role("region", name="Prediction")).to_contain_text(warning)

    (path := tmp_path / "new.csv").write_bytes(as_csv(LATER[:3].assign(office=["Nr. 7", "no 7", "Nr. 8"])))
    choose_file(page, button(page, "Choose a file"), path)
    expect(page.get_by_role("region", name="A whole file")).to_contain_text(f"{warning} (2 rows)")


def test_a_refused_value_is_told_in_plain_words(page, dataset):
    visit(page, f"/datasets/{dataset}/train")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Max steps").fill("0")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_have_text("The number must be at least 1. To go on, change “Max steps”.")
