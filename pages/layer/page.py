"""Lesson 3: one token through one layer, and whole models side by side."""

import streamlit as st

from bertviz_core.analysis.examples import THIRSTY
from bertviz_core.ui import controls
from bertviz_core.ui.browser import WEB
from bertviz_core.ui.layer.models import whole_models
from bertviz_core.ui.layer.one_token import one_token
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import fold, title
from bertviz_core.ui.sentences import sentence_pair
from bertviz_core.viewer import assets

title("What happens inside a layer?")
st.html(f"<style>{assets.text(WEB / 'layer_page.css')}</style>")
top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with top:
    views = {"layer": "One layer", "models": "Whole models"}
    view = controls.buttons("View", "view", views, label_visibility="collapsed")

if view == "models":
    whole_models()
else:
    with top, st.container(key="layer_sentences"):
        text, pair = sentence_pair(THIRSTY)
    one_token(text, pair)
    with fold("What the switches do, and how to read the colours"):
        st.markdown(
            """
- **The switches change this layer alone.** The layers before it ran as they were trained, so in a model that reads
  both ways, a token under the causal mask still holds what they told it about the words to its right. The model never
  trained with a switch flipped.
- **Why √d?** A sum of d random products has a spread of about √d. Left undivided, scores are so far apart that softmax
  picks one token, and almost no gradient reaches the others (Vaswani et al. 2017, section 3.2.1).
- **The causal mask** is what makes a decoder one-directional. BERT and the 2017 encoder have none.
- **Heads as slices** is how tutorials often draw heads: query, key and value are the same piece of the input. A real
  head is a learned projection of the whole vector.
- **Each colour scale ends at the 99th percentile** of its picture, since a few huge dimensions would bleach the rest.
  Hover for the exact number.
"""
        )

try_this(
    {
        "Leave out √d: does one token take it all?": {"step": "softmax", "scale": False},
        "Is a head a slice of the input?": {"step": "qkv"},
        "Could BERT-Base be 784 wide?": {"view": "models", "layers": 12, "heads": 12, "width": 784},
    }
)
