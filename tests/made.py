"""Small random models, whose results can be made tied or zero."""

import re

import torch

from bertviz_core.api import Model
from bertviz_core.model.config import Config
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.wordpiece import wordpiece_tokenizer
from tests import oracle

TEXT = "owls hunt the crow"
TOKENIZER = wordpiece_tokenizer(oracle.VOCABULARY, 32)
GPT = {"causal": True, "pre_norm": True, "embedding_norm": False, "is_causal_lm": True}


def made(zero="none", **settings):
    """A random model, with zeros in every parameter whose name matches `zero`."""
    shape = {
        "vocab_size": len(oracle.VOCABULARY),
        "width": 8,
        "layers": 2,
        "heads": 2,
        "ffn_width": 6,
        "max_tokens": 32,
    }
    network, generator = Transformer(Config(**shape | settings)), torch.Generator().manual_seed(0)
    for name, parameter in network.requires_grad_(False).named_parameters():
        parameter.normal_(std=0 if re.search(zero, name) else 0.5, generator=generator)
    return Model("made", network.eval(), TOKENIZER)
