"""The whole path in Chromium, behind a key, with names that hold HTML and shell syntax."""

import csv
import json
import os
import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.server.console.steps import KEY, button, choose_file, follow, give_key

ACROSS, UP, GRADE, LABEL = "<img src=x onerror=alert(1)>", "it's $(echo up) %{x}", "<u>grade</u>", "<s>kind</s>"
YES, NO = "<b>yes</b>", '<a href="/docs">no</a> &amp;'
GRADES = ["<b>A</b>", "B's &lt;"]
MARKUP = "main :is(b, u, s, script, img[src=x], a[href='/docs'], svg a, tspan[style])"


@pytest.fixture
def table(tmp_path):
    """The label is not last, and the last column is a measurement."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 2)).round(3)
    is_yes = points.sum(axis=1) > 0
    is_yes[np.argsort(-np.abs(points.sum(axis=1)))[5:50:5]] ^= True
    rows = zip(np.where(is_yes, YES, NO), rng.choice(GRADES, 200), rng.integers(0, 3, 200), *points.T, strict=True)
    with (path := tmp_path / "marked.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[LABEL, GRADE, "batch", ACROSS, UP], *rows])
    return path


def expect_only_text(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert page.locator(MARKUP).count() == 0


def marked_datasets(service):
    return [dataset for dataset in service.items("/datasets") if dataset["name"].startswith("marked.csv")]


def test_from_a_file_to_a_prediction(page, service, table):
    give_the_key(page)
    upload = read(page, service, table)
    cancel_training(page, service, upload)
    edit(page, service, upload)
    train_and_look(page, service)
    release(page, service, upload)
    predict(page, service)
    take_the_example(page)


def give_the_key(page):
    policy = page.goto("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    give_key(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("That key is wrong")
    give_key(page, KEY)
    expect(button(page, "Use the example data")).to_be_visible()


def read(page, service, table):
    choose_file(page, button(page, "Choose a file"), table)
    expect(page.get_by_role("alert")).to_contain_text(
        service.send("POST", "/datasets", table.read_bytes()).json()["cause"]
    )
    page.get_by_label("Label column").select_option(label=GRADE)
    button(page, "Read it again").click()
    page.wait_for_url("**/datasets/*")
    expect(page.get_by_label("Kind of batch")).to_be_visible()

    page.get_by_label("Label column").select_option(LABEL)
    page.get_by_label("Kind of batch").select_option("ignored")
    page.get_by_label("Time column").select_option(label=UP)
    button(page, "Apply changes").click()
    expect(page.get_by_role("region", name="Classes")).to_contain_text(NO)
    expect_only_text(page)
    [upload] = marked_datasets(service)
    assert (upload["label"], upload["roles"]) == (LABEL, {"id": None, "group": None, "time": UP})
    expect(page.get_by_role("cell", name=f"{UP} time", exact=True)).to_be_visible()
    assert [column["kind"] for column in upload["columns"]] == ["categorical", "ignored", "numeric", "numeric"]
    return upload


def cancel_training(page, service, upload):
    follow(page, "Train")
    with service.stalled():
        button(page, "Train").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        button(page, "Cancel").click()
        expect(page.get_by_text("The job was cancelled")).to_be_visible()
    assert [job["status"] for job in service.items("/jobs", dataset_id=upload["id"])] == ["cancelled"]


def click_beside_a_flagged_point(page):
    """On the other point that lies nearest to one. Returns that one's place among the flagged."""
    page.locator(".canvas").scroll_into_view_if_needed()
    centres = "all => all.map(one => one.getBoundingClientRect()).map(b => [b.x + b.width / 2, b.y + b.height / 2])"
    others, flagged = (np.array(page.locator(".trace").nth(n).locator(".point").evaluate_all(centres)) for n in (1, -1))
    distances = np.linalg.norm(flagged[:, None] - others, axis=2)
    place, other = np.unravel_index(distances.argmin(), distances.shape)
    page.mouse.click(*others[other].tolist())
    return place


def edit(page, service, upload):
    follow(page, "Edit")
    expect(page.get_by_text("estimated noise")).to_be_visible()
    page.get_by_label("Vote at β").check()
    page.get_by_label("β", exact=True).fill("1.95")
    page.get_by_label("β", exact=True).press("ArrowRight")
    edges = service.call("GET", f"/datasets/{upload['id']}/plot", beta=2)["edges"]
    expect(page.get_by_text(f"Relative neighbourhood graph · {len(edges)} edges")).to_be_visible()
    expect(page.get_by_text("This is a projection of 3 columns")).to_be_visible()
    expect(page.get_by_text("Made by the vote at β = 2")).to_be_visible()  # a new report starts the list afresh
    expect(page.locator("main [aria-busy=true]")).to_have_count(0)

    expect_only_text(page)
    report, *_ = service.items("/edits", source_id=upload["id"])
    plot = service.call("GET", f"/datasets/{upload['id']}/plot", beta=2, edit_id=report["id"])
    clicked = plot["rows"][plot["flagged"][click_beside_a_flagged_point(page)]]
    expect(page.get_by_role("listitem", name=f"Row {clicked}", exact=True)).to_be_focused()

    page.get_by_label("View", exact=True).select_option("columns")
    expect(page.locator(".xtick text").first).to_have_text(re.compile("|".join(map(re.escape, GRADES))))
    assert sorted(page.locator(".xtick text").all_text_contents()) == GRADES
    expect(page.locator(".y-title")).to_have_text(ACROSS)
    expect_only_text(page)
    page.locator(".point").last.hover(force=True)
    expect(page.locator(".tip")).to_contain_text(ACROSS)
    expect_only_text(page)

    assert (report["options"]["beta"], len(marked_datasets(service))) == (2, 1)
    kept, relabelled, *removed = service.items(f"/edits/{report['id']}/rows")
    for flagged, key in (kept, "k"), (relabelled, "l"):
        page.get_by_role("listitem", name=f"Row {flagged['row']}", exact=True).press(key)
    expect_only_text(page)
    button(page, f"Save {len(removed) + 1} changes as a new dataset").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("marked.csv (edited)")
    saved = service.items(f"/edits/{service.items('/edits', source_id=upload['id'])[0]['id']}/rows")
    expected = {relabelled["row"]: relabelled["suggested"]} | {flagged["row"]: None for flagged in removed}
    assert {flagged["row"]: flagged["suggested"] for flagged in saved} == expected


