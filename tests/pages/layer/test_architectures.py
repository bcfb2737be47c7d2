"""Parameter counts against the published ones, torch's layers and the formula."""

import pytest
import torch
from torch import nn

from bertviz_core.analysis.attention_masks import attention_masks
from bertviz_core.model.config import Config
from bertviz_core.viewer.palette import LIGHT
from pages.layer.architectures import DRAWN_PARTS, parameter_towers
from pages.layer.parameter_counts import PUBLISHED, Architecture, count_parameters
from tests.oracle import checked


@pytest.mark.parametrize(
    ("index", "total", "with_heads"), [(1, 109_482_240, 110_106_428), (2, 335_141_888, 336_226_108)]
)
def test_bert_has_the_size_of_googles_checkpoints(index, total, with_heads):
    size = count_parameters(PUBLISHED[index])
    assert (size.total, size.total + size.pretraining_heads) == (total, with_heads)


def test_the_2017_model_has_the_size_of_torchs_layers():
    layers = [kind(512, 8, 2048, device="meta") for kind in (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)]
    one_of_each = sum(parameter.numel() for layer in layers for parameter in layer.parameters())
    assert count_parameters(PUBLISHED[0]).total == 6 * one_of_each + 37_000 * 512


def test_each_part_follows_its_formula_even_when_no_memory_could_hold_it():
    width, neurons, layers = 12_288, 49_152, 96
    size = count_parameters(Architecture("", Config(50_000, width, layers, 96, neurons), has_decoder=True))
    attention = layers * 4 * (width * width + width)
    assert (size.of("Self-attention"), size.of("Cross-attention")) == (2 * attention, attention)
    assert size.of("Feed-forward") == 2 * layers * (2 * width * neurons + width + neurons)
    assert size.of("LayerNorms") == 5 * layers * 2 * width
    assert size.of("Token embeddings") == 50_000 * width
    assert size.of("Feed-forward") > size.of("Attention")


def test_a_slabs_area_is_its_parameters():
    sizes = [count_parameters(design) for design in PUBLISHED]
    for part, bars in zip(DRAWN_PARTS, checked(parameter_towers(sizes, LIGHT)).data, strict=True):
        area = sum(width * height for width, height in zip(bars.width, bars.y, strict=True))
        assert area == pytest.approx(sum(size.of(part) for size in sizes))


def test_only_the_decoder_is_one_directional():
    links = attention_masks(inputs=4, outputs=3)
    assert torch.equal(links["encoder"], torch.ones(4, 4, dtype=torch.bool))
    assert torch.equal(links["decoder"], torch.ones(3, 3, dtype=torch.bool).tril())
    assert torch.equal(links["cross"], torch.ones(3, 4, dtype=torch.bool))
