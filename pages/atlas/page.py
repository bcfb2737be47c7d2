"""Profile every head over many sentences, and score it against a treebank."""

import streamlit as st

from bertviz_core.analysis.patterns import link_values, measure
from bertviz_core.analysis.syntax import favourites
from bertviz_core.ui import controls
from bertviz_core.ui.atlas import habits
from bertviz_core.ui.atlas.syntax import syntax_view
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.picker import current_model

VIEWS = {"habits": "Habits", "alike": "Alike heads", "syntax": "Syntax"}

title("What does each head do?")
toolbar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with toolbar:
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed")
model = current_model()

if view == "syntax":
    syntax_view(model, toolbar)
    show_code(favourites)
else:
    with toolbar:
        st.space("stretch")
        source = controls.buttons("Text", "source", habits.SOURCES, label_visibility="collapsed")
    passages = habits.chosen_passages(model, source)
    found = habits.profiled(model, passages)
    if view == "habits":
        habits.habits_view(model, found, passages.value)
    else:
        habits.alike_view(model, found, passages)
    habits.take_away(model, found, passages.value, source)
    show_code(link_values, measure)

with fold("How to read the atlas"):
    st.markdown(
        """
- **Sentences are read two at a time,** as in pre-training, and every token that looks counts once.
- **Each map has its own scale,** from zero to its largest value. *Same word* counts a word's other pieces and its other
  uses. *Entropy* is 0 for a head that looks at one token, and grows as it spreads out.
- **A head is named** for a share that has come a quarter of the way from even attention to all of it.
- **For syntax,** a word's pieces are merged, and its arc goes to the other word that it looks at most. The best of many
  heads looks good by luck alone, so compare it with the fixed offset and with the held-out score.
- **Looking is not mattering.** The next page switches heads off to see which ones a prediction needs.
"""
    )
unchosen = {"layer": None, "head": None}
try_this(
    {
        "Find the direct-object head": {"view": "syntax", **unchosen},
        "Which head looks one token back?": {"measure": "previous", **unchosen},
        "Which head spreads its attention widest?": {"measure": "entropy", **unchosen},
    }
)
