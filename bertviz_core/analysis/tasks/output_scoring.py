"""The log-probability of each token of a given output, after one prompt or after many. No attention is kept.

The output is read as if the model had written it (teacher forcing), so one pass scores all of its tokens. In our own
causal models a prompt also takes the keys and values of the tokens that it shares with the first prompt from a cache.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, cast

import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.generation import checked_generation_config
from bertviz_core.model.block import Block
from bertviz_core.model.fast_paths import attention_sublayer, mlp_sublayer
from bertviz_core.model.layers import ALL
from bertviz_core.model.relative_bias import relative_positions
from bertviz_core.model.sampling import greedy_token
from bertviz_core.model.tap import LayerKVCache, no_tap

PACKED_TOKENS = 256  # short suffixes share a pass up to here, so that the weights are read once for them all
MAX_PACKED_PROMPTS = 8  # RoPE keeps the angles of only a few at a time

Suffix = tuple[int, Sequence[int]]  # the position of its first token, and its ids


def _has_kv_cache(model: LoadedModel) -> bool:
    return model.is_native and model.is_causal_lm


def _plain_logits(model: LoadedModel, prompt: Sequence[int], written: Sequence[int]) -> Tensor:
    """(len(written) + 1, vocab_size), by one whole pass of an encoder-decoder or a bridged model."""
    if not model.is_native:
        return cast(Any, model.network).output_logits(prompt, written)
    ids = torch.tensor([prompt], device=model.device)
    return model.network.decoder_logits(model.network(ids, torch.zeros_like(ids)), written)[0]


def _suffix_logits(
    model: LoadedModel,
    suffixes: Sequence[Suffix],
    kv_cache: Callable[[int, int], LayerKVCache],
    rows: int,
    on_layer: Callable[[], None],
) -> Tensor:
    """(suffixes, rows, vocab_size), at the end of each. `kv_cache(layer, start)` holds the tokens before `start`.

    Each suffix attends by itself. The MLP treats every token alone, so it takes all of them at once, with no padding.
    """
    network, xs, masks = model.network, [], []
    for start, tokens in suffixes:
        ids = torch.tensor([tokens], device=model.device)
        xs.append(network.embeddings(ids, torch.zeros_like(ids), no_tap, start))
        masks.append(relative_positions(start, len(tokens), start + len(tokens), model.device) <= 0)
    for layer, block in enumerate(cast(Sequence[Block], network.layers)):
        on_layer()
        needed = slice(-rows, None) if layer == len(network.layers) - 1 else ALL
        sums = [
            attention_sublayer(block, x, mask, kv_cache(layer, start), needed, start)
            for x, mask, (start, _) in zip(xs, masks, suffixes, strict=True)
        ]
        xs = list(mlp_sublayer(block, torch.cat(sums, dim=1)).split([one.shape[1] for one in sums], dim=1))
    return network.lm_logits(network.final_norm(torch.cat(xs)))


def _shared_prefix_logits(
    model: LoadedModel, prompts: Sequence[Sequence[int]], written: Sequence[int], on_layer: Callable[[], None]
) -> Iterator[Tensor]:
    """`_plain_logits` for each prompt, in a causal model."""
    first, caches, rows = prompts[0], [LayerKVCache() for _ in model.network.layers], len(written) + 1
    yield from _suffix_logits(model, [(0, [*first, *written])], lambda layer, _: caches[layer], rows, on_layer)
    packed: list[Suffix] = []
    for count, prompt in enumerate(prompts[1:], 2):
        # Its last token is always run, since that predicts the output's first.
        start = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, prompt[:-1], strict=False))))
        packed.append((start, [*prompt[start:], *written]))
        is_full = len(packed) == MAX_PACKED_PROMPTS or sum(len(ids) for _, ids in packed) >= PACKED_TOKENS
        if is_full or count == len(prompts):
            yield from _suffix_logits(model, packed, lambda layer, start: caches[layer].prefix(start), rows, on_layer)
            packed = []


@torch.inference_mode()
def output_log_probs(
    model: LoadedModel, prompts: Sequence[Sequence[int]], output: Sequence[int], progress: Progress = no_progress
) -> Tensor:
    """(prompts, len(output)), on the CPU: the natural logarithm of each token's probability."""
    scores: list[Tensor] = []

    def report() -> None:
        progress(len(scores), len(prompts))

    all_logits = (
        _shared_prefix_logits(model, prompts, output[:-1], report)
        if _has_kv_cache(model)
        else (_plain_logits(model, prompt, output[:-1]) for prompt in prompts)
    )
    targets = torch.tensor(output, device=model.device)[:, None]
    for logits in all_logits:
        scores.append(logits.log_softmax(dim=1).gather(1, targets)[:, 0])
        report()
    return model.check_finite(torch.stack(scores).cpu())


@torch.inference_mode()
def greedy_output(model: LoadedModel, prompt: Sequence[int], count: int, progress: Progress = no_progress) -> list[int]:
    """The ids that `generate` gives at a temperature of 0, with the end token if it comes."""
    rules, written = checked_generation_config(model), list[int]()
    caches = [LayerKVCache() for _ in range(model.config.layers)]
    for done in range(count):
        (report := partial(progress, done, count))()
        if _has_kv_cache(model):
            suffix = (len(prompt) + done - 1, written[-1:]) if written else (0, prompt)
            logits = _suffix_logits(model, [suffix], lambda layer, _: caches[layer], 1, report)[0]
        else:
            logits = _plain_logits(model, prompt, written)
        read = [*([model.config.decoder_start_id] if model.network.decoder else prompt), *written]
        processed = rules.process_logits(model.check_finite(logits[-1]).cpu(), read, done, is_last=done == count - 1)
        written.append(greedy_token(processed))
        if written[-1] in rules.eos_ids:
            break
    return written
