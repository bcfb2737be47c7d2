"""The lessons' sentences, on results that are negative, tied, zero or saturated."""

import html
import re
from dataclasses import replace

import pandas as pd
import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.compare import compare
from bertviz_core.analysis.fill_mask import best, standing
from bertviz_core.analysis.input_vectors import Neighbours, input_vectors, neighbours, position_rows, segment_rows
from bertviz_core.analysis.pieces import read_with
from bertviz_core.analysis.word_path import WordPath, word_path
from bertviz_core.api import Model
from bertviz_core.figures.base import bars
from bertviz_core.model.bert import Bert
from bertviz_core.model.config import Config
from bertviz_core.text.masking import Masking
from bertviz_core.text.wordpiece import wordpiece_tokenizer
from pages.compare import readings as comparing
from bertviz_core.ui.fill_mask import readings as filling
from bertviz_core.ui.masking import readings as masking
from bertviz_core.ui.tokens import readings as tokens
from bertviz_core.viewer.palette import LIGHT
from tests import oracle, pages
from tests.checkpoints.test_families import save_random

TEXT = "owls hunt the crow"
TOKENIZER = wordpiece_tokenizer(oracle.VOCABULARY, 32)
GPT = {"causal": True, "pre_norm": True}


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
    network, generator = Bert(Config(**shape | settings)), torch.Generator().manual_seed(0)
    for name, parameter in network.requires_grad_(False).named_parameters():
        parameter.normal_(std=0 if re.search(zero, name) else 0.5, generator=generator)
    return Model("made", network.eval(), TOKENIZER)


def compared(model, text, other):
    return compare(model, TOKENIZER.encode(text), model, TOKENIZER.encode(other))


@pytest.mark.parametrize("zero", ["none", "query"])
def test_identical_texts_do_not_differ(zero):
    found = compared(made(zero), TEXT, TEXT)
    sentence, path = str(comparing.attention_change(found, 1, 1, 128)), word_path(found, 1)
    assert sentence.startswith("No head’s attention moves")
    assert not any(part in sentence for part in ("link", "share no weights"))
    assert "never part" in str(comparing.parting(path, "owls"))


def test_the_link_that_is_named_is_one_that_moves():
    found = compared(made(**GPT), "the crow owls", "the crow hunt")  # the shared words cannot see the difference
    values = comparing.attention_change(found, 1, 1, 128).values
    assert values["word"] == "owls / hunt"
    assert values["before"] != values["after"]


def test_small_changes_keep_their_digits():
    def parting(*cosines):
        return str(comparing.parting(WordPath(torch.tensor(cosines), {}, None, torch.ones(1), (1, 0)), "it"))

    assert parting(1, 0.9996, 0.9998).endswith("with 0.9998. They are furthest apart after layer 1, at 0.9996.")
    assert "furthest apart in the embeddings, at −0.40" in parting(-0.4, 0.1)
    assert "keep a cosine of 0.50" in parting(0.5, 0.5)
    assert "right angles, or zero" in parting(0.0, 0.0)
    assert [format(x, comparing.change_format(x)) for x in (0.31, 0.00042, 0)] == ["31%", "0.042%", "0%"]
    assert bars(["a", "b"], [-2e-5, 0], "red", "").data[0]["text"] == ["−0.00002", "0.000"]
    assert bars(["a"], [0], "red", "").layout["xaxis"]["range"] == [0, 1]
