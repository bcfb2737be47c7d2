"""The built-in corpus, which a language model wrote for this project, and bert-base-uncased's index of it.

scripts/index_neurons.py makes the index.
"""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np
import torch

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.neurons.index import NeuronIndex

CORPUS_FILE = Path(__file__).with_name("corpus.txt")
INDEX_FILE = Path(__file__).with_name("index.npz")


@cache
def corpus_sentences() -> tuple[str, ...]:
    """About 2,000 short texts over many subjects, places and forms."""
    return tuple(CORPUS_FILE.read_text(encoding="utf-8").splitlines())


def fingerprint(model: LoadedModel) -> str:
    """A hash of all that decides the index: the backbone's weights and arithmetic, and the corpus as token ids."""
    config, tokenizer = model.config, model.tokenizer
    ids = [encoding.ids for encoding in tokenizer.pipeline.encode_batch(list(corpus_sentences()))]
    arithmetic = [config.heads, config.activation, config.norm_eps, config.causal, config.pre_norm, config.padding_id]
    digest = hashlib.sha256(json.dumps([arithmetic, min(tokenizer.truncate_at, max(map(len, ids))), ids]).encode())
    for module in model.network.backbone:
        for weight in module.parameters():
            digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def save_index(model: LoadedModel, index: NeuronIndex) -> None:
    top, mean_peaks = index.top.numpy().astype(np.uint16), index.mean_peaks.numpy()
    np.savez_compressed(INDEX_FILE, fingerprint=fingerprint(model), top=top, mean_peaks=mean_peaks)


def shipped_index(model: LoadedModel) -> NeuronIndex | None:
    """None unless this model's weights and tokens are those that it was made with, whatever the model is called."""
    with np.load(INDEX_FILE) as stored:
        mean_peaks = torch.from_numpy(stored["mean_peaks"])
        has_its_shape = mean_peaks.shape == (1, model.config.layers, model.config.ffn_width)
        if not (model.is_native and has_its_shape and fingerprint(model) == str(stored["fingerprint"])):
            return None
        return NeuronIndex(corpus_sentences(), torch.from_numpy(stored["top"].astype(np.int32)), mean_peaks)
