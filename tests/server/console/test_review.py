"""A review in Chromium, on Postgres: nothing that was decided is lost, and nothing is made twice."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.app.test_reviews import overlapping
from tests.server.console.steps import button, come_back_online, follow, hold, lose_reply, visit
from tests.service import new_name

LONG = "a class whose name is much too long to fit in any chip, tag or drop-down list"
FLIPPED = [5, 15, 25, 35, 45, 55]


@pytest.fixture
def dataset(service):
    """Two runs on a line, in which the vote flags the flipped rows."""
    labels = [LONG if (row >= 30) != (row in FLIPPED) else "short" for row in range(60)]
    lines = (f'T{100 + row},{1000 + row**1.1:.6f},"{label}"\n' for row, label in enumerate(labels))
    return service.upload(("ticket,size,grade\n" + "".join(lines)).encode(), id="ticket", name=new_name())


@pytest.fixture
def report(service, dataset):
    return f"/edits/{service.edit(dataset['id'], rule='vote', beta=1, report_only=True)['edit_id']}"


def row(page, number):
    return page.get_by_role("listitem", name=f"Row {number}", exact=True)


def expect_rows(page, numbers):
    expect(page.locator(".ranked .name strong")).to_have_text([f"T{100 + number}" for number in numbers])


def expect_tally(page, left, kept, removed, relabelled):
    expect(page.locator(".tally")).to_contain_text(re.compile(f"^{left} of"))
    expect(page.get_by_text(f"{kept} kept · {removed} removed · {relabelled} relabelled")).to_be_visible()


def let_it_poll(page):
    """The page's clock must be installed."""
    page.clock.fast_forward("01:00")


def made_from(service, dataset):
    return [other for other in service.items("/datasets") if other["origin_id"] == dataset["id"]]


def test_decisions_are_made_by_keyboard_and_outlast_whatever_the_reader_does(page, service, dataset, report):
    visit(page, f"/datasets/{dataset['id']}/edit")
    page.get_by_label("Order", exact=True).select_option("row")
    expect_rows(page, FLIPPED)
    expect(row(page, 5)).to_contain_text(str(service.items(f"{report}/rows", row=5)[0]["values"]["size"]))
    assert row(page, 5).locator(".tag bdi").first.evaluate("name => name.scrollWidth <= name.clientWidth")
    row(page, 5).focus()
    page.keyboard.type("krlru")
    expect(row(page, 35)).to_be_focused()
    page.keyboard.type("nAsk the desk\n")
    row(page, 25).get_by_label("New label").select_option("")
    page.keyboard.type("odd\n")
    expect_tally(page, 3, 1, 1, 1)

    page.get_by_label("Flagged rows left undecided").get_by_label("Keep").check()
    follow(page, "Read")
    expect(page.get_by_label("Label column")).to_be_visible()
    page.go_back()
    page.get_by_label("β", exact=True).fill("2")
    expect(page.get_by_text("Made by the vote at β = 2")).to_be_visible()
    page.reload()
    expect_tally(page, 3, 1, 1, 1)
    expect(row(page, 35).get_by_label("Note on")).to_have_value("Ask the desk")

    page.get_by_label("Decision", exact=True).select_option("keep")
    expect_rows(page, [5])
    page.get_by_label("Decision", exact=True).select_option("undecided")
    page.get_by_label("Which rows").select_option("flagged")
    page.get_by_label("Class", exact=True).select_option("short")
    page.get_by_label("Order", exact=True).select_option("id")
    expect_rows(page, [35, 45, 55])
    button(page, "Go on to rows that were not flagged").click()
    expect(page.locator(".ranked > li").first).to_contain_text("Not flagged")
    page.get_by_label("Order", exact=True).select_option("row")
    for text, numbers in ("T102", [2]), ("t13", range(30, 40)), ("7", range(7, 60, 10)), ("row 7", [7]):
        page.get_by_label("Find a row").fill(text)
        expect_rows(page, numbers)
    button(row(page, 7), "Remove").click()
    with page.expect_download() as download:
        button(page, "Download changes").click()
    changes = csv.DictReader(download.value.path().read_text().splitlines())
    assert {each["ticket"]: each["new_label"] for each in changes} == {"T115": "", "T125": "odd", "T107": ""}


def test_a_new_class_that_is_being_typed_outlasts_the_reply_to_the_decision_before(page, dataset, report):
    visit(page, f"/datasets/{dataset['id']}/edit")
    held = hold(page, "**/decisions")
    button(row(page, 25), "Relabel").click()
    row(page, 25).get_by_label("New label").select_option("")
    page.keyboard.type("od")
    held().continue_()
    expect_tally(page, 5, 0, 0, 1)
    page.keyboard.type("d\n")
    assert row(page, 25).get_by_label("New label").input_value() == "odd"
    for last_key in ("Escape", "Enter"):
        row(page, 25).get_by_label("New label").select_option("")
        page.keyboard.type("odd")
        page.keyboard.press(last_key)
        assert row(page, 25).get_by_label("Name of the new class").count() == 0


