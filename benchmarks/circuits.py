"""Patching every head of GPT-2, beside transformers with a hook and one pass for each head."""

from collections.abc import Iterator

import torch
from torch import Tensor

import bertviz_core as bv
from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow, time_interleaved
from bertviz_core.checkpoints.loading import locate
from pages.what_matters.patching_examples import END_OF_TEXT, MILK


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model, (theirs, tokenizer) = (
        bv.load("gpt2", "cpu"),
        load_peer.__wrapped__("GPT2LMHeadModel", locate("gpt2"), "sdpa"),
    )
    case, width = MILK.with_template(END_OF_TEXT + "{}"), model.config.head_width
    answer, rival = tokenizer(f" {case.answer} {case.rival}").input_ids
    projections = [block.attn.c_proj for block in theirs.transformer.h]

    def difference(ids: Tensor) -> Tensor:
        logits = theirs(ids, use_cache=False, logits_to_keep=1).logits[0, -1]
        return logits[answer] - logits[rival]

    @torch.inference_mode()
    def one_pass_per_head() -> Tensor:
        (clean, corrupt), kept = (tokenizer(text, return_tensors="pt").input_ids for text in case[:2]), []
        hooks = [one.register_forward_pre_hook(lambda _, given: kept.append(given[0])) for one in projections]
        high = difference(clean)
        for hook in hooks:
            hook.remove()
        low, patched = difference(corrupt), []
        for projection, outputs in zip(projections, kept, strict=True):
            for head in range(model.config.heads):
                own = torch.arange(model.config.width) // width == head
                with projection.register_forward_pre_hook(lambda _, x, new=outputs, own=own: new.where(own, x[0])):
                    patched.append(difference(corrupt))
        return ((torch.stack(patched) - low) / (high - low)).view(len(projections), -1)

    torch.testing.assert_close(model.patch(*case), one_pass_per_head(), atol=1e-3, rtol=0)
    ours, slow = time_interleaved([lambda: model.patch(*case), one_pass_per_head], min(repeats, 2), warm=False)
    tokens = len(model.tokenizer.encode(case.clean))
    yield BenchmarkRow(f"Patching 144 heads of GPT-2, {tokens} tokens, equal to 1e-3; one pass a head", ours, slow, 6)
