"""The padding mask and the causal mask, against transformers with the same masks."""

import math

import pytest
import torch

from bertviz_core.errors import ExplorerError
from pages.layer.masks import MAX_TOKENS, masked_runs, read_masks
from tests import oracle
from tests.views import run, words

TEXT, PADDING = "Owls hunt.", 3


@torch.no_grad()
def test_the_weights_and_the_changes_are_those_of_transformers(tiny):
    theirs, ids = oracle.reference(oracle.TINY)[0].bert, tiny.tokenizer.encode(TEXT).ids
    padded, real = torch.tensor([ids + [0] * PADDING]), len(ids)
    everything = torch.ones(real + PADDING, real + PADDING, dtype=torch.bool)
    no_padding = everything & (torch.arange(real + PADDING) < real)
    runs = masked_runs(tiny, tuple(ids), PADDING)
    for ours, allowed in zip(runs.values(), (everything, no_padding, no_padding.tril()), strict=True):
        added = torch.where(allowed, 0, -math.inf)[None, None]
        found = theirs(padded, attention_mask=added, output_attentions=True)
        alone = theirs(padded[:, :real], attention_mask=added[..., :real, :real]).last_hidden_state[0]
        change = ((found.last_hidden_state[0, :real] - alone).norm(dim=-1) / alone.norm(dim=-1)).mean()
        assert ours.attn_mask.equal(allowed)
        torch.testing.assert_close(ours.weights, torch.cat(found.attentions).mean(dim=1), atol=1e-5, rtol=0)
        assert ours.change == pytest.approx(float(change), abs=1e-5)

    leaked = runs["No mask"].weights[1, :real, real:].sum() / real
    reading = run("layer", model="bert-tiny", view="masks", text=TEXT, layer=2).reading
    assert f"give {leaked:.1%} of their attention in layer 2" in reading
    assert f"move by {runs['No mask'].change:.1%}" in reading
    assert reading.endswith("are those of the unpadded text.")


def test_a_paragraph_is_cut_and_keeps_its_last_special_token(tiny):
    view = run("layer", model="bert-tiny", view="masks", text="Owls hunt. " * 300)
    assert view.tables["No mask"].token.tolist()[MAX_TOKENS - 1 :] == ["[SEP]", *["[PAD]"] * PADDING]
    assert f"cut to {MAX_TOKENS} tokens, of 512" in words(view)


def test_the_reading_holds_for_any_result():
    assert str(read_masks(0, 0, 0, 1)).count("are those of the unpadded text") == 2
    assert str(read_masks(0.5, 0.2, 0.1, 1)).endswith("move by 10.0% on average.")
    with pytest.raises(ExplorerError):
        read_masks(0.5, math.nan, 0, 1)
