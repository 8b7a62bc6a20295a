import json

import httpx2
import pytest

from lunecut.data.example import EXAMPLE_ROW, example_csv
from tests.service import Process, Server

KEYS = {"api_keys": "admin-one, admin-two", "predict_keys": "predict-one", "metrics_keys": "metrics-one"}
OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
LIMITS = {"max_upload_bytes": 100_000, "max_json_bytes": 1000}


@pytest.fixture(scope="module")
def closed(tmp_path_factory, example_export):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('keys')}/db", "--no-jobs", **KEYS, **LIMITS) as running:
        running.call("POST", "/models/example/import", example_export)
        yield running


def send(server, method, path, key=None):
    """With this key or none, and not with the server's own."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return server.http.send(httpx2.Request(method, server.url + path, headers=headers))


def allowed(server, key):
    """The documented routes that let this key through. The names are of things that do not exist."""
    names = dict.fromkeys(("id", "name", "alias"), "absent") | {"version": 1}
    paths = send(server, "GET", "/openapi.json", key).json()["paths"]
    calls = [(method.upper(), path) for path, operations in paths.items() for method in operations]
    return {
        call for call in calls if send(server, call[0], call[1].format_map(names), key).status_code not in (401, 403)
    }


@pytest.mark.parametrize("key", [None, "admin", "admin-one,"])
def test_without_a_valid_key_only_health_checks_and_pages_answer(closed, key):
    assert allowed(closed, key) == {("GET", path) for path in OPEN}
    assert send(closed, "GET", "/docs").is_success
    assert send(closed, "GET", "/metrics").headers["www-authenticate"] == "Bearer"


def test_each_key_may_do_only_its_part(closed):
    assert {path for _, path in allowed(closed, "metrics-one")} == OPEN | {"/metrics"}
    predicting = allowed(closed, "predict-one")
    assert {path.rsplit("/")[-1] for method, path in predicting if method != "GET"} == {"predict", "infer"}
    assert all(path.startswith(("/api/v1/models", "/api/v1/whoami", "/v2")) or path in OPEN for _, path in predicting)
    assert not any(path.endswith("/export") for _, path in predicting)
    assert ("GET", "/api/v1/models/{name}/versions/{version}") in predicting
    assert predicting < allowed(closed, "admin-two")


def test_a_predict_key_reads_nothing_that_was_learned_from_rows(closed):
    limited, path = {"Authorization": "Bearer predict-one"}, "/models/example/versions/1"
    whole, seen = closed.call("GET", path), closed.call("GET", path, headers=limited)
    features = [
        {key: feature[key] for key in ("name", "kind", "date_format", "clock")} for feature in whole["features"]
    ]
    shown = {key: whole[key] for key in ("model", "version", "created_at", "aliases", "classes")}
    assert seen == shown | {"features": features, "needed": whole["needed"], "otherwise": None}

    cells = [*whole["features"][-1]["categories"][1:], str(whole["features"][1]["high"])]
    names = {"name": "example", "alias": "production", "version": 1}
    readable = [path.format_map(names) for method, path in allowed(closed, "predict-one") if method == "GET"]
    replies = "".join(closed.http.get(path, headers=limited).text for path in readable)
    assert len(cells) > 1 and not any(f'"{cell}"' in replies or f":{cell}," in replies for cell in cells)


def test_a_predict_key_gets_reasons_without_the_figures_that_give_weights_away(closed):
    path, body = "/models/example/predict", {"rows": [EXAMPLE_ROW]}
    (whole,) = closed.call("POST", path, body, explain=True)["explanations"]
    hidden = {"points": None, "boundary": None}
    reasons = [part | hidden | {"share": (part["share"] > 0) - (part["share"] < 0)} for part in whole["features"]]
    for content in (json.dumps(body).encode(), json.dumps(body["rows"]).encode()):  # rows, and a file
        seen = closed.call("POST", path, content, {"Authorization": "Bearer predict-one"}, explain=True)
        assert seen["explanations"] == [whole | {"distance": None, "baseline": None, "features": reasons}]


def test_the_log_is_json_with_request_ids_and_no_keys(closed):
    reply = closed.send("GET", "/datasets/admin-one", headers={"X-Request-ID": "mine-1"})
    assert reply.headers["x-request-id"] == "mine-1"
    made = closed.send("POST", "/models/example/predict", {"rows": [EXAMPLE_ROW]}).headers["x-request-id"]
    assert made.startswith("r")  # so that no reader of the log's CSV takes it for a number
    metrics = closed.http.get("/metrics").text
    (entry,) = [entry for entry in map(json.loads, closed.log.splitlines()) if entry.get("request_id") == "mine-1"]
    assert (entry["status"], entry["path"]) == (404, "/api/v1/datasets/***")
    assert not any(key in closed.log + metrics for key in ("admin-one", "predict-one", "metrics-one"))


def test_oversized_bodies_are_refused_however_they_are_sent(closed):
    large = example_csv() * 4
    for path in ("/datasets", "/models/example/predict", "/models/example/import"):
        assert "LUNECUT_MAX_UPLOAD_BYTES" in closed.refusal(413, "POST", path, large)
        assert closed.http.post(f"/api/v1{path}", content=iter([large])).status_code == 413
    assert "LUNECUT_MAX_JSON_BYTES" in closed.refusal(413, "POST", "/models/example/versions", {"exclude": ["x"] * 999})


def test_without_keys_a_web_page_cannot_drive_it(server):
    own = f"localhost:{server.port}"
    for headers in (
        {"Host": "shop.example"},
        {"Origin": "http://shop.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        server.refusal(403, "POST", "/datasets", example_csv(), headers)
    assert server.send("GET", "/datasets", headers={"Host": own, "Origin": f"http://{own}"}).is_success


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [(["--host", "0.0.0.0"], {}, "LUNECUT_API_KEYS"), ([], {"max_rows": "many"}, "LUNECUT_MAX_ROWS")],
)
def test_it_will_not_start_open_or_misconfigured(tmp_path, arguments, settings, cause):
    with Process(f"sqlite:///{tmp_path}/db", "serve", *arguments, **settings) as command:
        assert command.exit_code() == 1
        assert cause in command.log and "Traceback" not in command.log
