"""Scorecards, the operating point and reasons, in Chromium."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.learning.training.test_texts import QUEUES, tickets
from tests.server.console.steps import button, follow, turn_to, visit
from tests.service import as_csv, new_name


def applications(seed, rows=1200):
    rng = np.random.default_rng(seed)
    debt, town, is_late = rng.gamma(2, 2000, rows).round(), rng.integers(0, 100, rows), rng.random(rows) < 0.2
    filler = [" ".join(rng.choice(["we", "need", "a", "new", "car", "roof", "soon", "for", "work"], 7)) for _ in debt]
    risk = debt / 2000 + (town - 50) / 12 + 4 * is_late + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "debt": debt,
            "town": [f"<b>town {number}</b>" for number in town],
            "note": np.char.add(filler, np.where(is_late, " overdue", "")),
            "label": np.where(risk > 6, "bad", "good"),
        }
    )


def test_from_options_to_a_scorecard_a_decision_and_reasons(page, service):
    name = new_name()
    first = service.upload(as_csv(applications(0)), text="note")["id"]
    second = service.upload(as_csv(applications(1)), like=first, name=name)["id"]
    visit(page, f"/datasets/{first}/train")
    page.get_by_label("Model name").fill(name)
    page.get_by_label("Flag it").select_option("min_recall")
    page.get_by_label("Least recall").fill("90")
    for title in ("Learn from more datasets", "Curves that may not turn back", "Options"):
        page.get_by_text(title, exact=True).click()
    page.get_by_role("checkbox", name=name).check()
    page.get_by_label("As debt grows").select_option("rises_with")
    page.get_by_label("Max tables").fill("3")
    button(page, "Train").click()
    cards = page.get_by_role("region", name="Scorecards")
    expect(cards).to_be_visible()
    version = service.call("GET", f"/models/{name}/versions/1")
    options = version["options"]
    assert (options["decision"]["min_recall"], options["monotone"]["rises_with"]) == (0.9, ["debt"])
    assert (options["max_tables"], version["lineage"]["further_datasets"][0]["dataset_id"]) == (3, second)

    tables = {table["feature"]: table for table in version["steps"][0]["scorecard"]}
    drawn = [float(text.replace("−", "-")) for text in cards.locator(".height").all_text_contents()]
    assert drawn == pytest.approx([knot["points"] for knot in tables["debt"]["knots"]], abs=0.06)
    expect(cards).to_contain_text("overdue")
    towns = cards.get_by_role("listitem").filter(has_text="<b>town")
    listed = sum(len(group["values"]) for group in tables["town"]["groups"])
    assert towns.locator("bdi").count() < listed
    towns.get_by_role("button", name=re.compile("Show all|more")).click()
    assert towns.locator("bdi").count() >= listed and page.locator("main b").count() == 0

    point = service.call("GET", f"/models/{name}/versions/1/decisions")["points"][40]
    page.get_by_label("Rows to flag").fill("40")
    expect(page.get_by_role("region", name="Operating point")).to_contain_text(f"{round(100 * point['recall'], 1):g}%")
    button(page, "Save as a new version").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}, version 2")
    assert service.call("GET", f"/models/{name}/versions/2")["decision"]["threshold"] == point["threshold"]
    expect(page.get_by_label("Rows to flag")).to_have_value("40")

    follow(page, "Try a prediction")
    page.get_by_label("note").fill("the roof is overdue")
    page.get_by_label("Reasons for").select_option("bad")
    why = page.get_by_role("region", name="Why")
    expect(why).to_contain_text("What speaks most for bad")
    expect(why.get_by_role("row").nth(1)).to_contain_text("the roof is overdue")


def test_a_routers_words_are_searched_listed_and_named(page, service):
    name, (frame, labels) = new_name(), tickets(900, QUEUES)
    service.train(name, service.upload(as_csv(frame.assign(label=labels)))["id"])
    visit(page, f"/models/{name}/versions/1")
    cards = page.get_by_role("region", name="Scorecards")
    expect(cards.locator("details.scorecard")).to_have_count(len(QUEUES))
    first = cards.get_by_role("listitem").first
    first.get_by_role("button", name=re.compile("Show all|more")).click()
    (table,) = service.call("GET", f"/models/{name}/versions/1")["steps"][0]["scorecard"]
    assert first.locator("bdi").all_text_contents() == [word for group in table["groups"] for word in group["values"]]
    steps = page.get_by_role("radiogroup", name="Steps")
    expect(steps.get_by_role("radio")).to_have_count(len(QUEUES))  # one pass at a time
    steps.get_by_role("radio").last.check()
    button(page, "Next").click()
    expect(page.get_by_label("Steps shown")).to_have_value(str(len(QUEUES)))
    expect(steps.locator(".step:has(:checked)")).to_contain_text("from the scorecard of step 0")
    cards.get_by_role("searchbox").fill("Guitar")
    expect(cards.locator("details.scorecard h3").first).to_contain_text("GUITAR")
    expect(cards.get_by_role("listitem").first.locator("bdi").first).to_have_text("guitar")

    follow(page, "Try a prediction")
    page.get_by_label("body").fill("my giutar guitarr")
    button(page, "Predict").click()
    expect(page.get_by_role("group", name="The words of body").get_by_role("row").nth(1)).to_contain_text("guitarr")

    export = service.call("GET", f"/models/{name}/versions/1/export")
    one, other = (step["label"] for step in export["steps"][:2])
    for step in export["steps"]:
        step["label"] = {one: other, other: one}.get(step["label"], step["label"])
    service.call("POST", f"/models/{name}/import", export)
    turn_to(page, f"/models/{name}/compare/1/2")
    expect(page.locator("li.step")).to_have_count(2 * len(QUEUES))
    expect(page.locator(".paired h3").first).to_have_text(f"Steps 0 and 1: points towards {export['classes'][one]}")


def test_a_version_without_its_dataset_is_offered_those_with_its_columns(page, service, example_export):
    name, dataset = new_name(), service.upload()
    service.call("POST", f"/models/{name}/import", json.loads(example_export) | {"about": {}})
    visit(page, f"/models/{name}/versions/1")
    page.get_by_role("region", name="What each step claims").scroll_into_view_if_needed()
    page.get_by_label("Dataset to draw").select_option(dataset["id"])
    expect(page.get_by_text("of the 1,000 rows left")).to_be_visible()


def test_an_import_is_offered_a_threshold(page, service, example_export):
    name = new_name()
    service.call("POST", f"/models/{name}/import", example_export)
    visit(page, f"/models/{name}/versions/1")
    page.get_by_label("Class to flag").select_option("yes")
    page.get_by_label("Threshold").fill("20")
    button(page, "Save as a new version").click()
    expect(page.get_by_text("a row is yes when the chance of that is 20% or more")).to_be_visible()
    button(page, "Save without a decision").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}, version 3")
    assert service.call("GET", f"/models/{name}/versions/3")["decision"] is None
