"""Each quick route gives the numbers of the plain one."""

import copy
import subprocess
import sys

import pytest
import torch

from bertviz_core.analysis.trace import trace, trace_batch
from bertviz_core.model import speed
from bertviz_core.model.tap import Recorder, no_tap, replace
from tests.made import GPT, made

WIDE = {"width": 128, "ffn_width": 512}  # large enough for the quick kernels
MANY_LENGTHS = """
import psutil, torch
from bertviz_core.model import bert, config, device, speed, tap

network = bert.Bert(config.Config(vocab_size=1, layers=1, ffn_width=768)).requires_grad_(False)
speed.quicken(network)
before = psutil.Process().memory_info().rss
for rows in range(500, 1, -1):
    network.layers[0].feed_forward(torch.zeros(1, rows, 768), tap.no_tap)
device.give_memory_back()
print(psutil.Process().memory_info().rss - before)
"""


@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "relu"])
def test_the_quick_kernels_agree_with_torch_at_every_length(activation):
    plain = made(activation=activation, layers=1, **WIDE).network
    speed.quicken(quick := copy.deepcopy(plain))
    plain, quick = (network.layers[0].feed_forward for network in (plain, quick))
    assert isinstance(quick, speed.QuickFeedForward) == (speed.HAS_ONEDNN and activation != "relu")
    for rows in (0, 1, 2, speed.MOST_ROWS + 1, speed.MANY_ROWS + 1, 500):
        x, ours, theirs = 0.3 * torch.randn(1, rows, 128), Recorder("*"), Recorder("*")
        torch.testing.assert_close(quick(x, ours), plain(x, theirs), atol=1e-3, rtol=1e-4)
        torch.testing.assert_close(ours["neurons"], theirs["neurons"], atol=2e-5, rtol=1e-5)
        x.requires_grad_()
        gradients = (torch.autograd.grad(step(x, ours).sum(), x) for step in (quick, plain))
        torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_quick_kernels_work_under_torchs_function_transforms():
    plain = made(layers=1, **WIDE).network
    speed.quicken(quick := copy.deepcopy(plain))
    x = 0.3 * torch.randn(2, 3, 128)
    steps = (network.layers[0].feed_forward for network in (quick, plain))
    each = (torch.func.vmap(torch.func.grad(lambda row, step=step: step(row, no_tap).sum()))(x) for step in steps)
    torch.testing.assert_close(*each, atol=1e-2, rtol=1e-4)


def test_the_quick_word_head_scores_as_the_plain_one():
    plain = made(layers=1, **WIDE | {"width": 256}).network
    speed.quicken(quick := copy.deepcopy(plain))
    assert isinstance(quick.word_head, speed.QuickWordHead) == speed.HAS_ONEDNN
    with torch.no_grad():
        for rows in (1, 2, speed.MOST_ROWS + 1):
            x = torch.randn(rows, 256)
            scores = (network.word_head(x, network.word_table) for network in (quick, plain))
            torch.testing.assert_close(*scores, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("settings", [{}, GPT, {"positions": "relative"}, {"local_layers": (0,), "reach": 1}])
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


@pytest.mark.slow
@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="only glibc gives freed memory back on request")
def test_texts_of_many_lengths_do_not_fill_the_memory_with_kernels():
    assert int(subprocess.run([sys.executable, "-c", MANY_LENGTHS], capture_output=True, check=True).stdout) < 200e6
