"""Whether a model fits. Every weight becomes a float32 here, however it was stored."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from bertviz_core.errors import CheckpointError

MIN_CHECKED_BYTES = 500_000_000  # bytes that any computer which runs torch can spare

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
CGROUP_FILES = {  # by controller, which version 2 leaves unnamed: the limit, the use, and the prefix in memory.stat
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def float32_bytes(stored_bytes: int, hf_config: Mapping[str, Any]) -> int:
    is_16_bit = "16" in str(hf_config.get("dtype") or hf_config.get("torch_dtype"))
    return stored_bytes * (2 if is_16_bit else 1)


def _cgroup_free_bytes() -> Iterator[int]:
    """What is left under each limit that Linux sets this process, as in a container or a cluster's job."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.is_file() else ():
        _, controller, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents) if controller in CGROUP_FILES else ():
            folder, (limit, used, prefix) = CGROUPS / controller / group, CGROUP_FILES[controller]
            with suppress(OSError, ValueError):  # a group that a container hides, or one whose limit is "max"
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The page cache counts as used, but the kernel frees it on demand.
                yield room + sum(int(stat.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))


def free_bytes() -> int:
    import psutil

    return max(0, min([psutil.virtual_memory().available, *_cgroup_free_bytes()]))


def check_fits(needed: int) -> None:
    if needed > MIN_CHECKED_BYTES and needed > (free := free_bytes()):
        advice = "Raise this container's memory limit" if min(_cgroup_free_bytes(), default=needed) < needed else ""
        raise CheckpointError(
            f"It needs {needed / 1e9:,.1f} GB of memory in float32, and {free / 1e9:,.1f} GB are free. "
            f"{advice or 'Close other programs'}, or choose a smaller model of the same family."
        )
