"""The published architectures, and one of the user's own size."""

import pandas as pd
import streamlit as st

from bertviz_core.analysis.sizes import PARTS, PUBLISHED, Design, Size, count_parameters, open_links
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.sizes import towers, who_sees_whom
from bertviz_core.model.config import Config
from bertviz_core.model.encoder_decoder import DecoderBlock, EncoderDecoder
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette
from bertviz_core.ui.layer.readings import model_size
from bertviz_core.ui.layer.views import wide_chart
from bertviz_core.ui.page import show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice, say

SOURCE, WRITTEN = ("Owls", "hunt", "at", "night"), ("start", "Eulen", "jagen", "nachts")

counted = remembered(count_parameters)


def _own_design() -> Design | None:
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        kind = controls.buttons("Your model", "kind", {"encoder": "Encoder", "encoder-decoder": "With a decoder"})
        layers = controls.number_box("Layers", "layers", 6, 1, 128, width=130)
        width = controls.number_box("Width", "width", 384, 1, 32_768, step=64, width=140)
        heads = controls.number_box("Heads", "heads", 6, 1, 256, width=130)
        neurons = controls.number_box("Feed-forward width", "neurons", 4 * width, 1, 131_072, step=256, width=150)
        vocabulary = controls.number_box("Vocabulary", "vocabulary", 30_522, 1, 1_000_000, step=1000, width=150)
    try:
        config = Config(vocab_size=vocabulary, width=width, layers=layers, heads=heads, ffn_width=neurons)
    except ExplorerError as error:
        notice(f"{error} Try {max(1, round(width / heads)) * heads}, or another number of heads.", "warning")
        return None
    return Design("Yours", config, has_decoder=kind == "encoder-decoder")


def _table(sizes: list[Size]) -> pd.DataFrame:
    def column(size: Size) -> dict[str, str]:
        counts = {part: size.of(part) for part in PARTS.values()}
        counts |= {"**Total**": size.total, "Pre-training heads, on top": size.pretraining_heads}
        return {part: f"{count:,}" if count else "–" for part, count in counts.items()}

    return pd.DataFrame({size.design.name: column(size) for size in sizes})


def whole_models() -> None:
    own = _own_design()
    sizes = [counted(design) for design in (*PUBLISHED, *([own] if own else []))]
    read_out(model_size(sizes[-1] if own else None, base=sizes[1]))
    wide_chart(towers(sizes, palette()), "towers", "The models as towers, whose areas are their parameters")
    with st.container(key="parameter_table"):
        st.table(_table(sizes), border="horizontal")
    st.caption(
        "Counted on the real modules. Vaswani et al. (2017) report 65 million and a shared vocabulary of “about "
        "37,000”; this count takes exactly 37,000. Their positions are fixed waves, so they have no parameters."
    )

    st.subheader("Is the 2017 Transformer one-directional?", anchor=False)
    links = open_links(len(SOURCE), len(WRITTEN))
    say(
        "Only its decoder is: {decoder} links are open there, and {encoder} in the encoder. "
        "BERT is that encoder alone.",
        **{kind: f"{int(allowed.sum())} of {allowed.numel()}" for kind, allowed in links.items()},
    )
    wide_chart(who_sees_whom(links, SOURCE, WRITTEN, palette()), "links", "Who may look at whom in each attention")
    show_code(count_parameters, DecoderBlock, EncoderDecoder)
