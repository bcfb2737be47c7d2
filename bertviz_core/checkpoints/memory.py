"""Whether a model fits. Every weight becomes a float32 here, however it was stored."""

from collections.abc import Mapping
from typing import Any

from bertviz_core.errors import CheckpointError

UNCHECKED = 500_000_000  # bytes that any computer which runs torch can spare


def in_float32(stored_bytes: int, settings: Mapping[str, Any]) -> int:
    halved = "16" in str(settings.get("dtype") or settings.get("torch_dtype"))
    return stored_bytes * (2 if halved else 1)


def free_bytes() -> int:
    import psutil

    return psutil.virtual_memory().available


def check_room(needed: int) -> None:
    if needed > UNCHECKED and needed > (free := free_bytes()):
        raise CheckpointError(
            f"It needs {needed / 1e9:,.1f} GB of memory in float32, and {free / 1e9:,.1f} GB are free. "
            "Close other programs, or choose a smaller model of the same family."
        )
