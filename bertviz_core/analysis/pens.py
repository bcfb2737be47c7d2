"""A pen takes tokens one after another, scores the next one, and keeps what a trace needs."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from bertviz_core.analysis.reader import Reader
from bertviz_core.model.tap import KVCache
from bertviz_core.model.transformer import Transformer

KEPT = ("weights", "output")  # how the names of those activations end
USED = tuple(f".{kind}" for kind in (*KEPT, "keys", "values"))


class Pen:
    """Each token passes through the model once. Later ones find its keys and values in the cache."""

    def __init__(self, reader: Reader, encoded: Tensor | None) -> None:
        """`encoded` are the encoder's last vectors, (1, tokens, width), if there is one."""
        self.reader, self.encoded, self.ids = reader, encoded, list[int]()
        self.cache = KVCache()
        self.seen: dict[str, list[Tensor]] = defaultdict(list)  # by kind: each pass's tensors, layer after layer
        self.passes: list[dict[str, Tensor]] = []

    def _tap(self, name: str, tensor: Tensor) -> Tensor:
        if not name.endswith(USED):
            return tensor
        if (kind := name.rpartition(".")[2]) in KEPT:
            self.seen["cross" if ".cross." in name else kind].append(tensor)
            return tensor
        return self.cache(name, tensor)

    def _end_pass(self) -> None:
        self.passes.append({kind: torch.cat(tensors) for kind, tensors in self.seen.items()})
        self.seen.clear()

    @torch.inference_mode()
    def read(self, ids: list[int], score: bool = True) -> Tensor:
        """(vocab_size,) scores for the token after these."""
        stack: Transformer = self.reader.network.decoder or self.reader.network
        new, first = torch.tensor([ids], device=self.reader.device), len(self.ids)
        last = self.seen["output"][-1] = stack.decode_step(new, first, self._tap, self.encoded)  # after the final norm
        if self.encoded is not None:
            self.encoded = self.encoded[:, :0]  # from now on, the cache has all its keys and values
        self.ids += ids
        self._end_pass()
        return stack.lm_logits(last[0, -1]) if score else last

    def attention(self) -> Tensor:
        """(layers, heads, tokens, tokens), on the CPU like the two below."""
        whole = torch.zeros(*self.passes[0]["weights"].shape[:2], len(self.ids), len(self.ids))
        for weights in (one["weights"] for one in self.passes):
            new, so_far = weights.shape[2:]
            whole[:, :, so_far - new : so_far, :so_far] = weights
        return whole

    def hidden(self) -> Tensor:
        return torch.cat([one["output"] for one in self.passes], dim=1).cpu()

    def cross_attention(self) -> Tensor:
        return torch.cat([one["cross"] for one in self.passes], dim=2).cpu()


class BridgedPen(Pen):
    """It reads everything again for each token, which works for every architecture."""

    def read(self, ids: list[int], score: bool = True) -> Tensor:
        network: Any = self.reader.network
        self.ids += ids
        self.passes.clear()
        logits = network.read_again(torch.tensor([self.ids], device=self.reader.device), self._tap, self.encoded)
        self._end_pass()
        return logits
