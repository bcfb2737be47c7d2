"""Where the arithmetic runs."""

import ctypes
import platform

import torch

from bertviz_core.errors import DeviceError, quoted


def available_devices() -> list[str]:
    """The devices of this computer, best first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device of that name; "auto" is CUDA, then MPS, then the CPU."""
    available = available_devices()
    wanted = str(name).lower()
    wanted = {"auto": available[0], "cuda": "cuda:0", "mps:0": "mps"}.get(wanted, wanted)
    if wanted not in available:
        raise DeviceError(f"There is no device {quoted(name)} here. Choose one of: auto, {', '.join(available)}.")
    return torch.device(wanted)


def gpu_is_full(error: BaseException) -> bool:
    """CUDA has an error of its own for this; MPS and CUDA's libraries only say so."""
    signs = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def give_memory_back() -> None:
    """glibc keeps what was freed, which after a training run or a long text can be 300 MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