def train_and_look(page, service):
    page.get_by_role("checkbox", name=GRADE).uncheck()
    button(page, "Train").click()
    page.get_by_role("region", name="What each step claims").scroll_into_view_if_needed()
    expect(page.get_by_text(re.compile(r"Step 0 claims \d+"))).to_be_visible()
    version = service.call("GET", "/models/marked/versions/1")
    expect(page.get_by_role("radiogroup", name="Steps")).to_contain_text(version["steps"][0]["scorecard"][0]["feature"])
    expect(page.locator(".hm image")).to_be_visible()
    page.get_by_role("radiogroup", name="Steps").get_by_role("radio").first.press("ArrowDown")
    expect(page.get_by_text(f"Step 1 claims {version['steps'][1]['rows']} of")).to_be_visible()
    shown = page.locator(".confusion tbody td").all_text_contents()
    assert list(map(int, shown)) == np.ravel(version["metrics"]["confusion"]["counts"]).tolist()
    expect(page.get_by_text(f"They are the latest by {UP}.")).to_be_visible()
    interval = version["metrics"]["intervals"]["log_loss"]
    expect(page.locator(".stats").first).to_contain_text(f"{interval['low']:.3f} to {interval['high']:.3f}")
    expect(page.get_by_role("region", name="Lineage")).to_contain_text("2 decided one by one")
    expect(page.get_by_role("region", name="Lineage")).not_to_contain_text("No rows")
    with page.expect_download() as download:
        page.get_by_role("button", name="SQL").click()
    assert (
        download.value.path().read_bytes()
        == service.send("GET", "/models/marked/versions/1/export", format="sql").content
    )
    expect_only_text(page)


def release(page, service, upload):
    def expect_traffic(*parts):
        expect(page.locator(".traffic span")).to_have_text(parts)

    service.train("marked", upload["id"])
    follow(page, "Release or compare")
    expect(button(page, "Roll back")).to_be_disabled()
    follow(page, "Compare versions")
    expect(page.get_by_role("region", name="Differences")).to_contain_text(GRADE)
    button(page, "Set canary").click()
    expect(page.get_by_role("alert")).to_contain_text("adds the feature")
    expect(page.get_by_role("alert")).not_to_contain_text("force")
    page.get_by_label("Canary share").fill("20")
    expect(button(page, "Do it anyway")).to_have_count(0)
    button(page, "Set canary").click()
    button(page, "Do it anyway").click()
    expect_traffic("Version 1 · 80%", "Version 2 · 20%")
    button(page, "Promote version 2").click()
    button(page, "Do it anyway").click()
    expect_traffic("Version 2 · 100%")
    button(page, "Roll back to version 1").click()
    expect_traffic("Version 1 · 100%")
    assert service.call("GET", "/models/marked")["aliases"] == {"production": {"version": 1, "canary": None}}
    expect_only_text(page)


def predict(page, service):
    page.goto("/#/models/marked/versions/2/predict")
    page.get_by_label(GRADE).select_option(GRADES[1])
    for value, label in (-1, NO), (1, YES):
        page.get_by_label(ACROSS).fill(str(value))
        page.get_by_label(UP).fill(str(value))
        page.keyboard.press("Enter")
        expect(page.locator(".answer .tag")).to_have_text(label)
    expect(page.get_by_role("group", name="Each feature's share")).to_contain_text(ACROSS)
    expect_only_text(page)

    button(page, "Copy").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    assert KEY not in command
    reply = subprocess.run(
        command, shell=True, env={"PATH": os.environ["PATH"], "LUNECUT_KEY": KEY}, capture_output=True, check=True
    )
    assert json.loads(reply.stdout) == service.predict("marked", [{GRADE: GRADES[1], ACROSS: 1, UP: 1}], version=2)


def take_the_example(page):
    follow(page, "Jobs")
    expect(page.get_by_role("cell", name="cancelled").last).to_be_visible()
    follow(page, "Datasets")
    button(page, "Use the example data").click()
    expect(page.get_by_label("Label column")).to_have_value("churned")
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_role("link", name=re.compile("^(marked|churn).csv"))).to_have_text(
        ["marked.csv (edited)", "marked.csv"]
    )
