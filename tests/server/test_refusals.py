"""What cannot work is refused before any job is queued, with what would."""

import re

import pytest

from lunecut.errors import listed
from tests.service import TINY, new_name


@pytest.fixture(scope="module")
def dataset_id(server):
    return server.upload()["id"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"l1": 5}, "l1 belongs to the strict .* 'max_steps'"),
        ({"strategy": "auto", "basis": "quadratic"}, "basis belongs to the strict"),
        ({"strategy": "strict", "work_limit": 5}, "objective to 'count'"),
        ({"max_step": 3}, "no option 'max_step'. The options are 'max_steps', .*'dataset_id'"),
        ({"exclude": ["contact"]}, "no column 'contact'. The columns are 'contract', .*'months'"),
        ({"exclude": ["Months", "monthly charge", "support_calls", "contract"]}, "nothing to learn from"),
        ({"class_weight": {"maybe": 2}}, "'maybe' is not a class. The classes are 'no', 'yes'"),
    ],
)
def test_a_training_that_cannot_work(server, dataset_id, options, said):
    name = new_name()
    assert re.search(
        said, server.refusal(422, "POST", f"/models/{name}/versions", {"dataset_id": dataset_id} | options)
    )
    assert name not in [job["model"] for job in server.items("/jobs")]


def test_a_validation_dataset_with_other_columns(server, dataset_id):
    request = {"dataset_id": dataset_id, "validation_dataset_id": server.upload(TINY)["id"]}
    assert "'months' is absent" in server.refusal(422, "POST", f"/models/{new_name()}/versions", request)


def test_a_versions_own_options_can_be_sent_again(server):
    name, dataset_id = new_name(), server.upload(TINY)["id"]
    server.train(name, dataset_id)
    assert server.train(name, dataset_id, **server.call("GET", f"/models/{name}/versions/1")["options"]) == 2


def test_an_unknown_name_inside_a_body(server, model):
    target = {"version": 1, "canary": {"version": 2, "shares": 0.1}}
    detail = server.refusal(422, "PUT", f"/models/{model}/aliases/production", target)
    assert detail == "canary: There is no option 'shares'. The options are 'share', 'version'."


def test_every_route_refuses_an_unknown_query_option_and_lists_its_own(server):
    names = dict.fromkeys(("id", "name", "alias"), "absent") | {"version": 1}
    paths = server.http.get("/openapi.json").json()["paths"]
    for path in (path for path in paths if path.startswith("/api/v1")):
        for method, operation in paths[path].items():
            detail = server.refusal(422, method, path.removeprefix("/api/v1").format_map(names), wiat="")
            known = {each["name"] for each in operation.get("parameters", []) if each["in"] == "query"}
            assert set(re.findall(r"'(\w+)'", detail)) == {"wiat", *known}, path


def test_a_long_list_starts_with_the_likeliest_names():
    shown = listed([*(f"column_{number}" for number in range(2000)), "income"], "incomme")
    assert shown.startswith("'income', 'column_0'") and shown.endswith("more") and len(shown) < 800
