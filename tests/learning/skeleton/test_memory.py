import numpy as np
import pytest

from lunecut.core.limits import available_bytes
from lunecut.errors import TooLarge
from lunecut.learning.skeleton import exact
from lunecut.learning.skeleton.graph import beta_skeleton


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(exact, "available_bytes", lambda: 50_000_000)


@pytest.mark.parametrize(("shape", "spared"), [((4000, 60), "_timed"), ((20_000, 12), "_find_all")])
def test_a_dense_graph_is_refused_before_it_is_built(little_memory, monkeypatch, shape, spared):
    monkeypatch.delattr(exact, spared)
    with pytest.raises(TooLarge, match="Set max_neighbors"):
        beta_skeleton(np.random.default_rng(0).random(shape))


def test_the_remedy_works(little_memory):
    assert len(beta_skeleton(np.random.default_rng(0).random((4000, 60)), max_neighbors=5)) >= 10_000


def test_a_graph_that_outgrows_its_estimate_is_refused(little_memory, monkeypatch):
    monkeypatch.setattr(exact, "_refuse_early", lambda *_: None)
    with pytest.raises(TooLarge, match="Set max_neighbors"):
        beta_skeleton(np.random.default_rng(0).random((2000, 2)), 1e-9)


def test_a_clique_of_copies_is_refused(little_memory):
    with pytest.raises(TooLarge, match="repeated rows"):
        beta_skeleton(np.zeros((100_000, 2)))


def test_too_high_a_bound_is_refused(little_memory):
    with pytest.raises(TooLarge, match="Lower max_neighbors"):
        beta_skeleton(np.arange(20_000)[:, None], max_neighbors=10_000)


@pytest.mark.parametrize(
    ("membership", "folder", "files", "unlimited"),
    [
        ("0::/pod/job", "", ("memory.max", "memory.current", "inactive_file"), "max"),
        (
            "5:cpu:/\n4:memory:/pod/job",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
            2**63 - 4096,
        ),
    ],
)
def test_the_limit_of_an_enclosing_control_group_counts(tmp_path, membership, folder, files, unlimited):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    for group, limit in (("pod", 9000), ("pod/job", unlimited)):
        path = tmp_path / "sys/fs/cgroup" / folder / group
        path.mkdir(parents=True)
        (path / files[0]).write_text(f"{limit}\n")
        (path / files[1]).write_text("5000\n")
        (path / "memory.stat").write_text(f"other 1\n{files[2]} 700\n")
    assert available_bytes(tmp_path) == 4700


def test_without_control_groups_the_machine_counts(tmp_path):
    assert 2**20 < available_bytes(tmp_path) < 2**50
