"""The shipped rules and dashboard, against promtool and a real Prometheus that scrapes a real server."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
import yaml

from lunecut.data.example import EXAMPLE_ROW, example_csv
from tests.launch import ROOT
from tests.postgres import free_port
from tests.service import PATIENCE, Server, eventually

PROMETHEUS = ROOT / "deploy/prometheus"
CASES = sorted(Path(__file__).parent.glob("*_alerts.yml"))
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/lunecut.json").read_text())
METRICS_KEY = "only-for-metrics"
DRIFTED_ROW = EXAMPLE_ROW | {"months": 500, "support_calls": None, "contract": "weekly"}

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not installed"
)


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def alert_names():
    groups = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    return {rule["alert"] for group in groups for rule in group["rules"]}


def ask(prometheus, expression):
    """Samples that are numbers."""
    reply = prometheus.get("/api/v1/query", params={"query": expression}).json()
    assert reply["status"] == "success", (expression, reply)
    return [sample for sample in reply["data"]["result"] if sample["value"][1] != "NaN"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    database_url = f"sqlite:///{tmp_path_factory.mktemp('monitored')}/lunecut.db"
    with Server(database_url, api_keys="for-everything", metrics_keys=METRICS_KEY) as running:
        yield running


@pytest.fixture(scope="module")
def configuration(service, tmp_path_factory):
    """The shipped files, but for the server's address, the key's place and a faster clock."""
    folder = shutil.copytree(PROMETHEUS, tmp_path_factory.mktemp("prometheus") / "etc")
    (folder / "key").write_text(METRICS_KEY + "\n")
    settings = yaml.safe_load((folder / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    [job] = settings["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{service.port}"]}]
    job["authorization"]["credentials_file"] = "key"
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    return folder / "prometheus.yml"


@pytest.fixture(scope="module")
def prometheus(service, configuration):
    """A client for a Prometheus that has watched the model `churn` being trained."""
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={configuration}", f"--web.listen-address={address}"]
    command.append("--scrape.discovery-reload-interval=100ms")  # or the first scrape is five seconds away
    with (
        subprocess.Popen([*command, f"--storage.tsdb.path={configuration.parent / 'data'}"]) as process,
        httpx2.Client(base_url=f"http://{address}", timeout=PATIENCE, trust_env=False) as client,
    ):

        def has_scraped():
            with suppress(httpx2.TransportError):
                return client.get("/-/ready").is_success and ask(client, "lunecut_jobs_total")

        try:
            eventually(has_scraped)
            with_a_lone_category = example_csv().replace(b"yearly", b"for life", 1)  # so that unseen ones are expected
            service.train("churn", service.upload(with_a_lone_category)["id"])
            service.call("PUT", "/models/churn/log", {})
            for path in ("outcomes", "predict"):
                service.call("POST", f"/models/churn/{path}", example_csv())
            service.predict("churn", [DRIFTED_ROW])
            service.refusal(422, "POST", "/models/churn/predict", {"rows": [{}]})
            yield client
        finally:
            process.kill()


def test_the_configuration_is_valid():
    promtool("check", "config", "--syntax-only", PROMETHEUS / "prometheus.yml")


@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.stem)
def test_alerts_fire_when_they_should_and_only_then(cases):
    promtool("test", "rules", cases)


def test_every_alert_has_a_case_in_which_it_fires():
    tests = [test for cases in CASES for test in yaml.safe_load(cases.read_text())["tests"]]
    checks = [check for test in tests for check in test.get("alert_rule_test", [])]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == alert_names()


def test_no_rule_mixes_namespaces():
    for name in ("recording.yml", "alerts.yml"):
        for group in yaml.safe_load((PROMETHEUS / name).read_text())["groups"]:
            for rule in group["rules"]:
                assert not re.search(r"\b(by|on) \((?!namespace)|\b(sum|max|min|avg|count)\(", rule["expr"]), rule


def test_promtool_accepts_the_metrics(service, prometheus):
    promtool("check", "metrics", text=service.http.get("/metrics").raise_for_status().text)


def test_the_rules_read_only_metrics_that_exist(service, prometheus):
    rules = "".join((PROMETHEUS / name).read_text() for name in ("recording.yml", "alerts.yml"))
    read = set(re.findall(r"(?<!:)lunecut_\w+", rules))
    # A log's counters appear a few seconds after it is turned on.
    eventually(lambda: read <= set(re.findall(r"^lunecut_\w+", service.http.get("/metrics").text, re.MULTILINE)))


def test_the_manual_names_every_metric_and_alert(service, prometheus):
    metrics = re.findall(r"# TYPE (\w+)", service.http.get("/metrics").text)
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("monitoring.md", "log.md"))
    assert {*metrics, *alert_names()} <= set(re.findall(r"`(\w+)`", manual))


def test_drifted_traffic_raises_alerts_and_fills_every_panel(service, prometheus):
    def has_noticed():
        service.predict("churn", [DRIFTED_ROW] * 100)
        raised = {sample["metric"]["alertname"] for sample in ask(prometheus, "ALERTS")}
        return raised >= {"LunecutScoreDrift", "LunecutFeatureDrift", "LunecutUnseenCategories", "LunecutOutOfRange"}

    eventually(has_noticed)
    eventually(lambda: ask(prometheus, "lunecut_performance"))
    _, variable = DASHBOARD["templating"]["list"]
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"].replace("$namespace", "")).groups()
    assert {sample["metric"][label] for sample in ask(prometheus, series)} == {"churn"}
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert queries and all(query.count("lunecut_") == query.count("$namespace") for query in queries)
    queries = [query.replace("$namespace", "") for query in queries]  # as Grafana does where there is no such label
    for model in ("churn", variable["allValue"]):
        filled = [query.replace("$__rate_interval", "1h").replace("$model", model) for query in queries]
        assert [query for query in filled if not ask(prometheus, query)] == []
