"""The 2017 model against torch's own Transformer layers, given the same weights."""

import math

import pytest
import torch
from torch import nn

from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.model.tap import Recorder

CONFIG = Config(
    vocab_size=17, width=12, layers=2, heads=3, ffn_width=20, max_tokens=9, activation="relu", norm_eps=1e-5
)
SOURCE = torch.randint(17, (4, 7), generator=torch.Generator().manual_seed(1))
WRITTEN = torch.randint(17, (4, 5), generator=torch.Generator().manual_seed(2))


def random_network(**options):
    network, generator = EncoderDecoder(CONFIG, **options).requires_grad_(False), torch.Generator().manual_seed(0)
    for name, parameter in network.named_parameters():  # biases and norms too, which would otherwise hide a mix-up
        parameter.normal_(mean=float(name.endswith("norm.weight")), std=0.3, generator=generator)
    return network


def torch_layer(block):
    is_decoder = hasattr(block, "cross_attention")
    kind = nn.TransformerDecoderLayer if is_decoder else nn.TransformerEncoderLayer
    layer = kind(CONFIG.width, CONFIG.heads, CONFIG.ffn_width, dropout=0, batch_first=True)
    attentions = {"self_attn": block.attention} | ({"multihead_attn": block.cross_attention} if is_decoder else {})
    norms = [block.attention_norm, *([block.cross_attention_norm] if is_decoder else []), block.mlp_norm]
    modules = {"linear1": block.mlp.up_proj, "linear2": block.mlp.down_proj}
    modules |= {f"norm{number}": norm for number, norm in enumerate(norms, 1)}
    modules |= {f"{name}.out_proj": ours.output for name, ours in attentions.items()}
    weights = {}
    for tensor in ("weight", "bias"):
        weights |= {f"{name}.{tensor}": getattr(module, tensor) for name, module in modules.items()}
        for name, ours in attentions.items():
            parts = [getattr(part, tensor) for part in (ours.query, ours.key, ours.value)]
            weights[f"{name}.in_proj_{tensor}"] = torch.cat(parts)
    layer.load_state_dict(weights)
    return layer


def wave(position, dimension):
    angle = position / 10_000 ** ((dimension - dimension % 2) / CONFIG.width)
    return math.cos(angle) if dimension % 2 else math.sin(angle)


@pytest.mark.parametrize(
    "options", [{}, {"positions": "learned", "tied": False}, {"positions": "none", "embedding_scale": 0.5}], ids=str
)
def test_it_computes_what_torchs_layers_do(options):
    network = random_network(**options)
    positions = torch.tensor([[wave(position, dimension) for dimension in range(12)] for position in range(9)])
    if "positions" in options:
        positions = network.positions.weight if options["positions"] == "learned" else 0 * positions
    scale = options.get("embedding_scale", math.sqrt(12))
    encoded, x = (network.tokens.weight[ids] * scale + positions[: ids.shape[1]] for ids in (SOURCE, WRITTEN))
    for block in network.encoder:
        encoded = torch_layer(block)(encoded)
    for block in network.decoder:
        x = torch_layer(block)(x, encoded, tgt_mask=nn.Transformer.generate_square_subsequent_mask(5))
    expected = x @ network.tokens.weight.T if options.get("tied", True) else network.output(x)
    torch.testing.assert_close(network(SOURCE, WRITTEN), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("position", range(5))
def test_a_written_token_changes_nothing_before_it(position):
    network, other = random_network(), WRITTEN.clone()
    other[:, position] = (other[:, position] + 1) % 17
    change = (network(SOURCE, other) - network(SOURCE, WRITTEN)).abs().amax(dim=(0, 2))
    assert (change > 1e-5).tolist() == [place >= position for place in range(5)]


def test_the_last_input_token_reaches_the_first_position_on_both_sides():
    network, other = random_network(), SOURCE.clone()
    other[:, -1] = (other[:, -1] + 1) % 17
    assert not torch.allclose(network.encode(other)[:, 0], network.encode(SOURCE)[:, 0], atol=1e-4)
    assert not torch.allclose(network(other, WRITTEN)[:, 0], network(SOURCE, WRITTEN)[:, 0], atol=1e-4)


def test_taps_name_all_three_attentions():
    seen = Recorder("*.1.*weights")
    random_network()(SOURCE, WRITTEN, seen)
    assert {name: weights.shape[2:] for name, weights in seen.items()} == {
        "encoder.1.weights": (7, 7),
        "decoder.1.self.weights": (5, 5),
        "decoder.1.cross.weights": (5, 7),
    }


def test_greedy_writing_agrees_with_one_pass_over_what_it_wrote():
    network = random_network(tied=False)
    written = network.greedy_decode(SOURCE, start_id=3, length=6)
    assert written.shape == (4, 6)
    assert len(written.unique()) > 1
    fed = torch.cat([torch.full((4, 1), 3), written[:, :-1]], dim=1)
    assert torch.equal(network(SOURCE, fed).argmax(dim=-1), written)
