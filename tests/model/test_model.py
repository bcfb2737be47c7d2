"""The modules on their own: sizes, taps, masks and devices."""

import pytest
import torch

import bertviz_core as bv
from bertviz_core.model.config import Config
from bertviz_core.model.device import choose_device
from bertviz_core.model.tap import Recorder, replace
from bertviz_core.model.transformer import Transformer, init_weights

SMALL = {"vocab_size": 50, "width": 16, "layers": 3, "heads": 2, "ffn_width": 20}
IDS = torch.tensor([[2, 7, 9, 11, 3]])


def small(**changes):
    network = Transformer(Config(**SMALL | changes))
    init_weights(network, torch.Generator().manual_seed(0), std=0.3)
    return network.requires_grad_(False)


@pytest.mark.parametrize(
    ("config", "core", "whole"),
    [
        (Config(), 109_482_240, 110_106_428),
        (Config(width=1024, layers=24, heads=16, ffn_width=4096), 335_141_888, 336_226_108),
    ],
)
def test_parameter_counts_match_the_published_models(config, core, whole):
    with torch.device("meta"):
        assert sum(p.numel() for p in Transformer(config, ["pooler"]).parameters()) == core
        assert sum(p.numel() for p in Transformer(config).parameters()) == whole


def test_the_stack_runs_from_any_layer():
    network, seen = small(), Recorder("layers.0.output")
    whole = network(IDS, IDS * 0, tap=seen)
    assert torch.equal(network.run_layers(seen["layers.0.output"], tap=Recorder(), start=1), whole)


def test_a_tap_interferes_without_changing_the_model(tiny):
    before = tiny.trace("Cats chase mice").attention
    flat = tiny.trace("Cats chase mice", tap=replace("layers.1.scores", torch.zeros_like)).attention
    assert torch.equal(flat[0], before[0])
    torch.testing.assert_close(flat[1], torch.full((2, 5, 5), 0.2))
    assert torch.equal(tiny.trace("Cats chase mice").attention, before)


@pytest.mark.parametrize("causal", [False, True])
def test_only_a_causal_model_has_an_empty_triangle(causal):
    seen = Recorder("*.weights")
    small(causal=causal)(IDS, IDS * 0, torch.tensor([4]), seen)
    weights = torch.cat(list(seen.values()))
    assert (weights.triu(1).sum() == 0) == causal
    assert weights[..., 4].sum() == 0, "nobody looks at padding"


def test_no_tensor_is_made_on_another_device_than_the_weights():
    network, ids = small(causal=True).to("meta"), IDS.to("meta")
    hidden = network(ids, ids, torch.tensor([4], device="meta"))
    assert network.lm_logits(hidden).is_meta
    assert network.nsp_logits(hidden).shape == (1, 2)


@pytest.mark.parametrize(("cuda", "mps", "expected"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_auto_prefers_cuda_then_mps(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr("bertviz_core.model.device._why_unusable", lambda name: "")  # the card passes its trial
    assert choose_device("auto").type == expected
    assert choose_device("cpu").type == "cpu"


@pytest.mark.parametrize("name", ["cuda:99", "abacus", ""])
def test_a_missing_device_is_named(name):
    with pytest.raises(bv.ExplorerError, match=r"no device.*auto.*cpu"):
        bv.load("bert-tiny", name)
