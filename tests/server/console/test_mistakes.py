"""Refusals, corrections and slips in Chromium, on Postgres."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.console.steps import (
    PREDICT_KEY,
    button,
    choose_file,
    come_back_online,
    follow,
    give_key,
    lose_reply,
    visit,
)
from tests.service import TINY, new_name


@pytest.fixture
def model(service, example_export):
    name = new_name()
    for _ in range(4):
        service.call("POST", f"/models/{name}/import", example_export)
    return name


def expect_field_for_refusal(page, name):
    expect(page.get_by_role("alert")).to_contain_text(f"“{name}”")
    expect(page.get_by_role("alert")).not_to_contain_text(re.compile(r"=|\^"))
    expect(page.locator("[aria-invalid=true]:focus-within")).to_be_visible()


def test_each_refusal_of_a_file_opens_its_field_and_a_correction_spares_what_is_in_use(page, service, tmp_path):
    table, other = tmp_path / f"{new_name()}.csv", tmp_path / "other.csv"
    lines = (
        f"{row or 'n.k.'},{['Yes', 'yes', 'no'][row % 3]},{'ab'[row % 2]},u{row}@example.com\n" for row in range(800)
    )
    table.write_text("age,paid,plan,email\n" + "".join(lines))
    other.write_bytes(TINY)

    def readings():
        return [(each["name"], each["label"]) for each in service.items("/datasets") if table.name in each["name"]]

    visit(page, "/")
    choose_file(page, button(page, "Choose a file"), table)
    for name, choice in ("Label column", "paid"), ("Similar labels", "merge"):
        expect_field_for_refusal(page, name)
        page.get_by_label(name).select_option(label=choice)
        button(page, "Read it again").click()
    expect_field_for_refusal(page, "Read as numbers")
    page.get_by_role("group", name="Read as numbers").get_by_label("age").check()
    button(page, "Read it again").click()
    page.wait_for_url("**/datasets/*")

    page.reload()
    page.get_by_label("Label column").select_option("plan")
    choose_file(page, button(page, "Apply changes"), other)
    expect(page.get_by_role("alert")).to_contain_text("This is not the file")
    choose_file(page, page.get_by_role("link", name="Edit", exact=True), table)
    expect(page.get_by_text("estimated noise")).to_be_visible()
    expect(page.get_by_text("2 classes of plan")).to_be_visible()
    assert readings() == [(table.name, "plan")]

    page.get_by_label("Max neighbors").fill("0")
    button(page, "Find again").click()
    expect_field_for_refusal(page, "Max neighbors")
    follow(page, "Read")
    page.get_by_label("Label column").select_option("paid")
    button(page, "Apply changes").click()
    expect_field_for_refusal(page, "Similar labels")
    page.get_by_label("Similar labels").select_option(label="merge")
    button(page, "Apply changes").click()
    expect(page.get_by_text("2 classes of paid")).to_be_visible()
    assert readings() == [(f"{table.name} (reading 2)", "paid"), (table.name, "plan")]


def test_training_outlasts_a_lost_connection_and_a_reload(page, service):
    oldest, dataset = (service.upload(TINY, name=new_name()) for _ in range(2))
    for _ in range(100):
        service.upload(b"other,y\n1,a\n2,b\n")
    visit(page, f"/datasets/{dataset['id']}/train")
    expect(page.get_by_label("Score on")).to_contain_text(oldest["name"])
    with service.stalled():
        lose_reply(page, "**/versions")
        button(page, "Train").click()
        come_back_online(page)
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.reload()
        expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{dataset['name']}, version 1")
    assert len(service.items("/jobs", dataset_id=dataset["id"])) == 1


def test_a_release_does_what_its_buttons_say(page, service, model):
    path = f"/models/{model}/aliases/production"
    for target in {"version": 4}, {"version": 2}, {"version": 2, "canary": {"version": 3, "share": 0.1}}:
        service.call("PUT", path, target)
    visit(page, f"/models/{model}/versions/3/predict")
    expect(page.locator(".heading .badge")).to_have_text(["production canary", "imported"])
    follow(page, model)
    expect(button(page, "Promote version 3")).to_be_visible()
    button(page, "End the canary: all to version 2").click()
    button(page, "Roll back to version 4").click()
    button(page, "Roll back to version 1").dispatch_event("click", {"detail": 2})  # the end of a slow double click
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert service.call("GET", path)["version"] == 4

    page.get_by_label("Alias", exact=True).fill("2nd")
    page.keyboard.press("Tab")
    expect_field_for_refusal(page, "Alias")


def test_a_predict_key_predicts_and_a_slip_is_not_taken_for_a_gap(page, model, tmp_path):
    page.goto("/")
    give_key(page, PREDICT_KEY)
    follow(page, model)
    expect(page.get_by_role("link", name="Datasets")).to_be_hidden()
    follow(page, "Version 2")
    expect(page.get_by_text("the row counts as a real request")).to_be_visible()
    button(page, "Predict").click()
    expect(page.locator(".answer")).to_be_visible()
    page.get_by_label("support_calls").fill("2")
    page.keyboard.press("Tab")
    expect(page.get_by_text("the row counts as a real request")).to_be_visible()  # and a half-typed one is not sent
    page.get_by_label("months").press_sequentially("1o\n")
    expect(page.get_by_role("alert")).to_contain_text("“1o” in months is not a number")
    expect(page.locator(".answer")).to_have_count(0)
    page.get_by_label("months").fill("10")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_be_visible()

    (table := tmp_path / "new.csv").write_text("months,monthly_charge,support_calls,contract\nten,9.5,4,monthly\n")
    choose_file(page, button(page, "Choose a file"), table)
    expect_field_for_refusal(page, "Read as numbers")
    page.get_by_role("group", name="Read as numbers").get_by_label("months").check()
    with page.expect_download() as download:
        button(page, "Read it again").click()
    assert len(download.value.path().read_text().splitlines()) == 2


def test_an_answer_about_one_label_column_does_not_carry_over_to_another(page, service, tmp_path):
    table = tmp_path / f"{new_name()}.csv"
    lines = (f"{row},{['NA', 'EU'][row % 2]},{['web', 'shop', 'N/A'][row % 3]}\n" for row in range(60))
    table.write_text("size,region,channel\n" + "".join(lines))
    visit(page, "/")
    choose_file(page, button(page, "Choose a file"), table)
    expect_field_for_refusal(page, "Missing labels")
    expect(page.get_by_label("Label column").get_by_role("option", name="region")).to_be_attached()
    page.get_by_label("Missing labels").select_option(label="skip")
    button(page, "Read it again").click()
    expect(page.get_by_text("2 classes of channel")).to_be_visible()

    page.get_by_label("Label column").select_option("region")
    button(page, "Apply changes").click()
    expect_field_for_refusal(page, "Missing labels")
    page.get_by_label("Missing labels").select_option(label="keep")
    button(page, "Apply changes").click()
    expect(page.get_by_text(re.compile("^60 rows .* 2 classes of region"))).to_be_visible()


def test_a_correction_can_be_applied_from_where_it_is_made_and_is_not_dropped_unasked(page, service):
    lines = (",".join([*(str(row * column % 7) for column in range(1, 41)), "ab"[row % 2]]) for row in range(20))
    header = ",".join(f"c{column}" for column in range(41))
    dataset = service.upload("\n".join([header, *lines]).encode(), name=new_name())
    visit(page, f"/datasets/{dataset['id']}")
    page.get_by_label("Label column").select_option("c3")
    expect(button(page, "Apply changes")).to_be_in_viewport()
    page.get_by_role("link", name="Jobs").click()
    button(page, "Stay").click()
    page.wait_for_url(f"**/{dataset['id']}")
    expect(page.get_by_label("Label column")).to_have_value("c3")
    page.get_by_role("link", name="Jobs").click()
    button(page, "Leave").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
