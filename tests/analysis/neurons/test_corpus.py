"""The built-in corpus, and the index that ships with it."""

import copy
import re
from collections import Counter
from dataclasses import replace

import pytest
import torch

from benchmarks.core import load_peer
from benchmarks.texts import BASE
from bertviz_core.analysis.neurons import corpus
from bertviz_core.analysis.neurons.corpus import corpus_sentences, shipped_index
from bertviz_core.analysis.neurons.index import index_neurons
from tests.analysis.neurons.hooks import their_neurons


def test_the_texts_are_short_distinct_and_varied(tiny):
    words = [tuple(re.findall(r"\w+", text.lower())) for text in corpus_sentences()]
    assert len(words) == len(set(words)) == 2000
    assert max(map(len, words)) <= 25
    assert len({word for text in words for word in text}) > 4000
    assert max(Counter(text[:3] for text in words).values()) < 10
    assert not any(tiny.tokenizer.encode(text).unknown for text in corpus_sentences())


def test_the_index_belongs_to_this_corpus_and_to_bert_base_under_any_name(base):
    index = shipped_index(replace(base, name="my copy"))
    assert index, "run python -m scripts.index_neurons"
    texts = index.top_texts((8, 842))
    table = base.top_activations(8, 842, texts)
    assert table.text.tolist() == texts
    assert {"brazil", "lisbon", "portugal", "portuguese"} <= set(table.token)


def test_another_weight_or_corpus_does_not_get_the_index(base, tiny, monkeypatch):
    changed = copy.deepcopy(base.network, {id(weight): weight for weight in base.network.parameters()})
    changed.layers[5].mlp.up_proj.bias = torch.nn.Parameter(changed.layers[5].mlp.up_proj.bias.flip(0))
    assert shipped_index(replace(base, network=changed)) is None
    assert shipped_index(tiny) is None
    before, texts = corpus.fingerprint(tiny), corpus_sentences()
    monkeypatch.setattr(corpus, "corpus_sentences", lambda: (*texts[:-1], "Another text."))
    assert corpus.fingerprint(tiny) != before


@pytest.mark.slow
def test_no_text_of_a_sample_beats_those_in_the_index(base):
    """For every neuron, each listed text of the sample peaks higher in transformers than any that is not listed."""

    index, sample, theirs = shipped_index(base), corpus_sentences()[::40], load_peer.__wrapped__("BertModel", BASE)[0]
    peaks = torch.stack([their_neurons(base, theirs, text)[:, 1:-1].amax(dim=1) for text in sample])
    is_listed = (index.top[0] == torch.arange(0, 2000, 40)[:, None, None, None]).any(dim=-1)
    weakest_listed = peaks.masked_fill(~is_listed, torch.inf).amin(dim=0)
    assert is_listed.any(dim=0).float().mean() > 0.1
    assert (peaks.masked_fill(is_listed, -torch.inf).amax(dim=0) <= weakest_listed + 1e-3).all()
    torch.testing.assert_close(index_neurons(base, sample).mean_peaks[0], peaks.mean(dim=0), atol=1e-3, rtol=0)
