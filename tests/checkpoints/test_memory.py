"""In a container, the memory that counts is the container's."""

from types import SimpleNamespace

import psutil
import pytest

from bertviz_core.checkpoints import memory
from bertviz_core.errors import CheckpointError

GB = 10**9
VERSION_2 = {"memory.max": 4 * GB, "memory.current": 3 * GB, "memory.stat": f"anon 5\ninactive_file {GB}\n"}
VERSION_1 = {
    "memory.limit_in_bytes": 4 * GB,
    "memory.usage_in_bytes": 3 * GB,
    "memory.stat": f"active_file 1\ntotal_active_file {GB}\n",
}


@pytest.fixture
def computer(tmp_path, monkeypatch):
    """With 64 GB free."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)

    def set_up(own, groups):
        (tmp_path / "own").write_text(own)
        for group, contents in groups.items():
            (tmp_path / group).mkdir(parents=True, exist_ok=True)
            for name, content in contents.items():
                (tmp_path / group / name).write_text(f"{content}".strip() + "\n")

    return set_up


@pytest.mark.parametrize(
    ("own", "groups", "free"),
    [
        ("0::/\n", {"": VERSION_2}, 2),
        ("0::/\n", {"": VERSION_2 | {"memory.max": "max"}}, 64),
        ("0::/job/step\n", {"job": VERSION_2, "job/step": VERSION_2 | {"memory.max": "max"}}, 2),
        ("4:memory:/docker/abc\n1:cpu:/\n0::/\n", {"memory": VERSION_1}, 2),  # the container sees its own as the top
        ("4:memory:/\n", {"memory": VERSION_1 | {"memory.limit_in_bytes": 2**63 - 4096}}, 64),
    ],
)
def test_the_tightest_limit_counts(computer, own, groups, free):
    computer(own, groups)
    assert memory.free_bytes() == free * GB


def test_the_advice_fits_the_limit_that_is_in_the_way(computer):
    with pytest.raises(CheckpointError, match=r"64\.0 GB are free\. Close other programs"):  # no cgroups, as on a Mac
        memory.check_fits(70 * GB)
    computer("0::/\n", {"": VERSION_2})
    with pytest.raises(CheckpointError, match=r"2\.0 GB are free\. Raise this container's memory limit"):
        memory.check_fits(3 * GB)
    computer("0::/\n", {"": VERSION_2 | {"memory.max": 6 * GB}})
    memory.check_fits(3 * GB)
