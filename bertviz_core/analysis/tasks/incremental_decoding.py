"""Decode one token at a time with a KV cache, and record the activations that a trace needs."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.model.tap import KVCache
from bertviz_core.model.transformer import Transformer

RECORDED = ("weights", "output")  # how the names of those activations end
TAPPED = tuple(f".{kind}" for kind in (*RECORDED, "keys", "values"))


class IncrementalDecoder:
    """Each token passes through the model once. Later ones find its keys and values in the KV cache."""

    def __init__(self, model: LoadedModel, encoder_hidden: Tensor | None) -> None:
        """`encoder_hidden` is the encoder's output, (1, tokens, width), if there is an encoder."""
        self.model, self.encoder_hidden, self.ids = model, encoder_hidden, list[int]()
        self.kv_cache = KVCache()
        self.recorded: dict[str, list[Tensor]] = defaultdict(list)  # by kind: each pass's tensors, layer after layer
        self.passes: list[dict[str, Tensor]] = []

    def _tap(self, name: str, tensor: Tensor) -> Tensor:
        if not name.endswith(TAPPED):
            return tensor
        if (kind := name.rpartition(".")[2]) in RECORDED:
            self.recorded["cross" if ".cross." in name else kind].append(tensor)
            return tensor
        return self.kv_cache(name, tensor)

    def _end_pass(self) -> None:
        self.passes.append({kind: torch.cat(tensors) for kind, tensors in self.recorded.items()})
        self.recorded.clear()

    @torch.inference_mode()
    def step(self, ids: list[int], return_logits: bool = True) -> Tensor:
        """Feed these tokens, and return the (vocab_size,) logits for the next."""
        stack: Transformer = self.model.network.decoder or self.model.network
        new, start_pos = torch.tensor([ids], device=self.model.device), len(self.ids)
        # After the final norm.
        last = self.recorded["output"][-1] = stack.decode_step(new, start_pos, self._tap, self.encoder_hidden)
        if self.encoder_hidden is not None:
            self.encoder_hidden = self.encoder_hidden[:, :0]  # from now on, the cache has all its keys and values
        self.ids += ids
        self._end_pass()
        return stack.lm_logits(last[0, -1]) if return_logits else last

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


class BridgedDecoder(IncrementalDecoder):
    """Without a KV cache: it runs the whole text again for each token, which works for every architecture."""

    def step(self, ids: list[int], return_logits: bool = True) -> Tensor:
        network: Any = self.model.network
        self.ids += ids
        self.passes.clear()
        logits = network.next_token_logits(
            torch.tensor([self.ids], device=self.model.device), self._tap, self.encoder_hidden
        )
        self._end_pass()
        return logits
