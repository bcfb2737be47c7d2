"""Switch heads off and take words away, to see what a prediction needs."""

import streamlit as st

from bertviz_core.analysis.examples import example_for
from bertviz_core.analysis.outputs import SCORE
from bertviz_core.analysis.question import output_of
from bertviz_core.ui import controls
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import fold, title
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair
from bertviz_core.ui.what_matters import views
from bertviz_core.ui.what_matters.asking import ask

VIEWS = {"heads": "Which heads", "pruning": "How many", "words": "Which words"}

title("What does the prediction rest on?")
model = current_model()
text, pair = sentence_pair(example_for(model))
refuse_if_too_long(text, pair)
toolbar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with toolbar:
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed")
question = ask(model, text, pair, toolbar)
measures = {name: name for name in output_of(model, question).measures}
with toolbar:
    measure = controls.buttons("Measure", "measure", measures, label_visibility="collapsed")

{"heads": views.heads_view, "pruning": views.pruning_view, "words": views.words_view}[view](model, question, measure)

on_the_measure = "**Log-odds** still move when the probability is stuck near 0 or 1."
if measure == SCORE:
    on_the_measure = "**The score** is the head's own output. What speaks for it raises it, and need not make it right."
with fold("What these methods can and cannot say"):
    st.markdown(
        f"""
- **Off means that a head's output is zero,** which the model never met in training. Heads also stand in for each
  other, so several together may matter far more than each alone.
- {on_the_measure}
- **Raw attention** is the last layer's mean, seen from the token that gives the answer. **Rollout** multiplies it
  through all layers (Abnar and Zuidema 2020). **Norm-weighted** counts the length of what is handed over (Kobayashi et
  al. 2020). None of the three knows which answer is followed.
- **Occlusion** takes one word away at a time. **Integrated gradients** fades them all in together (Sundararajan et al.
  2017), and its scores must sum to the whole change. Above zero, a word speaks for the answer.
- **Agreement** is Spearman's rank correlation over the words, without signs. It needs three words or more, and a
  method that scores them all alike has none.
"""
    )
try_this(
    {
        "Switch off the first layer": {"off": ",".join(f"1-{head + 1}" for head in range(model.config.heads))},
        "How many heads can go?": {"view": "pruning"},
        "Does attention agree with the gradients?": {"view": "words"},
    }
)
