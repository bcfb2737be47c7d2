"""The three attention masks of the 2017 Transformer, read from a real forward pass."""

import torch
from torch import Tensor

from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.model.tap import Recorder, chain, replace


@torch.no_grad()
def attention_masks(inputs: int, outputs: int) -> dict[str, Tensor]:
    """The encoder, decoder and cross-attention masks. With all scores equal, only a masked weight is 0."""
    with torch.device("meta"):
        network = EncoderDecoder(
            Config(vocab_size=1, width=2, layers=1, heads=1, ffn_width=1, max_tokens=max(inputs, outputs))
        )
    network.to_empty(device="cpu")  # whatever its parameters hold, the tap overrules the scores
    recorder = Recorder("*.weights")
    source, written = (torch.zeros(1, length, dtype=torch.long) for length in (inputs, outputs))
    network(source, written, chain(replace("*.scores", torch.zeros_like), recorder))
    names = {"encoder": "encoder.0", "decoder": "decoder.0.self", "cross": "decoder.0.cross"}
    return {kind: recorder[f"{name}.weights"][0, 0] > 0 for kind, name in names.items()}