def test_a_second_reviewer_is_seen_and_never_overwritten_unseen(page, service, dataset, report):
    visit(page, f"/datasets/{dataset['id']}/edit")
    expect_tally(page, 6, 0, 0, 0)

    def be_quicker(route):
        service.call("POST", f"{report}/decisions", {"row": 5, "action": "remove"})
        route.continue_()

    page.route("**/decisions", be_quicker, times=1)
    service.call("POST", f"{report}/decisions", {"row": 15, "action": "keep"})
    button(row(page, 5), "Keep").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else has just removed it")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(button(row(page, 5), "Remove")).to_have_attribute("aria-pressed", "true")
    expect(button(row(page, 15), "Keep")).to_have_attribute("aria-pressed", "true")
    button(row(page, 5), "Keep").click()
    expect_tally(page, 4, 2, 0, 0)


def test_saving_takes_in_the_last_decision_and_outlasts_a_lost_connection_and_a_reload(page, service, dataset, report):
    visit(page, f"/datasets/{dataset['id']}/edit")
    expect_tally(page, 6, 0, 0, 0)
    with service.stalled():
        page.context.set_offline(True)
        button(row(page, 5), "Keep").click()
        button(page, "Save 6 changes as a new dataset").click()
        expect(page.locator(".findings")).to_have_attribute("inert", "")
        lose_reply(page, "**/apply")
        with page.expect_request("**/apply"):
            come_back_online(page)
        come_back_online(page)
        expect(page.get_by_role("progressbar", name="Saving")).to_be_visible()
        page.reload()
        expect(page.get_by_role("progressbar", name="Saving")).to_be_visible()
    expect(page.get_by_text("5 rows changed: 1 decided one by one")).to_be_visible()
    assert [other["rows"] for other in made_from(service, dataset)] == [55]
    page.go_back()
    expect(page.get_by_role("link", name="Saved. Train on it")).to_be_visible()


def test_a_report_is_picked_up_after_a_reload_and_a_cancelled_one_leaves_no_trace(page, service, dataset):
    with service.stalled():
        visit(page, f"/datasets/{dataset['id']}/edit")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.reload()
        expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("estimated noise")).to_be_visible()
    auto = page.url
    assert len(service.items("/jobs", dataset_id=dataset["id"])) == 1 and made_from(service, dataset) == []

    with service.stalled():
        page.get_by_label("Vote at β").check()
        button(page, "Cancel").click()
        expect(page.get_by_label("Auto", exact=True)).to_be_checked()
        button(page, "Try again").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        follow(page, "Jobs")
        jobs = page.get_by_role("row").filter(has_text=dataset["name"])
        expect(jobs.first).to_contain_text(f"Report by the vote at β = 1{dataset['name']}queued")
        page.context.set_offline(True)
    come_back_online(page)
    expect(jobs.first).to_contain_text("6 flagged")
    jobs.last.get_by_role("link", name="flagged").click()
    expect(page.get_by_text("Made by the auto rule")).to_be_visible()
    assert page.url == auto


def test_the_review_opens_on_its_questions_and_the_estimate_narrows(page, service):
    content, is_wrong = overlapping()
    dataset = service.upload(content, id="key", name=new_name())
    report = f"/edits/{service.edit(dataset['id'], report_only=True)['edit_id']}"
    visit(page, f"/datasets/{dataset['id']}/edit")
    expect(page.locator(".tally")).to_contain_text("up to")
    page.locator(".ranked > li").first.focus()
    widths = []
    for answers in (10, 20, 30, 40):
        questions = service.items(f"{report}/questions")
        expect(page.locator(".ranked .name strong")).to_have_text([each["id"] for each in questions])
        expect(row(page, questions[0]["row"])).to_be_focused()
        page.keyboard.type("".join("l" if is_wrong[each["row"]] else "k" for each in questions))
        expect(page.get_by_text(f"after {answers} answers")).to_be_visible()
        widths.append(page.locator(".interval").evaluate("bar => parseFloat(getComputedStyle(bar, ':before').width)"))
    assert widths[-1] < widths[0]
    state = service.call("GET", f"{report}/review")
    expect(button(page, f"Save {state['left'] + state['relabeled']} changes as a new dataset")).to_be_visible()
    skipped = page.locator(".ranked .name strong").all_text_contents()
    button(page, "Next").click()
    expect(page.locator(".ranked .name strong").first).not_to_have_text(skipped[0])
    assert set(skipped).isdisjoint(page.locator(".ranked .name strong").all_text_contents())


