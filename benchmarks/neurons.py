"""Neurons: their effects beside a trace, and a neuron's top texts beside transformers with a hook."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil
import torch

import bertviz_core as bv
from benchmarks.core import load_peer
from benchmarks.report import BenchmarkRow, seconds, time_interleaved
from benchmarks.texts import BASE
from bertviz_core.analysis.neurons.corpus import corpus_sentences, shipped_index
from pages.neurons.examples import LISBON
from pages.neurons.top_texts import activate_own, activate_texts
from pages.neurons.views import TEXTS_BESIDE_ANSWER

LAYER, NEURON, PEER_BATCH = 6, 842, 32


def _seconds_and_megabytes(count: int) -> tuple[float, float]:
    """For a fresh process. Its memory is sampled as the texts are read, and each copy of the corpus has a number."""
    model, corpus, peak = bv.load(device="cpu"), corpus_sentences(), 0

    def texts() -> Iterator[str]:
        nonlocal peak
        for number in range(count):
            peak = peak if number % 64 else max(peak, psutil.Process().memory_info().rss)
            yield f"{number // len(corpus)}: {corpus[number % len(corpus)]}"

    model.top_activations(1, 0, corpus[:100])
    return seconds(lambda: model.top_activations(1, 0, texts())), peak / 1e6


@torch.inference_mode()
def _peer_peaks(texts: Sequence[str]) -> list[float]:
    theirs, tokenizer = load_peer("BertModel", BASE, "sdpa")
    kept, peaks = [], []
    matrix = theirs.encoder.layer[LAYER - 1].output.dense
    with matrix.register_forward_pre_hook(lambda _, given: kept.append(given[0][..., NEURON])):
        for start in range(0, len(texts), PEER_BATCH):
            options = {"padding": True, "return_tensors": "pt", "return_special_tokens_mask": True}
            batch = tokenizer(list(texts[start : start + PEER_BATCH]), **options)
            special = batch.pop("special_tokens_mask").bool()
            theirs(**batch)
            peaks += kept.pop().masked_fill(special, -torch.inf).amax(dim=1).tolist()
    return sorted(peaks, reverse=True)[:10]


def rows(repeats: int, count: int = 2000) -> Iterator[BenchmarkRow]:
    model, texts = bv.load(device="cpu"), corpus_sentences()[:: 2000 // count]
    index, question, last = shipped_index(model), model.question(LISBON.text), (model.config.layers, NEURON)
    assert index

    def further_neuron() -> None:
        activate_texts(model, last, tuple(index.top_texts(last)[:TEXTS_BESIDE_ANSWER]))
        activate_own(model, last, question)

    works = [lambda: model.trace(LISBON.text), lambda: model.neuron_importance(LISBON.text), further_neuron]
    traces, importance, further = time_interleaved(works, 3 * repeats)
    yield BenchmarkRow(
        f"neuron_importance, {len(question.encode(model))} tokens; one trace", importance, traces, 4, True
    )
    yield BenchmarkRow("A further neuron on /neurons, in the last layer; one trace", further, traces, 10, True)

    found: list[list[float]] = []
    _peer_peaks(texts[:PEER_BATCH])
    works = [
        lambda: found.append(model.top_activations(LAYER, NEURON, texts).activation.tolist()),
        lambda: found.append(_peer_peaks(texts)),
    ]
    ours, peer = time_interleaved(works, 1, warm=False)
    torch.testing.assert_close(found[0], found[1], atol=1e-3, rtol=0)
    description = f"top_activations, {len(texts):,} sentences, layer {LAYER}, equal to 1e-3; a hook, batches of 32"
    yield BenchmarkRow(description, ours, peer, 3)

    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        (small_time, small_memory), (time, memory) = pool.map(_seconds_and_megabytes, (count, 10 * count))
    sizes = f"{10 * count:,} sentences in layer 1; {count:,}"
    yield BenchmarkRow(f"Its time for {sizes}", [time], [small_time], 11, True)
    yield BenchmarkRow(f"Its peak memory for {sizes}", [memory], [small_memory], 1.1, True, "MB")
