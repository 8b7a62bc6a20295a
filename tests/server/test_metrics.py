import pytest
from prometheus_client.parser import text_string_to_metric_families

from lunecut.data.example import EXAMPLE_ROW
from tests.service import Server, eventually, new_name


def scrape(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    return sum(
        each.value for each in samples if each.name == f"lunecut_{name}" and labels.items() <= each.labels.items()
    )


def test_predictions_and_drift_are_counted_whatever_the_batch(server, model):
    odd = EXAMPLE_ROW | {"months": 500, "support_calls": None, "contract": "weekly"}
    labels = [label for size in (1, 30, 15_000) for label in server.predict(model, [EXAMPLE_ROW, odd] * size)["labels"]]
    samples, version = scrape(server), {"model": model, "version": "1"}
    assert total(samples, "predictions_total", label="yes", **version) == labels.count("yes")
    assert total(samples, "step_rows_total", **version) == len(labels)
    assert round(total(samples, "drift_training_ratio", signal="score", **version), 9) == 1
    assert 62 < total(samples, "drift_rows_total", signal="score", **version) < len(labels)
    for name, feature in (
        ("missing_values", "support_calls"),
        ("unseen_categories", "contract"),
        ("out_of_range_values", "months"),
    ):
        assert total(samples, f"{name}_total", feature=feature, **version) == len(labels) / 2
        assert total(samples, f"{name}_total", **version) == len(labels) / 2


def test_the_series_that_alerts_read_are_there_before_their_first_count(server, model):
    server.http.get(f"/v2/models/{model}").raise_for_status()
    own = [each for each in scrape(server) if each.labels.get("model") == model and each.name.endswith("_total")]
    names = "drift_rows", "missing_values", "unseen_categories", "out_of_range_values", "refused_predictions"
    assert {f"lunecut_{name}_total" for name in names} <= {each.name for each in own}
    assert not any(each.value for each in own)


def test_a_date_that_moves_with_the_calendar_is_not_out_of_range(server):
    rows = "".join(f"2024-01-{1 + n % 28:02},{n},{'ab'[n % 28 + n // 4 > 26]}\n" for n in range(100))
    server.train(name := new_name(), server.upload(f"joined,size,label\n{rows}".encode(), time="")["id"])
    server.predict(name, [{"joined": "2026-01-01", "size": 500}])
    counted = [(each.name, each.labels.get("feature")) for each in scrape(server) if each.labels.get("model") == name]
    assert ("lunecut_out_of_range_values_total", "size") in counted
    assert ("lunecut_out_of_range_values_total", "joined") not in counted


def test_jobs_are_counted_even_once_deleted(server):
    before = scrape(server)
    job = server.call("POST", f"/datasets/{server.upload()['id']}/edits", {}, wait=300)
    server.call("DELETE", f"/jobs/{job['id']}")
    after = scrape(server)
    for name in ("jobs_total", "job_duration_seconds_count"):
        assert (
            total(after, name, kind="edit", status="succeeded")
            == total(before, name, kind="edit", status="succeeded") + 1
        )


def test_callers_cannot_invent_label_values(server):
    word = new_name()
    for method, path in (
        ("GET", f"/{word}"),
        ("POST", f"/api/v1/models/{word}/predict"),
        ("GET", f"/v2/models/{word}"),
    ):
        assert server.http.request(method, path).status_code == 404
    server.http.request("PROPFIND", "/healthz")
    text = server.http.get("/metrics").text
    assert word not in text and "PROPFIND" not in text and 'route="/v2/models/{name}"' in text


@pytest.mark.one_database
def test_counts_add_up_across_workers(server, model):
    with Server(server.database_url, "--no-jobs", "--workers", "2") as replica:
        for _ in range(40):  # a new connection each time, so that both workers get some
            replica.call("POST", f"/models/{model}/predict", {"rows": [EXAMPLE_ROW]}, {"Connection": "close"})
        eventually(lambda: total(scrape(replica), "predictions_total", model=model) >= 40)
        samples = scrape(replica)
    assert total(samples, "predictions_total", model=model) == 40
    assert total(samples, "request_duration_seconds_count", route="/api/v1/models/{name}/predict") == 40
    assert total(samples, "drift_rows_total", signal="score", model=model) == 40
    assert round(total(samples, "drift_training_ratio", signal="score", model=model), 9) == 1
