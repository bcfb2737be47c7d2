"""`attribute` on SmolLM2, beside one pass of transformers for each sentence and Captum's feature ablation."""

import random
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import torch
from captum.attr import FeatureAblation, LLMAttribution, TextTemplateInput
from torch import Tensor

import bertviz_core as bv
from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow, time_interleaved
from benchmarks.texts import WORDS
from bertviz_core.analysis.interventions.input_attribution import prompt_ids
from bertviz_core.checkpoints.catalogue import CHAT_MODEL
from bertviz_core.checkpoints.loading import locate

SENTENCES, LONG_TOKENS, MAX_GIGABYTES = 20, 2000, 2
OUTPUT = "The old bridge was built by Ines Marrow."
# A fresh process, since a peak of memory cannot be reset. A child's ru_maxrss would start at its parent's.
PEAK = f"""
import re, sys, time
import bertviz_core as bv
model = bv.load({CHAT_MODEL!r}, "cpu")
model.chat.apply("")
started = time.perf_counter()
model.attribute(sys.argv[1], {OUTPUT!r}, chat=True)
print(time.perf_counter() - started, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024e-9)
"""


def sentences(words: int) -> list[str]:
    """Each has the space that follows it. One holds the answer, and the last is the question."""
    draw = random.Random(0)
    filler = [f"{' '.join(draw.choices(WORDS, k=words)).capitalize()}. " for _ in range(SENTENCES - 2)]
    return [*filler[:9], f"{OUTPUT} ", *filler[9:], "Who built the old bridge?"]


def speed_rows(model: bv.Model, repeats: int) -> Iterator[BenchmarkRow]:
    theirs, tokenizer = load_peer.__wrapped__("AutoModelForCausalLM", locate(CHAT_MODEL), "sdpa")
    spans, output = sentences(14), torch.tensor(tokenizer(OUTPUT).input_ids)

    def templated(*parts: str) -> str:
        chat = [{"role": "user", "content": "".join(parts)}]
        return tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)

    def log_probability(parts: list[str], **options: int) -> Tensor:
        ids = torch.cat([torch.tensor(tokenizer(templated(*parts)).input_ids), output[:-1]])
        logits = theirs(ids[None], use_cache=False, **options).logits[0, -len(output) :]
        return logits.log_softmax(dim=1)[range(len(output)), output].sum()

    def ours() -> None:
        found["ours"] = model.attribute("".join(spans), OUTPUT, chat=True).effects.sum(dim=1)

    @torch.inference_mode()
    def one_pass_a_span(**options: int) -> None:
        without = [log_probability(spans[:at] + spans[at + 1 :], **options) for at in range(len(spans))]
        found["transformers"] = log_probability(spans, **options) - torch.stack(without)

    def captum() -> None:  # at its fastest: by default it takes a pass for each token of the output
        ablation, given = LLMAttribution(FeatureAblation(theirs), tokenizer), TextTemplateInput(templated, spans)
        found["captum"] = ablation.attribute(given, output, forward_in_tokens=False).seq_attr

    found: dict[str, Tensor] = {}
    tokens = len(prompt_ids(model, "".join(spans), chat=True))  # which also opens the chat template
    with torch.inference_mode():
        log_probability(spans[-1:])
    times = time_interleaved(
        [ours, one_pass_a_span, captum, partial(one_pass_a_span, logits_to_keep=len(output))],
        min(repeats, 2),
        warm=False,
    )
    for peer in ("transformers", "captum"):
        torch.testing.assert_close(found["ours"], found[peer], atol=0.01, rtol=0)
    about = f"`attribute`, {SENTENCES} sentences, {tokens} tokens, SmolLM2-135M, equal to 0.01"
    yield BenchmarkRow(f"{about}; one pass of transformers a span", times[0], times[1], 2)
    yield BenchmarkRow("The same; Captum's feature ablation", times[0], times[2], 1)
    yield BenchmarkRow("The same; transformers with `logits_to_keep`", times[0], times[3], 1)


def memory_row(model: bv.Model) -> BenchmarkRow:
    texts = ("".join(sentences(words)) for words in range(90, 130))
    text = next(text for text in texts if len(prompt_ids(model, text, chat=True)) >= LONG_TOKENS)
    result = subprocess.run([sys.executable, "-c", PEAK, text], check=True, capture_output=True, text=True)
    seconds, gigabytes = map(float, result.stdout.split())
    about = f"The same at {len(prompt_ids(model, text, chat=True)):,} tokens ({seconds:.0f} s), peak memory; the limit"
    return BenchmarkRow(about, [gigabytes], [MAX_GIGABYTES], 1, True, "GB")


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    model = bv.load(CHAT_MODEL, "cpu")
    yield from speed_rows(model, repeats)
    yield memory_row(model)
