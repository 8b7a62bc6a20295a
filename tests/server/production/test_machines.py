"""Full disks, an old SQLite and limits on memory and CPU. Each process gets file systems of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from lunecut.core.limits import cpu_quota
from tests.service import TINY, Process, Server, eventually

MB = 2**20


def with_own_disks(sizes, then="true"):
    """The start of a command line. `sizes` holds the bytes of each folder."""
    mounts = "".join(f"mount -t tmpfs -o size={size} none {folder} && " for folder, size in sizes.items())
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts}{then} && exec "$@"', "sh"]
    if subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("This machine allows no mount namespaces")
    return wrapper


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("temporary")


@pytest.fixture(scope="module")
def cramped(folders):
    data, temporary = folders
    wrapper = with_own_disks({data: 12 * MB, temporary: 16 * MB}, f"export TMPDIR={temporary}")
    with Server(f"sqlite:///{data}/db", "--no-jobs", wrapper=wrapper) as running:
        yield running


def seen_by(server, folder):
    return Path(f"/proc/{server.process.pid}/root{folder}")


@contextmanager
def filled(folder):
    with (folder / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))
    yield
    (folder / "filler").unlink()


def table(megabytes):
    """Takes about that much room once it is stored."""
    rows = np.random.default_rng(0).random((int(megabytes * MB) // 80, 10)).tolist()
    return "\n".join(["a,b,c,d,e,f,g,h,i,j,y", *(f"{str(row)[1:-1]},{row[0] > 0.5}" for row in rows)]).encode()


def test_on_a_full_disk_uploads_say_so_and_deleting_makes_room(cramped, folders):
    disk, body = seen_by(cramped, folders[0]), table(3)
    doomed, kept = cramped.upload(body, name="a secret name"), cramped.upload(TINY)
    cramped.call("DELETE", f"/datasets/{cramped.upload(TINY)['id']}")  # which leaves no room to spare in the log
    with filled(disk):
        assert "disk is full" in cramped.refusal(503, "POST", "/datasets", TINY)
        assert cramped.items("/datasets") == [kept, doomed]
        cramped.call("DELETE", f"/datasets/{doomed['id']}")
        eventually(lambda: (disk / "db").stat().st_size < MB and (disk / "db-reserve").exists())
        assert not any(b"a secret name" in path.read_bytes() for path in disk.iterdir())
        cramped.upload(table(0.5))
        assert len(cramped.items(f"/datasets/{kept['id']}/rows")) == 4


def test_uploads_cannot_fill_the_disk_beyond_repair(cramped):
    body, stored = table(1.5), []
    while (reply := cramped.send("POST", "/datasets", body)).is_success:
        stored.append(reply.json()["id"])
    assert len(stored) >= 2 and reply.status_code == 503 and "disk is full" in reply.text
    assert {dataset["id"] for dataset in cramped.items("/datasets", limit=len(stored))} >= set(stored)
    cramped.call("DELETE", f"/datasets/{stored[0]}")
    eventually(lambda: cramped.send("POST", "/datasets", body).is_success)


def test_a_full_temporary_folder_says_so(cramped, folders):
    rows = f"/datasets/{cramped.upload(TINY)['id']}/rows"
    with filled(seen_by(cramped, folders[1])):
        assert "TMPDIR" in cramped.refusal(503, "POST", "/datasets", table(0.2))
        assert "TMPDIR" in cramped.refusal(503, "GET", rows)
    assert len(cramped.items(rows)) == 4


def test_an_old_sqlite_and_a_wrong_file_say_so(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1)")
    (tmp_path / "table.csv").write_bytes(TINY * 100)
    for name, wrapper, cause in (
        ("db", ["env", f"PYTHONPATH={tmp_path}"], "has SQLite 3.34.1"),
        ("table.csv", [], "no SQLite database"),
    ):
        with Process(f"sqlite:///{tmp_path}/{name}", "migrate", wrapper=wrapper) as command:
            assert command.exit_code() == 1 and cause in command.log and "Traceback" not in command.log


def test_a_body_that_cannot_fit_under_the_memory_limit_is_refused(tmp_path):
    files = f"echo {1024 * MB} > memory.max && echo {956 * MB} > memory.current && touch memory.stat"
    wrapper = with_own_disks({"/sys/fs/cgroup": MB}, f"cd /sys/fs/cgroup && {files}")
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs", wrapper=wrapper) as server:
        assert "container has 4 MiB free" in server.refusal(413, "POST", "/datasets", table(1))
        assert server.upload(table(0.2))["rows"] and len(server.items("/datasets")) == 1


def test_a_cpu_quota_bounds_every_kind_of_thread():
    quota = "cd /sys/fs/cgroup && mkdir cpu && echo 50000 100000 > cpu.max && echo 50000 > cpu/cpu.cfs_quota_us"
    wrapper = with_own_disks({"/sys/fs/cgroup": MB}, f"{quota} && echo 100000 > cpu/cpu.cfs_period_us")
    script = """
import lunecut.cli
lunecut.cli.app(["migrate", "--help"], standalone_mode=False)
import pyarrow, threadpoolctl
from lunecut.core.threads import thread_count
print({thread_count(), pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())})
"""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    output = subprocess.check_output([*wrapper, sys.executable, "-c", script], env=environment, text=True)
    assert output.splitlines()[-1] == "{1}"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("3:cpuset:/\n2:cpu,cpuacct:/out/of/sight", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_the_quota_of_an_enclosing_control_group_counts(tmp_path, membership, files, cores):
    groups = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_quota(tmp_path) == cores
