"""Each quick route gives the numbers of the plain one."""

import copy
import subprocess
import sys

import pytest
import torch

from bertviz_core.analysis.trace import trace, trace_batch
from bertviz_core.model import fast_paths
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.layers import ALL
from bertviz_core.model.tap import Recorder, no_tap, replace
from tests.made import GPT, made

WIDE = {"width": 128, "ffn_width": 512}  # large enough for the quick kernels
MANY_LENGTHS = """
import psutil, torch
from bertviz_core.model import config, device, fast_paths, tap, transformer

network = transformer.Transformer(config.Config(vocab_size=1, layers=1, ffn_width=768)).requires_grad_(False)
fast_paths.optimize_for_inference(network)
before = psutil.Process().memory_info().rss
for rows in range(500, 1, -1):
    network.layers[0].mlp(torch.zeros(1, rows, 768), tap.no_tap)
device.release_memory()
print(psutil.Process().memory_info().rss - before)
"""


ARCHITECTURES = [
    {},
    GPT,
    GPT | {"positions": "rotary", "norm": "rms", "gated": True, "n_kv_heads": 1},
    {"positions": "rotary", "pre_norm": True, "first_norm": False, "sliding_layers": (0,), "sliding_window": 1},
    {"positions": "relative", "pre_norm": True},
]
IDS, LENGTHS = torch.tensor([[2, 7, 9, 11, 3], [2, 8, 6, 3, 0]]), torch.tensor([5, 4])


@pytest.mark.parametrize("settings", ARCHITECTURES)
@pytest.mark.parametrize("rows", [ALL, slice(1), slice(2, 4)])
def test_the_two_sublayers_make_up_the_blocks_forward(settings, rows):
    network = made(**settings).network
    x = network.embeddings(IDS, IDS * 0, no_tap)
    attn_mask = make_attn_mask(x, LENGTHS, network.config.causal)
    for block in network.layers:
        residual = fast_paths.attention_sublayer(block, x, attn_mask, no_tap, rows)
        x = block(x, attn_mask, Recorder())  # any tap takes the plain `attend`
        torch.testing.assert_close(fast_paths.mlp_sublayer(block, residual), x[:, rows], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("settings", [*ARCHITECTURES, {"summary_mean": True}])
def test_the_summary_alone_is_that_of_a_whole_pass(settings):
    network = made(**settings).network
    whole = network.summary(network(IDS, IDS * 0, LENGTHS, Recorder()), LENGTHS)
    torch.testing.assert_close(fast_paths.forward_summary(network, IDS, IDS * 0, LENGTHS), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "relu"])
@pytest.mark.parametrize("gated", [False, True])
def test_the_quick_kernels_agree_with_torch_at_every_length(activation, gated):
    plain = made(activation=activation, gated=gated, layers=1, **WIDE).network
    fast_paths.optimize_for_inference(quick := copy.deepcopy(plain))
    plain, quick = (network.layers[0].mlp for network in (plain, quick))
    assert isinstance(quick, fast_paths.FastMLP) == (fast_paths.HAS_ONEDNN and activation != "relu")
    for rows in (0, 1, 2, fast_paths.MAX_ROWS + 1, fast_paths.MAX_DOWN_PROJ_ROWS + 1, 500):
        x, ours, theirs = 0.3 * torch.randn(1, rows, 128), Recorder("*"), Recorder("*")
        torch.testing.assert_close(quick(x, ours), plain(x, theirs), atol=1e-3, rtol=1e-4)
        torch.testing.assert_close(ours["neurons"], theirs["neurons"], atol=2e-5, rtol=1e-5)
        x.requires_grad_()
        gradients = (torch.autograd.grad(step(x, ours).sum(), x) for step in (quick, plain))
        torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_quick_kernels_work_under_torchs_function_transforms():
    plain = made(layers=1, **WIDE).network
    fast_paths.optimize_for_inference(quick := copy.deepcopy(plain))
    x = 0.3 * torch.randn(2, 3, 128)
    steps = (network.layers[0].mlp for network in (quick, plain))
    each = (torch.func.vmap(torch.func.grad(lambda row, step=step: step(row, no_tap).sum()))(x) for step in steps)
    torch.testing.assert_close(*each, atol=1e-2, rtol=1e-4)


def test_the_quick_word_head_scores_as_the_plain_one():
    plain = made(layers=1, **WIDE | {"width": 256}).network
    fast_paths.optimize_for_inference(quick := copy.deepcopy(plain))
    assert isinstance(quick.lm_head, fast_paths.FastMaskedLMHead) == fast_paths.HAS_ONEDNN
    with torch.no_grad():
        for rows in (1, 2, fast_paths.MAX_ROWS + 1):
            x = torch.randn(rows, 256)
            scores = (network.lm_head(x, network.output_embeddings) for network in (quick, plain))
            torch.testing.assert_close(*scores, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    "settings", [{}, GPT, {"positions": "relative"}, {"sliding_layers": (0,), "sliding_window": 1}]
)
def test_a_trace_is_the_same_alone_in_a_padded_batch_and_through_a_recorder(settings):
    model = made(**settings)
    inputs = [model.tokenizer.encode(text) for text in ("owls", "the owls hunt the crow", "it was the jug")]
    for encoded, batched in zip(inputs, trace_batch(model, inputs), strict=True):
        last = model.run([encoded], seen := Recorder("*.weights", "*.output"))
        hidden = torch.cat([*seen.matching("*.output")[:-1], last])
        for found in (batched, trace(model, encoded)):
            torch.testing.assert_close(found.attention, torch.cat(seen.matching("*.weights")), atol=1e-5, rtol=0)
            torch.testing.assert_close(found.hidden, hidden, atol=1e-5, rtol=0)


def test_a_tap_keeps_its_scores_and_its_changes_reach_the_trace():
    model, seen = made(), Recorder("layers.0.scores")
    found = model.trace("owls hunt", tap=seen)
    torch.testing.assert_close(seen["layers.0.scores"][0].softmax(dim=-1), found.attention[0])
    assert not model.trace("owls hunt", tap=replace("*.weights", torch.zeros_like)).attention.any()


@pytest.mark.parametrize("part", ["query", "key"])
def test_a_nan_in_attention_reaches_the_output_at_any_length(part):
    network = copy.deepcopy(made().network).requires_grad_(False)
    getattr(network.layers[0].attention, part).weight[0] = torch.nan
    for length in range(1, 20):
        ids = torch.zeros(1, length, dtype=torch.long)
        assert network(ids, ids).isnan().all(), length


@pytest.mark.slow
@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="only glibc gives freed memory back on request")
def test_texts_of_many_lengths_do_not_fill_the_memory_with_kernels():
    assert int(subprocess.run([sys.executable, "-c", MANY_LENGTHS], capture_output=True, check=True).stdout) < 200e6
