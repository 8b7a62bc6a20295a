"""Under a sub-path of a real nginx."""

from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from lunecut.data.example import EXAMPLE_ROW
from tests.proxies import nginx
from tests.server.console.steps import give_key
from tests.service import PATIENCE, TINY, Server

KEY = "a-key-for-the-proxy-test"
BEARER = {"Authorization": f"Bearer {KEY}"}
LOCATIONS = """
    location /ml/cut/ { proxy_pass URL/; proxy_set_header X-Forwarded-Prefix /ml/cut; proxy_set_header Host $host; }
    location /api/ { proxy_pass URL/; proxy_set_header X-Forwarded-Prefix /api/; }
    location /kept/ { proxy_pass URL; proxy_set_header X-Forwarded-Prefix /kept; }
    location /set { proxy_pass URL; proxy_set_header X-Forwarded-Proto https; }
    location /untold/ { proxy_pass URL/; }
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory, example_export):
    database = f"sqlite:///{tmp_path_factory.mktemp('proxied')}/db"
    with Server(database, "--no-jobs", api_keys=KEY, root_path="/set/") as server:
        server.call("POST", "/models/example/import", example_export)
        with nginx(LOCATIONS.replace("URL", server.url)) as port:
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}")


@pytest.mark.parametrize("prefix", ["/ml/cut", "/api", "/kept", "/set"])
def test_locations_and_redirects_lead_back_through_the_proxy(service, prefix):
    with httpx2.Client(base_url=service.url, headers=BEARER, timeout=PATIENCE, trust_env=False) as client:
        api = f"{prefix}/api/v1"
        dataset = client.post(f"{api}/datasets", content=TINY)
        job = client.post(f"{dataset.headers['location']}/edits")
        for reply in (dataset, job):
            assert client.get(reply.headers["location"]).json() == reply.json()
        assert client.get(f"{api}/models/?limit=1").headers["location"] == f"{api}/models?limit=1"
        assert client.post(f"{api}/models/example/predict", json={"rows": [EXAMPLE_ROW]}).json()["labels"] == ["yes"]
        del client.headers["Authorization"]
        assert client.get(f"{api}/models").status_code == 401
        for path, ending in ((prefix, f"{prefix}/"), (f"{prefix}/docs/", f"{prefix}/docs")):
            reply = client.get(path, follow_redirects=True)
            assert (reply.status_code, reply.url) == (200, service.url + ending)


def test_a_prefix_cannot_lead_to_another_site(service):
    headers = BEARER | {"X-Forwarded-Prefix": "//shop.example"}
    reply = httpx2.get(f"{service.url}/set/api/v1/models/", headers=headers, timeout=PATIENCE, trust_env=False)
    assert reply.headers["location"] == "/set/api/v1/models"


def test_the_console_and_the_docs_work_even_if_the_prefix_is_untold(service, page):
    paths = []
    page.on("request", lambda sent: sent.url.startswith("http") and paths.append(sent.url.removeprefix(service.url)))
    page.goto("/untold/")
    give_key(page, KEY)
    page.get_by_role("button", name="Use the example data").click()
    page.wait_for_url("**/datasets/*")
    page.goto(f"{page.url}/train")
    expect(page.get_by_label("Model name")).to_be_visible()  # whose options come from the OpenAPI document
    page.goto("/untold/#/models/example/versions/1")
    page.locator(".chart:visible").first.scroll_into_view_if_needed()
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_text("/healthz", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/untold/healthz") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.ok and "/untold/openapi.json" in paths
    assert [path for path in paths if not path.startswith("/untold/")] == []
