"""The one way to look inside a model, and to interfere with it.

A model passes each named activation through `tap(name, tensor)` and goes on with what comes back.
So a tap can record a tensor, replace it, or ask for its gradient, and the model itself never changes.
docs/taps.md lists the names.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase

import torch
from torch import Tensor

Tap = Callable[[str, Tensor], Tensor]


def no_tap(name: str, tensor: Tensor) -> Tensor:
    return tensor


def scoped(scope: str, tap: Tap) -> Tap:
    """The tap to hand to a submodule: its "weights" reaches `tap` as "layers.3.weights"."""
    if tap is no_tap:
        return no_tap
    if isinstance(tap, BufferTap):
        return BufferTap(tap.buffers, f"{tap.scope}{scope}.")
    return lambda name, tensor: tap(f"{scope}.{name}", tensor)


def replace(pattern: str, change: Callable[[Tensor], Tensor]) -> Tap:
    """A tap that changes each activation whose name matches, as in `replace("layers.*.scores", torch.zeros_like)`."""
    return lambda name, tensor: change(tensor) if fnmatchcase(name, pattern) else tensor


def chain(*taps: Tap) -> Tap:
    """A tap that applies several, first to last."""

    def tap_all(name: str, tensor: Tensor) -> Tensor:
        for tap in taps:
            tensor = tap(name, tensor)
        return tensor

    return tap_all


class BufferTap:
    """A tap that only reads: it copies each activation for which it has a preallocated buffer."""

    def __init__(self, buffers: dict[str, Tensor], scope: str = "") -> None:
        self.buffers, self.scope = buffers, scope

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        if (buffer := self.buffers.get(self.scope + name)) is not None and buffer is not tensor:
            buffer.copy_(tensor)
        return tensor


def buffer_for(name: str, tap: Tap) -> Tensor | None:
    """A buffer that an activation can be computed straight into, which saves a BufferTap its copy."""
    buffer = tap.buffers.get(tap.scope + name) if isinstance(tap, BufferTap) else None
    return buffer if buffer is not None and buffer.is_cpu and buffer.is_contiguous() else None


class KVCache(dict[str, Tensor]):
    """A tap for generation. It prepends the keys and values of earlier tokens, so that each is computed once."""

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        if not name.endswith((".keys", ".values")):
            return tensor
        if name in self:
            tensor = torch.cat([self[name], tensor], dim=2) if tensor.shape[2] else self[name]
        self[name] = tensor
        return tensor


class LayerKVCache(dict[str, Tensor]):
    """The same for one layer's attention. It reads nothing else, so the attention weights are never built."""

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        if name in ("keys", "values"):
            tensor = self[name] = torch.cat([self[name], tensor], dim=2) if name in self else tensor
        return tensor

    def prefix(self, tokens: int) -> "LayerKVCache":
        """A new cache, for another text that starts with the same `tokens` tokens."""
        return LayerKVCache({name: tensor[:, :, :tokens] for name, tensor in self.items()})


class Recorder(dict[str, Tensor]):
    """A tap that keeps the activations whose names match any of the patterns, in the order they were computed."""

    def __init__(self, *patterns: str) -> None:
        super().__init__()
        self.patterns = patterns

    def __call__(self, name: str, tensor: Tensor) -> Tensor:
        if any(fnmatchcase(name, pattern) for pattern in self.patterns):
            self[name] = tensor
        return tensor

    def matching(self, pattern: str) -> list[Tensor]:
        return [tensor for name, tensor in self.items() if fnmatchcase(name, pattern)]
