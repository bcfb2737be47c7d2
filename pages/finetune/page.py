"""Teach a pre-trained BERT to label sentences."""

import streamlit as st

from bertviz_core.analysis.classify import Marks, classify, label_probabilities
from bertviz_core.model.heads import LabelHead, Pooler
from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.tasks.finetune import FinetuneTask, choose_what_learns, distance_moved
from bertviz_core.ui import controls, state
from bertviz_core.ui.finetune import results
from bertviz_core.ui.finetune.bases import choose_base, is_here
from bertviz_core.ui.finetune.own_rows import own_rows
from bertviz_core.ui.lesson import next_lesson
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.training.launch import recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.player import player
from bertviz_core.ui.training.shelf import shelf

DATA = {"reviews": "Reviews", "own": "My own"}
WEIGHTS = {"all": "All weights", "frozen": "Frozen core", "random": "From random"}
VIEWS = {"mistakes": "Its mistakes", "moved": "How far the weights moved", "sentence": "Try a sentence"}
ANSWER = r"P(\text{label}) = \mathrm{softmax}\big(W_2 \tanh(W_1 h_{\text{[CLS]}} + b_1) + b_2\big)"
LOSS = r"\qquad L = -\log P(\text{true label})"
MOVED = r"\text{moved} = \frac{\lVert \theta - \theta_{\text{start}} \rVert}{\lVert \theta_{\text{start}} \rVert}"

title("How does BERT learn a new task?")
state.resume()
toolbar = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
with toolbar:
    source = controls.menu("Rows", "data", DATA, width=112)
    base = choose_base()
    weights = controls.menu("What learns", "weights", WEIGHTS, width=142)
    recipe = recipe_controls("finetune", base=base, weights=weights)

data = own_rows() if source == "own" else None
ready = is_here(base) and (source == "reviews" or data is not None)
# The three ways take the same steps on the same rows. Each has its own learning rate, unless the user has set one.
shared = {"base": base, "seed": recipe.seed, "steps": recipe.steps} | ({"lr": recipe.lr} if state.is_set("lr") else {})
three_ways = [Recipe.preset("finetune", weights=way, **shared) for way in WEIGHTS]
with toolbar:
    train_button("Train", [recipe], data, type="primary", disabled=not ready)
    train_button("Compare all three", three_ways, data, disabled=not ready, help="All weights, frozen and from random")
if recipe.is_heavy:
    st.caption("Without a GPU, BERT-base takes minutes. Unless its core is frozen, a run needs gigabytes of memory.")

shown = shown_runs(["finetune"], recording="reviews")
if source == "own" and shown[0].recorded:
    st.caption("Until you press Train, the player shows a run on the built-in reviews, not on your rows.")
player(shown, points_first=True)

view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed")
settled = [job for job in shown if not job.active and job.run.report]
if len(settled) < len(shown):
    st.caption("A run's results appear here when it ends, or when you pause it.")
if settled and view == "mistakes":
    results.mistakes_view(settled)
    show_code(Pooler, LabelHead, FinetuneTask.loss, Marks.mistakes, formula=ANSWER + LOSS)
elif settled and view == "moved":
    results.moved_view(settled)
    show_code(choose_what_learns, distance_moved, formula=MOVED)
elif settled:
    results.sentence_view(settled)
    show_code(label_probabilities, classify, formula=ANSWER)

if source == "reviews":
    with fold("The built-in reviews, which are model-labelled"):
        reviews = built_in_reviews()
        st.markdown(
            f"A language model wrote and labelled these {len(reviews)} sentences. Many turn on a *not* or a *but*, "
            "which makes them hard for a small model. A fifth is held out, and never trained on."
        )
        st.dataframe([{"Review": text, "Label": label} for text, label in reviews], height=280)

with fold("What tutorials often get wrong"):
    st.markdown(
        """
| Often said | True | See it |
|---|---|---|
| Fine-tuning freezes BERT, and trains only the new layer | The paper updates all the weights. Freezing is its \
feature-based variant (Devlin et al. 2019, *BERT*). | Compare all three, then How far the weights moved |

Here the core is the embeddings and the layers. When it is frozen, the pooler and the new classifier still learn, and
the [CLS] vectors stand still. *From random* has the same shape and vocabulary, and no pre-training.
"""
    )

st.subheader("Try this", anchor=False)
with st.container(horizontal=True, gap="xsmall", key="try_this"):
    for label, way in (("Freeze the core: do the dots move?", "frozen"), ("Train without pre-training", "random")):
        settings = {"weights": way, "view": "moved" if way == "frozen" else None}
        train_button(label, [three_ways[list(WEIGHTS).index(way)]], data, settings=settings, disabled=not ready)
    if source == "reviews":
        st.button("Train on your own labels", on_click=state.change, kwargs={"data": "own"})
shelf(["finetune"], shown)
next_lesson()