def test_the_choice_for_undecided_rows_is_shared_and_save_does_what_the_page_shows(page, service, dataset, report):
    service.call("POST", f"{report}/decisions", {"row": 5, "action": "remove"})
    page.clock.install()
    visit(page, f"/datasets/{dataset['id']}/edit")
    choice = page.get_by_label("Flagged rows left undecided")
    with page.expect_response(lambda reply: reply.request.method == "PUT"):
        choice.get_by_label("Keep").check()
    assert service.call("GET", f"{report}/review")["undecided"] == "keep"
    service.call("PUT", f"{report}/review", {"undecided": "relabel"})
    let_it_poll(page)
    expect(choice.get_by_label("Relabel")).to_be_checked()
    choice.get_by_label("Keep").check()

    def be_quicker(method, path, body):
        page.route("**/apply", lambda route: (service.call(method, report + path, body), route.continue_()), times=1)

    be_quicker("POST", "/decisions", {"row": 15, "action": "remove"})
    button(page, "Save 1 change as a new dataset").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")
    be_quicker("PUT", "/review", {"undecided": "remove"})
    button(page, "Save 2 changes as a new dataset").click()
    page.wait_for_url("**/train")
    assert [other["rows"] for other in made_from(service, dataset)] == [58]


def test_a_note_outlasts_a_reload_and_replaces_no_newer_one_unseen(page, service, dataset, report):
    page.clock.install()
    visit(page, f"/datasets/{dataset['id']}/edit")
    note = row(page, 5).get_by_label("Note on")
    row(page, 5).focus()
    page.keyboard.type("nMine")
    service.call("POST", f"{report}/decisions", {"row": 5, "action": "keep", "note": "Theirs"})
    let_it_poll(page)
    expect(button(row(page, 5), "Keep")).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(note).to_have_value("Mine")
    note.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“Theirs”")
    assert [each["note"] for each in service.items(f"{report}/decisions")] == ["Theirs"]
    with page.expect_response("**/decisions"):
        note.press("Enter")
    assert [each["note"] for each in service.items(f"{report}/decisions")] == ["Mine", "Theirs"]


def test_a_colleagues_job_goes_on_when_the_rule_is_switched(page, service, dataset, report):
    with service.stalled():
        job = service.call("POST", f"/datasets/{dataset['id']}/edits", {"report_only": True})
        visit(page, f"/datasets/{dataset['id']}/edit")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.get_by_label("Vote at β").check()
        expect(page.get_by_role("progressbar")).to_have_count(0)
        assert service.call("GET", f"/jobs/{job['id']}")["status"] == "queued"


def test_links_lead_to_nothing_deleted_and_jobs_shows_a_later_job(page, service, dataset, report):
    service.call("DELETE", f"/datasets/{service.job(f'{report}/apply', {})['dataset_id']}")
    service.call("DELETE", report)
    page.clock.install()
    visit(page, "/jobs")
    jobs = page.get_by_role("row").filter(has_text=dataset["name"])
    expect(jobs.first).to_contain_text("6 changeddeleted")
    assert jobs.first.get_by_role("link", name="changed").count() == 0
    service.edit(dataset["id"], rule="vote", beta=2, report_only=True)
    let_it_poll(page)
    expect(jobs.first).to_contain_text("β = 2")
    jobs.last.get_by_role("link", name="flagged").click()
    expect(page.get_by_role("alert")).to_contain_text("That report has been deleted")
    follow(page, "Open another report")
    expect(page.get_by_text("Made by the vote at β = 2")).to_be_visible()


def test_keys_wait_for_a_page_that_a_reload_keeps_and_moving_draws_no_plot(page, service, dataset, report):
    visit(page, f"/datasets/{dataset['id']}/edit")
    page.get_by_label("Which rows").select_option("all")
    page.get_by_label("Order", exact=True).select_option("row")
    expect_rows(page, range(40))
    page.locator(".point").first.wait_for()
    page.evaluate(
        "() => { window.draws = 0; const draw = Plotly.react; Plotly.react = (...all) => (draws++, draw(...all)) }"
    )
    row(page, 34).focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".overlay line")).to_have_count(2)
    assert page.evaluate("draws") == 0

    held = hold(page, re.compile("cursor=[1-9]"))
    row(page, 39).focus()
    page.keyboard.type("krknlook")
    held().continue_()
    expect(row(page, 42).get_by_label("Note on")).to_have_value("look")
    expect_tally(page, 6, 2, 1, 0)
    page.reload()
    expect_rows(page, range(40, 60))
    expect(button(row(page, 40), "Remove")).to_have_attribute("aria-pressed", "true")
