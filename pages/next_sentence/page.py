"""Lesson 6: next-sentence prediction."""

import streamlit as st

from bertviz_core.analysis.joint_loss import joint_loss
from bertviz_core.analysis.next_sentence import crossing, is_next, segment_tap
from bertviz_core.analysis.next_sentence_examples import PENGUINS, SUN
from bertviz_core.analysis.next_sentence_sets import sentence_map
from bertviz_core.model.heads import NextSentenceHead, Pooler
from bertviz_core.text.pairs import build_pairs
from bertviz_core.ui import controls
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.next_sentence import documents, pair
from bertviz_core.ui.page import fold, show_code, title

VIEWS = {
    "answer": "The answer",
    "attention": "Attention across",
    "pairs": "Training set",
    "map": "Every pair",
    "loss": "Joint loss",
}
ANSWER = r"P(\text{IsNext}) = \mathrm{softmax}\big(W_2 \tanh(W_1 h_{\text{[CLS]}} + b_1) + b_2\big)_0"
LOSS = (
    r"L = \underbrace{\operatorname*{mean}_{i\ \text{chosen}} -\log P(w_i)}_{\text{MLM}} \;"
    r"\underbrace{-\log P(\text{label})}_{\text{NSP}}"
)

title("Does the second sentence follow the first?")
with st.container(horizontal=True, vertical_alignment="center"):
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed", wrap=True)
    segments = controls.switch("Segment ids", "segments", True, help="Off: every token gets segment A's vector.")

if view == "answer":
    pair.answer_view(segments)
    show_code(Pooler, NextSentenceHead, is_next, segment_tap, formula=ANSWER)
elif view == "attention":
    pair.attention_view(segments)
    show_code(crossing, segment_tap)
elif view == "pairs":
    documents.pairs_view(segments)
    show_code(build_pairs)
elif view == "map":
    documents.map_view(segments)
    show_code(sentence_map, formula=ANSWER)
else:
    pair.loss_view(segments)
    show_code(joint_loss, formula=LOSS)

with fold("What tutorials often get wrong"):
    st.markdown(
        """
| Often said | True | See it |
|---|---|---|
| It asks whether two sentences are related | It asks whether B follows A. But NotNext comes from another document, \
so spotting the topic is nearly enough (Lan et al. 2020, *ALBERT*). | Every pair |
| It is trained after the masked words | Both are trained at once, and their losses are summed \
(Devlin et al. 2019, *BERT*). | Joint loss |
| [SEP] follows every sentence | It ends each of at most two segments. A segment may hold several sentences. \
| Type two sentences in one box |
| Segment values are any constants | The ids 0 and 1 pick two learned vectors, which are added to the tokens. \
| Switch off the segment ids |

A pair without segment ids is unlike any that the model was trained on. Its score shows what the model relies on, and
says nothing about the sentences. Code that forgets to pass the ids gets these scores, and no error.
"""
    )

try_this(
    {
        "Take the segment ids from a false pair": {"text": PENGUINS.text, "pair": PENGUINS.pair, "segments": False},
        "Can full stops change the answer?": {"text": SUN.text, "pair": SUN.pair},
        "Order, or only topic?": {"view": "map"},
    }
)
