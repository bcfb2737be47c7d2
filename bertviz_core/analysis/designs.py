"""Who may look at whom in the three kinds of Transformer, by the rule that the models themselves run."""

import torch
from torch import Tensor

from bertviz_core.analysis.sizes import open_links
from bertviz_core.model.attention import make_attn_mask


def one_stack(tokens: int, causal: bool) -> Tensor:
    """(tokens, tokens), true where the row may look at the column. BERT is not causal, and GPT is."""
    allowed = make_attn_mask(torch.empty(1, tokens), None, causal)
    return torch.ones(tokens, tokens, dtype=torch.bool) if allowed is None else allowed


def two_stacks(inputs: int, outputs: int) -> Tensor:
    """The same for an encoder-decoder, with the input's tokens first. The encoder is never given the output."""
    links = open_links(inputs, outputs)
    allowed = torch.block_diag(links["encoder"], links["decoder"])
    allowed[inputs:, :inputs] = links["cross"]
    return allowed
