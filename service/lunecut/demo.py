"""`lunecut serve --demo`: the main job on the example table, over HTTP as any client would do it."""

import json
import sys
import time
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from lunecut.example import EXAMPLE_ROW, example_csv
from lunecut.settings import Settings

MODEL = "example"


class Client:
    def __init__(self, address: str, settings: Settings) -> None:
        self.base = f"{address}/api/v1"
        self.headers = {"Authorization": f"Bearer {settings.keys[0]}"} if settings.keys else {}
        self.opener = build_opener(ProxyHandler({}))

    def call(self, path: str, body: bytes | None = None) -> Any:
        with self.opener.open(Request(self.base + path, body, self.headers)) as reply:
            return json.load(reply)

    def job(self, path: str, options: dict[str, Any]) -> Any:
        job = self.call(path, json.dumps(options).encode())
        while job["status"] in ("queued", "running"):
            job = self.call(f"/jobs/{job['id']}?wait=60")
        if job["status"] != "succeeded":
            raise OSError(job["error"] or "it was cancelled")
        return job["result"]


def run_demo(address: str, settings: Settings) -> None:
    client = Client(address, settings)
    try:
        if not _has_example(client):
            print("Editing and training an example. The first start also compiles, which takes a while.", flush=True)
            dataset = client.call("/datasets?name=example.csv", example_csv())
            edit = client.job(f"/datasets/{dataset['id']}/edits", {})
            client.job(f"/models/{MODEL}/versions", {"dataset_id": edit["dataset_id"]})
            print(f"Flagged {edit['flagged']} of {dataset['rows']} labels, and trained the model {MODEL!r}.")
    except OSError as error:
        print(f"The demo failed: {error}", file=sys.stderr)
        return
    key = ' -H "Authorization: Bearer $KEY"' if settings.keys else ""
    curl = f"curl {client.base}/models/{MODEL}/predict{key} -d '{json.dumps({'rows': [EXAMPLE_ROW]})}'"
    print(f"\nOpen {address}, or predict with:\n\n{curl}\n", flush=True)


def _has_example(client: Client) -> bool:
    """Also waits for the server."""
    while True:
        try:
            return bool(client.call(f"/models/{MODEL}"))
        except HTTPError as error:
            if error.code == 404:
                return False
            raise
        except OSError:
            time.sleep(0.1)
