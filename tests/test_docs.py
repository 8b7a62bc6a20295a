"""The manual's commands work, its links lead somewhere, and it lists every setting."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from lunecut.core.settings import Settings
from tests.launch import LUNECUT, ROOT
from tests.service import Server, eventually


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """What `make run` starts."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('demo')}/db", "--demo", is_forked=False) as running:
        eventually(lambda: "\ncurl " in running.log)
        yield running


def run(command, script, server, folder):
    script = script.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")
    environment = os.environ | {"no_proxy": "*", "LUNECUT_URL": server.url}
    environment["PATH"] = f"{Path(LUNECUT).parent}:{environment['PATH']}"
    done = subprocess.run([*command, script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    return done.stdout


def in_shell(script, server, folder):
    strict = 'set -euo pipefail; curl() { command curl --fail-with-body "$@"; }\n'
    return run(["bash", "-c"], strict + script, server, folder)


def test_the_demo_prints_a_curl_that_works(demo, tmp_path):
    assert '"labels":["yes"]' in in_shell(re.search("^curl .*", demo.log, re.MULTILINE)[0], demo, tmp_path)


def test_the_readmes_commands_work(demo, tmp_path):
    assert '"labels":["yes"]' in in_shell(blocks("README.md", "sh"), demo, tmp_path)
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 1001


def test_the_calls_from_an_upload_to_a_rollback_work(demo, tmp_path):
    output = in_shell(blocks("docs/http-api.md", "sh"), demo, tmp_path)
    assert output.count("succeeded") == 2 and '"labels":["yes","no"]' in output and '"unseen":{"contract":1}' in output
    assert len((tmp_path / "scored.csv").read_text().splitlines()) == 1001


def test_the_everyday_commands_work(demo, tmp_path):
    output = in_shell(blocks("docs/clients.md", "sh"), demo, tmp_path)
    assert output.index("is now version 2") < output.index("is now version 1")
    assert len((tmp_path / "answers.csv").read_text().splitlines()) == 401


def test_the_monthly_model_is_replaced_on_evidence(demo, tmp_path):
    output = in_shell(blocks("docs/monthly-churn.md", "sh"), demo, tmp_path)
    assert output.count("of which 4,000 matched") == 2 and "8,000 rows of payments log" in output
    assert demo.call("GET", "/models/payments/versions/1/drift")["features"][0]["name"] == "bill"
    assert demo.call("GET", "/models/payments")["aliases"] == {"production": {"version": 2, "canary": None}}
    assert demo.call("GET", "/models/payments/comparison", champion=1, challenger=2)["rows"] == 4000
    _, january = re.findall(r"Estimated ROC AUC\n(.*)", output)
    *_, real, _, _, estimated = january.split()
    assert float(real) < float(estimated) - 0.05


def test_a_loan_table_becomes_a_released_card_and_a_query(demo, tmp_path):
    output = in_shell(blocks("docs/credit-scorecard.md", "sh"), demo, tmp_path)
    assert "for code -9" in output and "0 at 0, -60 at 5 or more" in output and "is now version 2" in output
    served = demo.call("POST", "/models/credit/predict", (tmp_path / "later.csv").read_bytes())
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert scored["label"].tolist() == served["labels"] and scored["score"].tolist() == pytest.approx(served["scores"])


def test_tickets_are_routed_and_the_doubtful_ones_reach_a_person(demo, tmp_path):
    output = in_shell(blocks("docs/ticket-routing.md", "sh"), demo, tmp_path)
    assert re.search(r"0 +billing .* chargd \+", output) and re.search("1 +triage", output)
    assert "500 matched" in output and "500 rows of routing log" in output
    routed, truth, queue = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("routed", "truth", "open"))
    is_open = routed["label"] == "triage"
    assert set(queue["id"]) == set(routed["ticket_id"][is_open]) and 0.05 < is_open.mean() < 0.2
    assert (routed["label"] == truth["team"])[~is_open].mean() > 0.95


def test_the_review_commands_work(demo, tmp_path):
    assert '"status":"succeeded"' in in_shell(blocks("docs/editing.md", "sh"), demo, tmp_path)
    assert ",relabel,paused,decision," in (tmp_path / "changes.csv").read_text()


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("docs/http-api.md", ["[b'yes']"]),
        ("docs/clients.md", ["400 outcomes", "['0' '0']"]),
        ("docs/exports.md", ["['yes']", "['yes' 'no']"]),
    ],
)
def test_the_python_examples_work(demo, tmp_path, page, printed):
    output = run([sys.executable, "-c"], blocks(page, "python"), demo, tmp_path)
    assert all(text in output for text in printed)


def test_every_setting_is_listed_with_its_default():
    listed = dict(re.findall(r"\| `LUNECUT_(\w+)` \| (.*?) \|", (ROOT / "docs/deployment.md").read_text()))
    assert listed.keys() == {name.upper() for name in Settings.model_fields}
    assert all(
        int(value) == Settings.model_fields[name.lower()].default for name, value in listed.items() if value.isdigit()
    )


def anchors(page):
    """As GitHub names a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    links = [
        (page.name, page.parent / (path or page.name), anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert any(anchor for *_, anchor in links)
    assert [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([^)#]+)", (ROOT / "README.md").read_text()))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} <= linked


def test_the_editing_examples_work(capsys):
    exec(blocks("docs/editing.md", "python"), {})
    assert "{'row': 7, 'label': 'virginica', 'suggested': 'setosa'" in capsys.readouterr().out
