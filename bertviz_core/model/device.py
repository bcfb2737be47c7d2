"""Choosing a device: CUDA, Apple's MPS or the CPU."""

import ctypes
import platform
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache

import torch

from bertviz_core.errors import DeviceError, quoted

_MPS_LOCK = threading.RLock()


def available_devices() -> list[str]:
    """The devices of this computer, best first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device of that name; "auto" is CUDA, then MPS, then the CPU."""
    available = available_devices()
    wanted = str(name).lower()
    if wanted == "auto":
        return torch.device(next(device for device in available if not _why_unusable(device)))
    wanted = {"cuda": "cuda:0", "mps:0": "mps"}.get(wanted, wanted)
    if wanted not in available:
        raise DeviceError(f"There is no device {quoted(name)} here. Choose one of: auto, {', '.join(available)}.")
    if fault := _why_unusable(wanted):
        raise DeviceError(f"{fault} Or choose the device cpu.")
    return torch.device(wanted)


@cache
def _why_unusable(name: str) -> str:
    """torch lists a card even if it was built without kernels for it. Only a trial tells. Empty if it works."""
    if not name.startswith("cuda"):
        return ""
    try:
        torch.ones(1, device=name).add(1).item()
    except RuntimeError as error:
        if not is_out_of_memory(error):  # a full GPU is temporary, and is handled elsewhere
            cause = str(error).partition("\n")[0]
            fault = f"This build of torch cannot use {name} ({cause}). Install one for that card, as the README says."
            warnings.warn(fault, stacklevel=3)
            return fault
    return ""


def device_lock(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around any work on a device. Apple's GPU can crash when two threads use it at once."""
    return _MPS_LOCK if device.type == "mps" else nullcontext()


@contextmanager
def device_unlocked(device: torch.device) -> Iterator[None]:
    """Let other threads use the device during a pause, however many times this one has locked it."""
    depth = 0
    with suppress(RuntimeError):  # this thread no longer holds it
        while device.type == "mps":
            _MPS_LOCK.release()
            depth += 1
    try:
        yield
    finally:
        for _ in range(depth):
            _MPS_LOCK.acquire()


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA has an error of its own for this; MPS and CUDA's libraries only say so."""
    signs = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def release_memory() -> None:
    """glibc keeps what was freed, which after a training run or a long text can be 300 MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
