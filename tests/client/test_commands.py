import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from lunecut.cli import app
from lunecut.client.commands.learning import print_answers
from lunecut.data.example import EXAMPLE_ROW, example_csv
from tests.app.test_reviews import overlapping
from tests.launch import LUNECUT
from tests.learning.training.test_texts import tickets
from tests.postgres import free_port
from tests.service import Server, eventually, new_name

SMALL = b"\n".join(example_csv().splitlines()[:201])


@pytest.fixture
def lunecut(service, tmp_path, monkeypatch):
    """Runs a command in a folder that has churn.csv. Returns what it printed, or its complaint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lunecut.cli.collect_less_often", int)  # which would last for this process's other tests
    (tmp_path / "churn.csv").write_bytes(SMALL)

    def run(*words, code=0, piped=None, **variables):
        environment = {"LUNECUT_URL": service.url, "LUNECUT_KEY": ""} | variables
        result = CliRunner().invoke(app, list(map(str, words)), piped, environment, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in words else result.stderr if code == 1 else result.stdout

    return run


def test_a_pipe_becomes_a_dataset(service):
    done = subprocess.run(
        [LUNECUT, "upload", "-", "ignored=months", "ignored=contract", "--json", "--url", service.url],
        input=SMALL,
        capture_output=True,
        check=True,
    )
    dataset = json.loads(done.stdout)
    assert dataset == service.call("GET", f"/datasets/{dataset['id']}")
    assert (dataset["rows"], dataset["options"]["ignored"]) == (200, ["months", "contract"])


def test_from_a_file_to_predictions(lunecut, client, tmp_path):
    name = new_name()
    printed = lunecut("train", "churn.csv", "--model", name, "--label", "churned", "max_steps=1")
    version = client.version(name)
    assert client.export(name, format="text").decode().strip() in printed and "served as production" in printed
    assert f"{version.metrics.roc_auc:.3f}" in printed and version.options.max_steps == 1
    assert lunecut("show", name) in printed and name in lunecut("show")

    printed = lunecut("edit", version.lineage.dataset_id, "report_only=true")
    [heads] = [line.split() for line in printed.splitlines() if "Looks like" in line]
    assert heads[heads.index("Suspicion") + 1 :] == ["months", "monthly_charge", "support_calls", "contract"]
    decision = 'decision={"class": "yes", "top_share": 0.1}'
    second = lunecut("train", "-", "--model", name, decision, "exclude=months", "--json", piped=SMALL)
    assert (second["version"], second["lineage"]["exclude"]) == (2, ["months"])
    assert second["options"]["decision"]["top_share"] == 0.1

    lunecut("predict", name, "churn.csv", "-o", "out.csv")
    lines = lunecut("predict", name, "-", piped=SMALL).splitlines()
    assert lines == (tmp_path / "out.csv").read_text().splitlines() and len(lines) == 201
    assert lunecut("predict", name, "churn.csv", "--version", 2, "--json")["version"] == 2


def test_explain_names_the_words_and_unseen_texts_are_counted(lunecut, client, service):
    name, (frame, labels) = new_name(), tickets(300)
    lunecut("train", "-", "--model", name, piped=frame.assign(label=labels).to_csv(index=False))
    asked = "body\nthe parcell\nqzxv\n"
    assert re.search(r"\n0 +delivery +body .* parcell \+\d", lunecut("explain", name, "-", piped=asked))
    first, second = lunecut("explain", name, "-", "--reasons-for", "access", "--json", piped=asked)
    assert first["features"][0]["words"][-1]["points"] < 0 and second["features"][0]["words"] == []
    assert client.answer(name, [{"body": "qzxv"}]).unseen == {"body": 1}
    series = f'lunecut_unseen_categories_total{{feature="body",model="{name}",version="1"}} 3.0'
    eventually(lambda: series in service.http.get("/metrics").text)


def test_a_promotion_waits_for_grounds(lunecut, client, imported, tmp_path):
    """Version 3 has learned the opposite, and the rows to compare on are new to all."""
    header, *rows = example_csv().splitlines()
    flipped = [row.rpartition(b",")[0] + (b",no" if row.endswith(b"yes") else b",yes") for row in rows[:100]]
    client.train(imported, client.upload(b"\n".join([header, *flipped])))
    (tmp_path / "later.csv").write_bytes(b"\n".join([header, *(b"N" + row.replace(b",", b",1", 1) for row in rows)]))
    compared = lunecut("compare", imported, "--on", "later.csv", "--json")
    assert (compared["champion"], compared["challenger"]) == (1, 3) and compared["metrics"]["roc_auc"]["gain"] < 0
    on = ("--if-better", "--on", compared["dataset_id"], "--force")
    lunecut("promote", imported, *on, code=3)
    assert "--if-better" in lunecut("promote", imported, "--on", "later.csv", code=1)
    assert client.alias(imported).version == 1
    assert lunecut("promote", imported, "--force", "--json")["version"] == 3
    assert "ROC AUC" in lunecut("promote", imported, 2, *on) and client.alias(imported).version == 2
    assert "now means version 2" in lunecut("promote", imported, 1, "--if-version", 3, code=1)
    assert "now version 3" in lunecut("rollback", imported)
    assert len(lunecut("history", imported).splitlines()) == 5
    assert lunecut("promote", imported, 2, "--alias", "staging", "--json")["alias"] == "staging"


def test_a_version_is_judged_by_group_and_against_a_column_of_scores(lunecut, client, imported, tmp_path):
    assert "(reference)" in lunecut("evaluate", imported, "--on", "churn.csv", "--by", "contract")
    header, *rows = example_csv().splitlines()
    scored = (
        b"%d,N" % (row.endswith(b"yes") * 900 + place % 7) + row.replace(b",", b",1", 1)
        for place, row in enumerate(rows)
    )
    (tmp_path / "later.csv").write_bytes(b"\n".join([b"old score," + header, *scored]))
    against = ("--on", "later.csv", "--champion-column", "old score", "--class", "yes")
    assert lunecut("compare", imported, *against).splitlines()[1].split()[:3] == ["ROC", "AUC", "1.000"]
    lunecut("promote", imported, 1, "--if-better", *against, code=3)


def test_drift_names_its_cause_and_the_refused_requests(lunecut, client, imported):
    client.answer(imported, [EXAMPLE_ROW | {"contract": "weekly"}] * 300)
    lunecut("predict", imported, "-", piped=b"a,b\n1,2\n", code=1)
    printed = lunecut("drift", imported)
    assert "contract has a category that training did not see in 100%" in printed and "were refused" in printed
    assert lunecut("drift", imported, "--on", "churn.csv", "--json")["source"] == "dataset"


def test_outcomes_give_performance(lunecut, imported):
    assert "keeps 45 days" in lunecut("log", imported, "keep_days=45")
    lunecut("predict", imported, "churn.csv")
    assert "Took 200 outcomes, of which 200 matched" in lunecut("outcomes", imported, "churn.csv")
    assert "200 rows of next" in lunecut("dataset-from-log", imported, "name=next")
    assert "paused, and keeps 45 days" in lunecut("log", imported, "paused=true")
    assert lunecut("performance", imported).splitlines()[1].split()[3:6] == ["200", "0", "200"]
    lunecut("log", imported, "--off")
    assert "keeps no log" in lunecut("log", imported, code=1)


def test_a_failure_has_its_cause_and_its_exit_code(lunecut, client):
    before = len(client.datasets())
    assert "no option 'max_step'" in lunecut("train", "churn.csv", "max_step=1", code=1)
    assert "max_steps" in lunecut("train", "churn.csv", "max_steps=none", code=1)
    assert "absent.csv" in lunecut("upload", "absent.csv", code=1)
    assert len(client.datasets()) == before
    assert "no model" in lunecut("show", "absent", code=1)
    everything = json.dumps([{"row": row} for row in range(200)])
    assert "failed" in lunecut("edit", "churn.csv", f"decisions={everything}", "keep_classes=false", code=1)
    lunecut("show", "--url", f"http://127.0.0.1:{free_port()}", code=4)


def test_a_terminal_gets_the_first_answers_rounded(client, imported, capsys):
    print_answers(client.predict_csv(imported, SMALL, probabilities=True))
    _, first, *_, last = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"0 +C00001 +(yes|no) +\d\.\d{3} +\d+ +1( +\d\.\d{3}){2}", first) and "180 more" in last


def test_a_cell_stays_text_in_a_terminal(lunecut):
    printed = lunecut("upload", "-", piped=b"[bold]x\x1b[2J,y\n1,a\n2,a\n8,b\n9,b\n")
    assert "[bold]x" in printed and "\x1b" not in printed


def test_one_command_serves_a_file_and_keys_guard_it(lunecut, tmp_path):
    url, arguments = f"sqlite:///{tmp_path}/db", ("--train", "churn.csv", "--label", "churned")
    with Server(url, *arguments) as first:
        eventually(lambda: "\ncurl " in first.log)
        printed = re.sub(r'\{"time".*\n', "", first.log)  # the service's own log shares the file
        assert "ROC AUC" in printed and lunecut("show", "churn", "--url", first.url).strip() in printed
        curl = re.search("^curl .*", printed, re.MULTILINE)[0]
        assert len(subprocess.check_output(f"{curl} -sS --noproxy '*'", shell=True).splitlines()) == 201
    with Server(url, *arguments, "--no-jobs", api_keys="root") as again:
        eventually(lambda: "Version 1 of churn is served" in again.log)
        admin = {"LUNECUT_URL": again.url, "LUNECUT_KEY": "root"}
        app_key = lunecut("keys", "create", "app", "--role", "predict", "--model", "churn", **admin)
        assert "role read" in lunecut("show", "churn", code=1, **admin | {"LUNECUT_KEY": app_key})
        lunecut("predict", "churn", "churn.csv", **admin | {"LUNECUT_KEY": app_key})
        assert re.search("app +predict +churn", lunecut("whoami", **admin | {"LUNECUT_KEY": app_key}))
        lunecut("keys", "revoke", "app", **admin)
        assert "revoked" in lunecut("predict", "churn", "churn.csv", code=1, **admin | {"LUNECUT_KEY": app_key})
        assert "predict" in lunecut("keys", "list", **admin) and "DELETE /api/v1/keys/app" in lunecut("audit", **admin)


def test_the_command_itself_loads_no_arrays():
    """Threads are fitted to a container's quota before NumPy is imported."""
    statement = "import lunecut.cli, sys; print(*sys.modules)"
    assert not {"numpy", "httpx2"} & set(subprocess.check_output([sys.executable, "-c", statement], text=True).split())


