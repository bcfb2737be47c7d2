"""One neuron's activation on any amount of text. The model runs only as far as that neuron."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import pandas as pd
import torch
from torch import Tensor, nn

from bertviz_core.analysis.batching import streamed_batches
from bertviz_core.analysis.heads.profile import encode_passage
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.neurons.gates import Neuron, validate_neuron
from bertviz_core.errors import EmptyTextError, whole_number
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.block import Block, PreNormBlock
from bertviz_core.model.fast_paths import attention_sublayer
from bertviz_core.model.tap import no_tap
from bertviz_core.text.encoded import Encoded
from bertviz_core.wording import counted

SORT_BUFFER = 1024  # texts; among so many, a batch finds its fill of one length
BATCH_TOKENS = 768  # larger batches take more memory, and are no faster on a CPU


@torch.inference_mode()
def neuron_activations(model: LoadedModel, neuron: Neuron, inputs: Sequence[Encoded]) -> Tensor:
    """(batch, tokens) on the CPU: one column of the tap `layers.N.neurons`, without the others or any later layer."""
    (layer, index), (ids, segment_ids, lengths) = neuron, model.collate(inputs)
    *earlier, block = cast(list[Block], list(model.network.layers)[:layer])
    x = model.network.embeddings(ids, segment_ids, no_tap)
    attn_mask = make_attn_mask(x, lengths, model.config.causal)
    for one in earlier:
        x = one(x, attn_mask, no_tap)
    norm = block.mlp_norm if isinstance(block, PreNormBlock) else block.attention_norm
    x, mlp = norm(attention_sublayer(block, x, attn_mask, no_tap)), block.mlp

    def project(linear: nn.Linear) -> Tensor:
        return x @ linear.weight[index] + (0 if linear.bias is None else linear.bias[index])

    up = project(mlp.up_proj)
    activations = mlp.activation(up) if mlp.gate_proj is None else mlp.activation(project(mlp.gate_proj)) * up
    return model.check_finite(activations).cpu()


def ordinary_tokens(model: LoadedModel, inputs: Sequence[Encoded]) -> Tensor:
    """(batch, tokens): False for padding and for every special token, which [MASK] and [UNK] are too."""
    special_ids, longest = {*model.tokenizer.special_ids.tolist(), *model.tokenizer.control_ids}, max(map(len, inputs))
    rows = [
        [not (special or token_id in special_ids) for token_id, special in zip(one.ids, one.special, strict=True)]
        for one in inputs
    ]
    return torch.tensor([row + [False] * (longest - len(row)) for row in rows])


def text_batches(
    model: LoadedModel, texts: Iterable[str], tally: Counter[str]
) -> Iterator[tuple[Sequence[tuple[int, str]], Sequence[Encoded]]]:
    """Batches of numbered texts with their tokens. `tally` counts texts, tokens, cut texts and unknown tokens."""

    def encoded_texts() -> Iterator[tuple[tuple[int, str], Encoded]]:
        for number, text in enumerate(texts):
            try:
                yield (number, text), encode_passage(model, (text, ""))
            except EmptyTextError:
                continue

    for batch in streamed_batches(encoded_texts(), BATCH_TOKENS, SORT_BUFFER, pads=False):
        numbered, inputs = zip(*batch, strict=True)
        for one in inputs:
            tally.update(texts=1, tokens=one.special.count(False), cut=int(one.dropped > 0), unknown=len(one.unknown))
        yield numbered, inputs
    if not tally["texts"]:
        raise EmptyTextError("There is nothing to read yet. Type a few sentences.")


def tally_notes(tally: Counter[str]) -> list[str]:
    """What the model could not read, from the tally of `text_batches`."""
    notes = {
        "cut": f"The model read only a part of {counted(tally['cut'], 'text')}, as it reads no more tokens at once.",
        "unknown": f"The vocabulary cannot spell {tally['unknown']:,} of the texts' {tally['tokens']:,} tokens.",
    }
    return [note for name, note in notes.items() if tally[name]]


def top_activations(
    model: LoadedModel, neuron: Neuron, texts: Iterable[str], top_k: int = 10, lowest: bool = False
) -> tuple[pd.DataFrame, Counter[str]]:
    """The table of text, token and activation, and the texts' tally. Only the best so far are kept in memory."""
    model.require_native()
    neuron, sign, tally = validate_neuron(model, neuron), -1 if lowest else 1, Counter[str]()
    top_k = whole_number("top_k", top_k, 1)
    best: dict[str, tuple[float, int, str]] = {}  # by text: its peak, minus its number (for ties), and the token
    for numbered, inputs in text_batches(model, texts, tally):
        signed = sign * neuron_activations(model, neuron, inputs)
        peaks, positions = signed.masked_fill(~ordinary_tokens(model, inputs), -math.inf).max(dim=1)
        for (number, text), encoded, peak, at in zip(numbered, inputs, peaks.tolist(), positions.tolist(), strict=True):
            if peak > -math.inf:
                best.setdefault(text, (peak, -number, encoded.tokens[at]))
        best = dict(heapq.nlargest(top_k, best.items(), key=lambda item: item[1]))
    rows = [(text, token, sign * peak) for text, (peak, _, token) in best.items()]
    return pd.DataFrame(rows, columns=["text", "token", "activation"]).astype({"activation": float}), tally
