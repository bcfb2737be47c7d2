"""Compare's sentences, on results that are negative, tied, zero or saturated."""

import pytest
import torch

from bertviz_core.analysis.compare import compare
from bertviz_core.figures.base import bars
from pages.compare import readings as comparing
from pages.compare.word_path import WordPath, word_path
from tests.made import GPT, TEXT, TOKENIZER, made


def compared(model, text, other):
    return compare(model, TOKENIZER.encode(text), model, TOKENIZER.encode(other))


@pytest.mark.parametrize("zero", ["none", "query"])
def test_identical_texts_do_not_differ(zero):
    found = compared(made(zero), TEXT, TEXT)
    sentence, path = str(comparing.attention_change(found, 1, 1, 128)), word_path(found, 1)
    assert sentence.startswith("No head’s attention moves")
    assert not any(part in sentence for part in ("link", "share no weights"))
    assert "never diverge" in str(comparing.cosine_by_layer(path, "owls"))


def test_the_link_that_is_named_is_one_that_moves():
    found = compared(made(**GPT), "the crow owls", "the crow hunt")  # the shared words cannot see the difference
    values = comparing.attention_change(found, 1, 1, 128).values
    assert values["word"] == "owls / hunt"
    assert values["before"] != values["after"]


def test_small_changes_keep_their_digits():
    def parting(*cosines):
        return str(comparing.cosine_by_layer(WordPath(torch.tensor(cosines), {}, None, torch.ones(1), (1, 0)), "it"))

    assert parting(1, 0.9996, 0.9998).endswith("with 0.9998. They are furthest apart after layer 1, at 0.9996.")
    assert "furthest apart in the embeddings, at −0.40" in parting(-0.4, 0.1)
    assert "keep a cosine of 0.50" in parting(0.5, 0.5)
    assert "right angles, or zero" in parting(0.0, 0.0)
    assert [format(x, comparing.change_format(x)) for x in (0.31, 0.00042, 0)] == ["31%", "0.042%", "0%"]
    assert bars(["a", "b"], [-2e-5, 0], "red", "").data[0]["text"] == ["−0.00002", "0.000"]
    assert bars(["a"], [0], "red", "").layout["xaxis"]["range"] == [0, 1]