def test_edit_asks_its_questions_and_shows_the_cells(lunecut, service, tmp_path):
    (tmp_path / "graded.csv").write_bytes(overlapping()[0])
    said = lunecut("edit", "graded.csv", "--ask", 5, piped="k\nwhat\n=tip\nr\ns\nl\nq\n")
    asked = re.findall(r"Question \d of 5: row (\d+)", said)
    assert (
        len(set(asked)) == 5 and "'tip' is not a class" in said and re.search(r"^size +-?\d\.\d+$", said, re.MULTILINE)
    )
    assert said.count("of the labels are wrong (") == 4 and re.search(r"Id +Label .* Suspicion +size", said)
    report = re.search(r"/edit/(\w+)", said)[1]
    rulings = [(str(each["row"]), each["action"]) for each in service.items(f"/edits/{report}/decisions")]
    assert rulings == [(asked[3], "relabel"), (asked[1], "remove"), (asked[0], "keep")]
    assert service.call("GET", f"/edits/{report}/review")["applied"]["dataset_id"] in said
    assert "Up to" in lunecut("edit", "graded.csv", "report_only=true")


def test_rows_in_doubt_are_listed_for_a_person(lunecut, client):
    name = new_name()
    lunecut("train", "churn.csv", "--model", name, "--label", "churned", "max_steps=1")
    assert lunecut("change-decision", name, "class=yes", "threshold=0.2", "--json")["decision"]["threshold"] == 0.2
    points = client.decisions(name).answering
    printed = lunecut("change-decision", name, f"min_accuracy={points[0].accuracy}", "otherwise=ask Ann")
    share = client.version(name, 3).metrics.answered_share
    assert re.search(rf"Share answered +{share:.3f}", printed) and "Rows in doubt get 'ask Ann'" in printed
    lunecut("promote", name, 3, "--force")
    lunecut("log", name, "keep_days=1")
    doubted = lunecut("predict", name, "churn.csv").count("ask Ann")
    assert 0 < doubted == len(lunecut("predictions", name, "doubted=true").splitlines()) - 1
    assert "Share answered" in lunecut("performance", name)
    confidence = client.predictions(name).confidence
    assert client.predictions(name, least_sure=7).confidence.tolist() == sorted(confidence)[:7]
    assert lunecut("change-decision", name, "--json")["decision"] is None
