"""Every head's attention on the user's sentence."""

import streamlit as st

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY, position_of
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.ui.attention_viewer import (
    attention_formula,
    attention_viewer,
    export_menu,
    head_link,
    head_link_label,
    read_view,
)
from bertviz_core.ui.browser import browser_button
from bertviz_core.ui.cache import traced
from bertviz_core.ui.lesson import link_to
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.presenter import guess_first
from bertviz_core.ui.selection import featured
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices

title("Where does each word look?")
text, pair = sentence_pair(THIRSTY)
with st.container(horizontal=True, gap="xsmall"):
    example = example_buttons(ATTENTION_EXAMPLES, text, pair)
    st.space("stretch")
    actions = st.container(horizontal=True, gap="xsmall", width="content")

refuse_if_too_long(text, pair)
model = current_model()
trace = traced(model, text, pair)
text_notices(model, trace.encoded)
guess_first(model, text, pair)

pinned = position_of(trace.encoded, example.word) if example else None
view = read_view(model, trace.maps(), pinned)
remark = featured(model) if example in (THIRSTY, FULL) else None
with actions:
    browser_button("link", "Copy link")
    export_menu(trace.maps(), view)
attention_viewer(model, text, pair, view, has_default_pin=pinned is not None, remark=remark)
link_to("layer", head_link_label(view), **head_link(text, pair, view))

show_code(attend, MultiHeadAttention, formula=attention_formula(model.config.causal))
with fold("Keys and gestures"):
    st.markdown(
        """
| With the focus on the viewer | Does |
|---|---|
| Arrow keys; M | Move between heads; show the layer's mean |
| Shift + ← → | Move the pinned token |
| Shift + ↑ ↓ | Pick the token that it looks at, and rank all heads by that link |
| Esc | Let go of the link, then of the pin |
| Plus, minus, or Ctrl + wheel; drag | Zoom and move the matrix of a long text |
"""
    )
with fold("What attention does not tell you"):
    st.markdown(
        """
- **A weight is not an importance.** It says how much of a token's value vector is mixed in, and that vector may be
  tiny. Heads often rest on [SEP] when they have nothing to do (Clark et al. 2019, *What Does BERT Look At?*).
- **After the first layer, a position is no longer just its word.** It already holds a mix of the others.
- **One sentence proves little.** Among many heads, some will fit a story by chance. Change the sentence and look again.
- **Shades follow the square root of the weight**, so that small weights show. A thumbnail of a long text keeps the
  strongest weight in each pixel.
"""
    )
