import re
import subprocess
from pathlib import Path

import pytest

from tests.launch import LUNECUT
from tests.service import PATIENCE, Server

pytestmark = pytest.mark.one_database

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_docs_work_offline_and_every_route_has_an_example(server):
    assets = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert assets and all("//" not in asset and server.http.get(asset).is_success for asset in assets)
    paths = server.http.get("/openapi.json").json()["paths"]
    assert all(
        "curl " in operation["description"] for operations in paths.values() for operation in operations.values()
    )


def test_schemathesis_finds_no_crash_and_no_broken_schema(new_database, example_export, tmp_path):
    with Server(new_database(), "--no-jobs", api_keys="root") as server:
        for _ in range(2):
            server.call("POST", "/models/example/import", example_export)
        # Requests name things that exist, and none waits for a job.
        dataset_id = server.upload()["id"]
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\nwait = 0\n"path.id" = "{dataset_id}"\n')
        command = [Path(LUNECUT).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", CHECKS]
        command += ["--header", "Authorization: Bearer root", "--request-timeout", str(PATIENCE)]
        command += ["--phases", "examples,fuzzing", "--max-examples", "12"]
        command += ["--seed", "1", "--suppress-health-check", "all"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:]
