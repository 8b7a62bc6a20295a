"""What every part of the client stands on: the connection, frames, and waiting for jobs."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Self
from urllib.parse import quote

from rich.console import Console
from rich.progress import Progress

from lunecut.client.frames import Frame, Library, columns_of, frame_of, installed_library
from lunecut.client.transport import Transport
from lunecut.errors import InvalidInput, JobFailed
from lunecut.wire.jobs import ACTIVE, Job, Status

DOING = {"edit": "Editing", "train": "Training"}
BAR_SECONDS, QUIET_SECONDS = 0.25, 20  # between looks at a job. Proxies cut a request off after 30 s or more


def path_of(*parts: str | int) -> str:
    """A name is always one segment, whatever it holds."""
    if bad := [part for part in map(str, parts) if not part.strip(".") or "/" in part]:
        raise InvalidInput(f"{bad[0]!r} is no name or id.")
    return "".join(f"/{quote(str(part), safe='')}" for part in parts)


class ClientBase:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        frames: Library | None = None,
        progress: bool | None = None,
        timeout: float = 600,
        retry_seconds: float = 60,
    ) -> None:
        """`url` and `key` default to LUNECUT_URL, or else this machine's port 8000, and to LUNECUT_KEY.

        `frames` is the library of the frames that come back: by default the first that is installed of pandas, polars
        and pyarrow. `progress` shows a bar for jobs: by default in a terminal or a notebook. `timeout` is the longest
        wait for one reply, and `retry_seconds` how long a call is tried again.
        """
        self._transport = Transport(url, key, timeout, retry_seconds)
        self._frames, self._progress = frames or installed_library(), progress
        self.url = self._transport.url

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def jobs(self, status: Status | None = None) -> list[Job]:
        return list(self._transport.items(Job, "/jobs", {"status": status}))

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """Raises JobFailed unless the job succeeds, or TimeoutError after `timeout` seconds, while the job goes on."""
        job = job if isinstance(job, Job) else self._transport.call(Job, "GET", path_of("jobs", job))
        console, deadline = Console(stderr=True), time.monotonic() + (float("inf") if timeout is None else timeout)
        shows_bar = console.is_terminal or console.is_jupyter if self._progress is None else self._progress
        with Progress(console=console, disable=not shows_bar, transient=console.is_terminal) as bar:
            task = bar.add_task("Queued", total=1)
            while job.status in ACTIVE:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"Job {job.id} is still {job.status}.")
                query = {"wait": min(left, BAR_SECONDS if shows_bar else QUIET_SECONDS)}
                job = self._transport.call(Job, "GET", path_of("jobs", job.id), query=query)
                doing = "Queued" if job.status == "queued" else DOING[job.kind]
                bar.update(task, completed=job.progress, description=doing)
        if job.status != "succeeded":
            raise JobFailed(f"Job {job.id} {'failed' if job.status == 'failed' else 'was cancelled'}.", job.error or "")
        return job

    def cancel(self, job: Job | str) -> Job:
        return self._transport.call(Job, "POST", path_of("jobs", job.id if isinstance(job, Job) else job, "cancel"))

    def _frame(self, rows: Iterable[Mapping[str, Any]], names: Iterable[str] = ()) -> Frame:
        return frame_of(columns_of(rows, names), self._frames)
