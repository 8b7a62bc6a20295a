"""A scale, reasons and a whole query, in Chromium."""

from playwright.sync_api import expect

from tests.app.test_lending import DEBT, FILE, SCALE, loans
from tests.server.console.steps import button, choose_file, visit
from tests.service import as_csv, new_name


def test_from_a_scale_to_a_query_and_a_scored_file(page, service, tmp_path):
    name = new_name()
    dataset = service.upload(as_csv(loans(400, 0)), time="")["id"]
    visit(page, f"/datasets/{dataset}/train")
    page.get_by_label("Model name").fill(name)
    page.get_by_text("Scores and reasons in your own terms").click()
    page.get_by_label("Score for").select_option("good")
    page.get_by_label("Points to double").fill("40")
    page.get_by_label(f"Code of {DEBT}").fill("12")
    page.get_by_label(f"Wording of {DEBT}").fill("<b>Debt</b>")
    button(page, "Train").click()
    cards = page.get_by_role("region", name="Scorecards")
    expect(cards).to_contain_text("The score is 600 at odds of 50 to 1")
    expect(cards).to_contain_text("Reason 12: <b>Debt</b>")
    assert service.call("GET", f"/models/{name}/versions/1")["scale"] == SCALE

    page.get_by_text("A whole query").click()
    exports = page.get_by_role("region", name="Exports")
    exports.get_by_label("Engine").select_option("Snowflake")
    exports.get_by_label("Table").fill("risk.loans")
    exports.get_by_label("Reasons").select_option("For bad")
    with page.expect_download() as download:
        button(page, "Download the query").click()
    asked = {"format": "sql", "dialect": "snowflake", "table": "risk.loans", "reasons_for": "bad"}
    assert (
        download.value.path().read_bytes() == service.send("GET", f"/models/{name}/versions/1/export", **asked).content
    )

    page.goto(f"/#/models/{name}/versions/1/predict")
    page.get_by_label(DEBT, exact=True).fill("9000")
    button(page, "Predict").click()
    expect(page.get_by_role("list", name="Reasons").locator("li").first).to_have_text("12: <b>Debt</b>")
    expect(page.get_by_role("region", name="Prediction")).to_contain_text("Score: ")
    expect(page.get_by_role("heading", name="Reasons for bad")).to_be_visible()
    page.get_by_role("region", name="A whole file").get_by_label("Reasons").select_option("For bad")
    (tmp_path / "loans.csv").write_bytes(FILE)
    with page.expect_download() as download:
        choose_file(page, button(page, "Choose a file"), tmp_path / "loans.csv")
    assert ",score,reason_1,reason_code_1," in download.value.path().read_text()
