"""The experiment: does the model notice when its words are shuffled?"""

import streamlit as st

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.pieces import telling_token
from bertviz_core.analysis.positions import shuffle_words, shuffled_order
from bertviz_core.figures.strips import Strip, strips
from bertviz_core.ui import controls, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.page import fold, show_code
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.positions import readings
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.tokens.choosing import choose, chosen_token, segment_colour
from bertviz_core.wording import percent

CHASE = Example("The chase", "The dog chased the cat up a tree.")
SEEDS = 1_000_000


def show_shuffle() -> None:
    text, pair = sentence_pair(CHASE)
    with st.container(horizontal=True, vertical_alignment="center"):
        positions = controls.switch("Add position vectors", "positions")
        seed = state.number("seed", 0, 0, SEEDS - 1)
        st.button("Shuffle again", on_click=state.change, kwargs={"seed": (seed + 1) % SEEDS})
    refuse_if_too_long(text, pair)
    model = current_model()
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(model, encoded)
    token = chosen_token(encoded, telling_token(encoded, broken=False))
    result = remembered(shuffle_words)(model, text, pair, seed, positions)
    changes = result.changes.tolist()

    row = [
        Chip(
            encoded.labels[old],
            above=f"{old} → {new}",
            below=readings.change(changes[old]),
            colour=segment_colour(encoded, old),
            chosen=old == token,
            hover=f"from place {old} to {new}; its output changed by {percent(changes[old], 2)}",
        )
        for new, old in enumerate(result.order)
    ]
    st.caption("The shuffled input. Above each token: how it moved. Below: how much its output changed.")
    chips(row, "shuffled", "The shuffled tokens", lambda new: choose(result.order[new]), height=132)
    rows = [
        Strip("Output<br>as typed", result.typed),
        Strip("Output<br>shuffled", result.shuffled),
        Strip("Difference", result.difference),
    ]
    figure = strips(rows, encoded.labels, token, 0, palette(), height=300)
    show(figure, "shuffle", "Each token's output before and after the shuffle, and the difference")

    read_out(readings.shuffled(result, encoded, positions, model.config.causal))

    show_code(
        shuffle_words,
        shuffled_order,
        formula=r"\text{change} = \frac{\lVert h_{\text{shuffled}} - h_{\text{typed}} \rVert}"
        r"{\lVert h_{\text{typed}} \rVert}",
    )
    with fold("Why this happens"):
        st.markdown(
            """
- **Attention is a weighted sum, and a sum has no order.** All else in a layer works on each token alone. So only the
  position vectors tell BERT where a word stands. A causal mask, as in GPT-2, gives order away by itself.
- **Unchanged does not mean good.** The model was trained with positions, and has never seen an input without them.
- Words move with all their pieces and stay in their segment. The heatmaps put each token back in its typed column.
"""
        )
