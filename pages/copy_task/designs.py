"""The encoder-decoder beside BERT and GPT."""

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.designs import one_stack, two_stacks
from bertviz_core.figures.training_lessons import permissions
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.model.encoder_decoder import EncoderDecoder
from bertviz_core.ui.lesson import teach
from bertviz_core.ui.view import View
from bertviz_core.wording import reading

BERT, GPT, BOTH = "BERT: an encoder", "GPT: a decoder", "The 2017 Transformer: both"
INPUT, OUTPUT = ("the", "cat", "naps"), ("start", "le", "chat")
TOKENS = {
    BERT: ("the", "cat", "[MASK]", "all", "day", "long"),
    GPT: ("the", "cat", "naps", "all", "day", "long"),
    BOTH: (*INPUT, *OUTPUT),
}


def links() -> dict[str, Tensor]:
    return {
        BERT: one_stack(len(TOKENS[BERT]), causal=False),
        GPT: one_stack(len(TOKENS[GPT]), causal=True),
        BOTH: two_stacks(len(INPUT), len(OUTPUT)),
    }


def designs(view: View) -> None:
    view.explain(view.prose["One rule"])
    allowed = view.compute(links)
    for index, (column, (name, tokens)) in enumerate(zip(view.columns(1, 1, 1), TOKENS.items(), strict=True)):
        with column:
            view.heading(name)
            title = f"{name}. Who may look at whom"
            figure = permissions(allowed[name], tokens, view.palette, inputs=len(INPUT) * (name == BOTH))
            view.chart(figure, f"design_{index}", title)
            view.markdown(view.prose[name])
            view.data(title, pd.DataFrame(allowed[name].tolist(), pd.Index(tokens, name="token"), tokens).reset_index())
    view.read(
        reading(
            "Of {all} possible links, BERT allows {bert}, GPT {gpt} and the 2017 Transformer {both}. "
            "The {cross} in the frame are cross-attention: the output looks at the input.",
            all=allowed[BERT].numel(),
            bert=int(allowed[BERT].sum()),
            gpt=int(allowed[GPT].sum()),
            both=int(allowed[BOTH].sum()),
            cross=int(allowed[BOTH][len(INPUT) :, : len(INPUT)].sum()),
        )
    )
    teach(view, "Why not let everyone look everywhere?")
    view.code(make_attn_mask, EncoderDecoder.encode, EncoderDecoder.decode)
