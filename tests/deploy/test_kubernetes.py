"""The manifests agree with the service that they run."""

import subprocess

import yaml
from typer.testing import CliRunner

from lunecut.cli import app
from lunecut.core.settings import Settings
from lunecut.server.access import OPEN
from lunecut.server.main import DRAIN_SECONDS
from tests.launch import ROOT


def documents(name):
    return {each["kind"]: each for each in yaml.safe_load_all((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())}


API, WORKER, SHARED = (
    documents(f"base/{name}")["Deployment"]["spec"]["template"] for name in ("api", "worker", "confined")
)


def test_the_pods_use_real_commands_settings_and_probes():
    [api], [worker], [shared] = (pod["spec"]["containers"] for pod in (API, WORKER, SHARED))
    for container in (api, worker):
        assert "command" not in container
        assert CliRunner().invoke(app, [*container["args"][1:], "--help"]).exit_code == 0
    [generator] = documents("base/kustomization")["Kustomization"]["configMapGenerator"]
    settings = dict(literal.split("=") for literal in generator["literals"])
    variables = {*settings, *(variable["name"] for variable in api["env"] + shared["env"])}
    assert variables <= {f"LUNECUT_{name.upper()}" for name in Settings.model_fields}
    notice = int(settings["LUNECUT_SHUTDOWN_NOTICE_SECONDS"])
    assert API["spec"]["terminationGracePeriodSeconds"] > notice + DRAIN_SECONDS
    assert all(OPEN.fullmatch(f"GET {api[key]['httpGet']['path']}") for key in api if key.endswith("Probe"))
    stack = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    assert worker["livenessProbe"]["exec"]["command"] == stack["services"]["worker"]["healthcheck"]["test"][1:]


def test_the_pods_are_confined_as_the_images_user():
    pod, container = SHARED["spec"]["securityContext"], SHARED["spec"]["containers"][0]["securityContext"]
    assert f"USER {pod['runAsUser']}:{pod['runAsGroup']}\n" in (ROOT / "Dockerfile").read_text()
    assert pod["runAsNonRoot"] and container["readOnlyRootFilesystem"]


def test_the_monitor_scrapes_the_api_as_the_job_that_the_alerts_watch():
    monitor = documents("prometheus-operator/monitor")["PodMonitor"]["spec"]
    labels = API["metadata"]["labels"] | documents("base/kustomization")["Kustomization"]["labels"][0]["pairs"]
    assert monitor["selector"]["matchLabels"] == labels
    assert monitor["podMetricsEndpoints"][0]["port"] == API["spec"]["containers"][0]["ports"][0]["name"]
    assert f'job="{labels[monitor["jobLabel"]]}"' in (ROOT / "deploy/prometheus/alerts.yml").read_text()


def test_the_operator_gets_the_same_rules_under_the_monitors_release():
    printed = subprocess.check_output(["sh", ROOT / "deploy/kubernetes/prometheus-operator/rules.sh"])
    labels = documents("prometheus-operator/monitor")["PodMonitor"]["metadata"]["labels"]
    for name, rule in zip(("recording", "alerts"), yaml.safe_load_all(printed), strict=True):
        assert (rule["kind"], rule["metadata"]["labels"]) == ("PrometheusRule", labels) and labels["release"]
        assert rule["spec"] == yaml.safe_load((ROOT / f"deploy/prometheus/{name}.yml").read_text())
