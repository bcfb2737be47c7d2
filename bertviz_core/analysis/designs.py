"""Who may look at whom in the three kinds of Transformer, by the rule that the models themselves run."""

import torch
from torch import Tensor

from bertviz_core.analysis.sizes import attention_masks
from bertviz_core.model.attention import make_attn_mask


def self_attention_mask(tokens: int, causal: bool) -> Tensor:
    """(tokens, tokens), true where the row may look at the column. BERT is not causal, and GPT is."""
    mask = make_attn_mask(torch.empty(1, tokens), None, causal)
    return torch.ones(tokens, tokens, dtype=torch.bool) if mask is None else mask


def encoder_decoder_mask(inputs: int, outputs: int) -> Tensor:
    """The same for an encoder-decoder, with the input's tokens first. The encoder is never given the output."""
    links = attention_masks(inputs, outputs)
    mask = torch.block_diag(links["encoder"], links["decoder"])
    mask[inputs:, :inputs] = links["cross"]
    return mask
