"""Generation, and each native family's trace, beside transformers in float32 with eager attention."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

import bertviz_core as bv
from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow, time_interleaved
from benchmarks.texts import text_of
from bertviz_core.checkpoints.loading import locate
from tests.tiny_families import save_tiny

NEW_TOKENS = 20
GENERATORS = {
    "SmolLM2-135M-Instruct": ("LlamaForCausalLM", "The crow flew to the jug because it was thirsty, and then"),
    "t5-small": (
        "T5ForConditionalGeneration",
        "translate English to German: The crow flew to the jug because it was thirsty, but the water was too low.",
    ),
}
PUBLIC = {
    "xlm-roberta-base": "XLMRobertaModel",
    "ModernBERT-base": "ModernBertModel",
    "SmolLM2-135M-Instruct": "LlamaModel",
    "t5-small": "T5EncoderModel",
    "flan-t5-small": "T5EncoderModel",
}
RANDOM = ("CamembertModel", "ElectraModel", "MistralModel", "Qwen2Model", "Qwen3Model")
SHAPE = {
    "hidden_size": 512,
    "num_hidden_layers": 8,
    "num_attention_heads": 8,
    "intermediate_size": 2048,
    "head_dim": 64,
}


def _generation_row(name: str, kind: str, text: str, repeats: int) -> BenchmarkRow:
    model, (theirs, tokenizer) = bv.load(name, "cpu"), load_peer.__wrapped__(kind, str(locate(name)))
    options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "output_attentions": True}

    @torch.inference_mode()
    def their_ids() -> list[int]:
        written = theirs.generate(**tokenizer(text, return_tensors="pt"), **options, return_dict_in_generate=True)
        return written.sequences[0, -NEW_TOKENS:].tolist()

    assert model.generate(text, NEW_TOKENS).ids == their_ids()
    ours, slow = time_interleaved([lambda: model.generate(text, NEW_TOKENS), their_ids], repeats)
    return BenchmarkRow(
        f"Writing {NEW_TOKENS} tokens with {name}, trace included; `generate` with attentions", ours, slow, 1.2
    )


def _trace_row(title: str, kind: str, folder: Path, text: str, repeats: int) -> BenchmarkRow:
    model, (theirs, tokenizer) = bv.load(folder, "cpu"), load_peer.__wrapped__(kind, str(folder))

    @torch.inference_mode()
    def their_trace() -> None:
        theirs(**tokenizer(text, return_tensors="pt"), output_attentions=True, output_hidden_states=True)

    ours, eager = time_interleaved([lambda: model.trace(text), their_trace], repeats)
    return BenchmarkRow(f"Trace of {title}, {len(model.tokenizer.encode(text))} tokens; eager `{kind}`", ours, eager, 1)


def rows(repeats: int) -> Iterator[BenchmarkRow]:
    for name, (kind, text) in GENERATORS.items():
        yield _generation_row(name, kind, text, 2 * repeats)
    for name, kind in PUBLIC.items():
        yield _trace_row(name, kind, locate(name), text_of(16), 8 * repeats)
    for kind in RANDOM:
        with tempfile.TemporaryDirectory() as folder:
            save_tiny(Path(folder), kind, **SHAPE)
            yield _trace_row(f"a random {kind[:-5]}", kind, Path(folder), "The crow flew to the jug.", 8 * repeats)
