"""The encoder-decoder beside BERT and GPT."""

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.designs import self_attention_mask, encoder_decoder_mask
from bertviz_core.figures.training_lessons import attention_mask_grid
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.wording import reading

BERT, GPT, BOTH = "BERT: an encoder", "GPT: a decoder", "The 2017 Transformer: both"
INPUT, OUTPUT = ("the", "cat", "naps"), ("start", "le", "chat")
TOKENS = {
    BERT: ("the", "cat", "[MASK]", "all", "day", "long"),
    GPT: ("the", "cat", "naps", "all", "day", "long"),
    BOTH: (*INPUT, *OUTPUT),
}


def attention_masks() -> dict[str, Tensor]:
    return {
        BERT: self_attention_mask(len(TOKENS[BERT]), causal=False),
        GPT: self_attention_mask(len(TOKENS[GPT]), causal=True),
        BOTH: encoder_decoder_mask(len(INPUT), len(OUTPUT)),
    }


def show_architectures(view: View) -> None:
    view.explain(view.prose["One rule"])
    masks = view.compute(attention_masks)
    for index, (column, (name, tokens)) in enumerate(zip(view.columns(1, 1, 1), TOKENS.items(), strict=True)):
        with column:
            view.heading(name)
            title = f"{name}. Who may look at whom"
            figure = attention_mask_grid(masks[name], tokens, view.palette, inputs=len(INPUT) * (name == BOTH))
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
    view.code(make_attn_mask, EncoderDecoder.encode, EncoderDecoder.decode)
