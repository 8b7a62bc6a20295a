"""An expert changes a card, and a validator prints it, in Chromium."""

import numpy as np
from playwright.sync_api import expect

from tests.app.test_expert import SCALE, book, upload
from tests.server.console.steps import button, visit
from tests.service import new_name


def test_from_an_edited_curve_to_a_release_and_a_document(page, service):
    name, dataset = new_name(), upload(service, book(0).replace({"home": {"rent": "<b>rent"}}))
    service.train(name, dataset, max_steps=1, scale=SCALE, exclude=["sex"])
    visit(page, f"/models/{name}/versions/1")
    button(page, "Edit: debt in step 0").click()
    page.get_by_label("debt: points of knot 1", exact=True).fill("-25.5")
    expect(page.get_by_role("img", name="debt: −25.5 at")).to_be_visible()
    button(page, "Edit: home in step 0").click()
    page.get_by_label("home: points of family").fill("7")
    button(page, "Remove: town in step 0").click()
    button(page, "Remove: age in step 0").click()
    button(page, "Undo: age in step 0").click()
    button(page, "Learn the points again").click()

    lines = page.get_by_role("region", name="Line by line")
    expect(lines.get_by_role("row").filter(has_text="debt")).to_contain_text("−25.5")
    expect(lines.get_by_role("row").filter(has_text="family").get_by_role("cell").nth(2)).to_have_text("7")
    second = service.call("GET", f"/models/{name}/versions/2")
    tables = {table["feature"]: table for table in second["steps"][0]["scorecard"]}
    assert tables.keys() == {"age", "debt", "home", "day"} and tables["debt"]["knots"][0]["points"] == -25.5
    author = second["author"]
    assert author and [change["author"] for change in second["lineage"]["changes"]] == [author] * 3

    later = book(1).assign(old=np.random.default_rng(0).random(1500).round(3))
    later = upload(service, later.replace({"home": {"rent": "<b>rent"}}))
    page.goto(f"/#/models/{name}/versions/2")
    expect(page.get_by_text("Fixed: debt in step 0, home in step 0.")).to_be_visible()
    against = page.get_by_role("region", name="Against another model")
    against.get_by_label("Dataset").select_option(later)
    against.get_by_label("Column of its scores").select_option("old")
    button(page, "Release version 2").click()
    expect(page.get_by_role("region", name="History of releases")).to_contain_text("Set to version 2")

    assert page.pdf().startswith(b"%PDF")
    page.emulate_media(media="print")
    printed, [missing] = page.locator("main").inner_text(), [one for one in second["lines"] if one["feature"] == "age"]
    shown = [second["lineage"]["dataset_digest"], "Removed by hand", f"fixed by {author}", "Validated by", "<b>rent"]
    shown += [f"{second['metrics'][figure]:.3f}" for figure in ("gini", "ks")]
    assert [text for text in shown if text not in printed] == [] and "Learn the points again" not in printed
    row = page.get_by_role("group", name="age in step 0").get_by_role("row").filter(has_text="missing")
    assert row.get_by_role("cell").nth(2).inner_text() == str(missing["missing"]["rows"])
    assert page.get_by_role("group", name="Score bands").get_by_role("row").count() == 11


def test_a_table_is_added_and_then_compared_with_none(page, service):
    frame = book(0, 400)
    name, dataset = new_name(), upload(service, frame.assign(label=np.where(frame.debt > 0, "bad", "good")))
    service.train(name, dataset, max_steps=1, max_tables=1)
    visit(page, f"/models/{name}/versions/1")
    for feature in ("day", "sex", "town"):
        page.get_by_label("Feature to add to step 0").select_option(feature)
        button(page, "Add a table to step 0").click()
    button(page, "Undo: town in step 0").click()
    page.get_by_label("day: points of knot 2").fill("12")
    page.get_by_label("sex: points of f", exact=True).fill("-3")
    button(page, "Learn the points again").click()
    added = page.get_by_role("region", name="Line by line").get_by_role("row").filter(has_text="sex")
    expect(added.get_by_role("cell").nth(1)).to_have_text("–")
    expect(added.get_by_role("cell").nth(2)).to_have_text("−3")
    tables = {one["feature"]: one for one in service.call("GET", f"/models/{name}/versions/2")["steps"][0]["scorecard"]}
    assert [knot["points"] for knot in tables["day"]["knots"]] == [0, 12] and "town" not in tables
