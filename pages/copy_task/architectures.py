"""The attention masks of an encoder, a decoder and an encoder-decoder, made by the models' own code."""

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.attention_masks import attention_masks
from bertviz_core.exercises import bert
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.wording import reading
from pages.copy_task.figures import attention_mask_grid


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


BERT, GPT, BOTH = "BERT: an encoder", "GPT: a decoder", "The 2017 Transformer: both"
INPUT, OUTPUT = ("the", "cat", "naps"), ("start", "le", "chat")
TOKENS = {
    BERT: ("the", "cat", "[MASK]", "all", "day", "long"),
    GPT: ("the", "cat", "naps", "all", "day", "long"),
    BOTH: (*INPUT, *OUTPUT),
}


def example_masks() -> dict[str, Tensor]:
    return {
        BERT: self_attention_mask(len(TOKENS[BERT]), causal=False),
        GPT: self_attention_mask(len(TOKENS[GPT]), causal=True),
        BOTH: encoder_decoder_mask(len(INPUT), len(OUTPUT)),
    }


def show_architectures(view: View) -> None:
    view.explain(view.prose["One rule"])
    masks = view.compute(example_masks)
    for index, (column, (name, tokens)) in enumerate(zip(view.columns(1, 1, 1), TOKENS.items(), strict=True)):
        with column:
            view.heading(name)
            title = f"{name}. Its attention mask"
            figure = attention_mask_grid(masks[name], tokens, view.palette, inputs=len(INPUT) if name == BOTH else 0)
            view.chart(figure, f"design_{index}", title)
            view.markdown(view.prose[name])
            view.data(title, pd.DataFrame(masks[name].tolist(), pd.Index(tokens, name="token"), tokens).reset_index())
    view.read(
        reading(
            "Of {all} possible links, BERT allows {bert}, GPT {gpt} and the 2017 Transformer {both}. "
            "The {cross} in the frame are cross-attention: the output looks at the input.",
            all=masks[BERT].numel(),
            bert=int(masks[BERT].sum()),
            gpt=int(masks[GPT].sum()),
            both=int(masks[BOTH].sum()),
            cross=int(masks[BOTH][len(INPUT) :, : len(INPUT)].sum()),
        )
    )
    show_prose(view, "Why not let everyone look everywhere?")
    view.code(bert.causal_mask, bert.DecoderBlock, bert.EncoderDecoder)
