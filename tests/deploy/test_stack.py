"""What can be checked of the containers without an engine: the secrets, compose's promises and the health checks."""

import json
import re
import runpy
import stat
import subprocess
from itertools import count
from unittest.mock import patch

import pytest
import yaml

from lunecut.app.jobs.worker import Heartbeat
from lunecut.server.main import DRAIN_SECONDS
from tests.launch import ROOT
from tests.service import Server, open_database

COMPOSE_TEXT = (ROOT / "docker-compose.yml").read_text()
COMPOSE = yaml.safe_load(COMPOSE_TEXT)


def make_secrets(folder):
    """The variables of .env and the files of .secrets, by name."""
    subprocess.run(["sh", ROOT / "deploy/secrets.sh"], cwd=folder, check=True)
    variables = dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())
    return variables | {path.name: path.read_text().strip() for path in (folder / ".secrets").iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_secrets_are_random_and_made_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    secrets = make_secrets(folder)
    assert make_secrets(folder) == secrets
    assert secrets.pop("metrics_key") == secrets["LUNECUT_METRICS_KEYS"]
    assert all(re.fullmatch("[0-9a-f]{48}", secret) for secret in secrets.values())
    assert len(set(secrets.values())) == len(secrets) == 5
    assert set(secrets.values()).isdisjoint(make_secrets(tmp_path_factory.mktemp("second")).values())


def test_compose_gets_its_secrets_and_other_users_do_not(tmp_path):
    assert set(re.findall(r"\$\{(\w+):\?", COMPOSE_TEXT)) <= make_secrets(tmp_path).keys()
    assert (mode(tmp_path / ".env"), mode(tmp_path / ".secrets")) == (0o600, 0o700)
    assert {mode(tmp_path / secret["file"]) for secret in COMPOSE["secrets"].values()} == {0o644}


def test_a_users_own_settings_are_kept_and_empty_secrets_filled(tmp_path):
    (tmp_path / ".env").write_text('LUNECUT_API_KEYS=\nLUNECUT_METRICS_KEYS="new, old"\nSTACK_WORKERS=3')
    secrets = make_secrets(tmp_path)
    assert (secrets["metrics_key"], secrets["STACK_WORKERS"], len(secrets["LUNECUT_API_KEYS"])) == ("new", "3", 48)
    assert mode(tmp_path / ".env") == 0o600


def test_every_service_is_confined_checked_and_restarted():
    assert not re.search(r"(PASSWORD|KEYS):-", COMPOSE_TEXT)
    for name, service in COMPOSE["services"].items():
        assert service["read_only"] and service["restart"] == "unless-stopped", name
        assert "healthcheck" in service or name == "api", name  # which has the image's
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", [])), name
        assert all(need["condition"] == "service_healthy" for need in service.get("depends_on", {}).values()), name
    assert int(COMPOSE["services"]["api"]["stop_grace_period"].removesuffix("s")) > DRAIN_SECONDS


def test_prometheus_and_grafana_are_wired_to_compose():
    [job] = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    [discovery], [secret] = job["dns_sd_configs"], COMPOSE["services"]["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret}"
    assert COMPOSE["services"][discovery["names"][0]]["ports"][0].endswith(f":{discovery['port']}")
    [source] = yaml.safe_load((ROOT / "deploy/grafana/datasources/prometheus.yml").read_text())["datasources"]
    panels = json.loads((ROOT / "deploy/grafana/dashboards/lunecut.json").read_text())["panels"]
    assert {panel["datasource"]["uid"] for panel in panels if "targets" in panel} == {source["uid"]}


def test_the_health_checks_tell_the_living_from_the_dead(tmp_path, monkeypatch):
    def is_healthy(*arguments, meanwhile=lambda: None):
        """On a clock that moves by a second at each look."""
        with (
            patch.multiple("time", monotonic=count().__next__, sleep=lambda _: meanwhile()),
            patch("socket.socket.settimeout"),
            patch("sys.argv", ["health.py", *arguments]),
            pytest.raises((SystemExit, ConnectionError)) as ended,
        ):
            runpy.run_path(str(ROOT / "deploy/image/health.py"), run_name="__main__")
        return ended.value.args == (0,)

    monkeypatch.setenv("LUNECUT_DATABASE_URL", url := f"sqlite:///{tmp_path}/lunecut.db")
    with Server(url, "--no-jobs") as server, open_database(url) as database:
        assert is_healthy("api", str(server.port))
        assert is_healthy("worker", meanwhile=Heartbeat(database, silence_seconds=10).beat)
        assert not is_healthy("worker")  # its row is still there, as after `kill -9`
    assert not is_healthy("api", str(server.port))
