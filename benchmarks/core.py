"""The torch core beside transformers."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
import transformers
from torch import nn

import bertviz_core as bv
from benchmarks.report import BenchmarkRow, time_interleaved
from benchmarks.texts import BASE, text_of

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

OUR_START = f"import bertviz_core as bv; bv.load({BASE!r}, 'cpu').trace('Owls hunt at night.')"
THEIR_START = f"""
import torch
from transformers import BertModel, BertTokenizer
model = BertModel.from_pretrained({BASE!r}, attn_implementation="eager", local_files_only=True)
tokenizer = BertTokenizer.from_pretrained({BASE!r}, local_files_only=True)
with torch.inference_mode():
    model(**tokenizer("Owls hunt at night.", return_tensors="pt"), output_attentions=True)
"""


@cache
def load_peer(kind: str, name: str, attention: str = "eager") -> tuple[Any, Any]:
    model = getattr(transformers, kind).from_pretrained(name, attn_implementation=attention, dtype=torch.float32).eval()
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _process(code: str) -> Callable[[], object]:
    """A process that runs `code` and exits at once, so that its shutdown is not timed."""
    return lambda: subprocess.run(
        [sys.executable, "-c", f"{code}\nimport os; os._exit(0)"], check=True, capture_output=True
    )


def _bare_products(model: bv.Model, tokens: int) -> Callable[[], None]:
    """Every matrix product of one pass, on the real weights, and nothing else."""
    config = model.config
    inputs = {width: torch.randn(tokens, width) for width in (config.width, config.ffn_width)}
    vectors, weights = torch.randn(config.heads, tokens, config.head_width), torch.rand(config.heads, tokens, tokens)
    linears = [module for module in model.network.layers.modules() if isinstance(module, nn.Linear)]

    def run() -> None:
        for linear in linears:
            inputs[linear.in_features] @ linear.weight.T
        for _ in range(config.layers):
            vectors @ vectors.mT
            weights @ vectors

    return run


def _trace_rows(model: bv.Model, tokens: int, repeats: int) -> Iterator[BenchmarkRow]:
    text, (theirs, tokenizer) = text_of(tokens), load_peer("BertModel", BASE)

    @torch.inference_mode()
    def their_trace() -> None:
        theirs(**tokenizer(text, return_tensors="pt"), output_attentions=True, output_hidden_states=True)

    ours, eager, bare = time_interleaved(
        [lambda: model.trace(text), their_trace, _bare_products(model, tokens)], repeats
    )
    yield BenchmarkRow(f"Trace, {tokens} tokens; eager `BertModel`", ours, eager, 1)
    if tokens == 128:
        yield BenchmarkRow("Trace, 128 tokens; its bare matrix products", ours, bare, 1.25, lower_is_better=True)


def _importance_row(model: bv.Model, repeats: int) -> BenchmarkRow:
    text, (theirs, tokenizer) = text_of(15)[:-1] + " [MASK].", load_peer("BertForMaskedLM", BASE, "sdpa")
    inputs, width = tokenizer(text, return_tensors="pt"), model.config.head_width

    @torch.inference_mode()
    def one_pass_per_head() -> None:
        for layer in theirs.bert.encoder.layer:
            for head in range(model.config.heads):
                gate = torch.ones(model.config.width)
                gate[head * width : (head + 1) * width] = 0
                hook = layer.attention.output.dense.register_forward_pre_hook(lambda _, x, gate=gate: x[0] * gate)
                theirs(**inputs).logits[0, -3].softmax(dim=-1)
                hook.remove()

    ours, slow = time_interleaved([lambda: model.head_importance(text), one_pass_per_head], repeats, warm=False)
    return BenchmarkRow("Importance of 144 heads, 16 tokens; one pass a head", ours, slow, 8)


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model = bv.load(BASE, "cpu")
    ours, theirs = time_interleaved([_process(OUR_START), _process(THEIR_START)], repeats)
    yield BenchmarkRow("Process start to first result; transformers", ours, theirs, 2.2)
    for tokens, more in ((16, 8), (128, 4), (512, 2)):
        yield from _trace_rows(model, tokens, more * repeats)
    yield _importance_row(model, min(repeats, 2))
