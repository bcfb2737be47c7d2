"""Watch a small BERT pre-train from random weights."""

import streamlit as st

from bertviz_core.text.masking import mask_batch
from bertviz_core.text.pairs import build_pairs
from bertviz_core.training.loop import Trainer
from bertviz_core.training.tasks.pretrain import PretrainTask, new_network
from bertviz_core.ui import controls, state
from bertviz_core.ui.lesson import next_lesson
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.pretrain.documents import desk, documents_view
from bertviz_core.ui.pretrain.launching import CORPORA, experiment_button, recipe_row, train_button
from bertviz_core.ui.pretrain.readings import read_runs
from bertviz_core.ui.pretrain.story_world import story_world_view
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.training.launch import shown_runs
from bertviz_core.ui.training.player import player
from bertviz_core.ui.training.shelf import shelf

VIEWS = {"train": "Watch it learn", "stories": "Read the stories", "documents": "Your documents"}
LOSS = (
    r"L = \underbrace{\operatorname*{mean}_{i\ \text{chosen}} -\log P(w_i \mid \text{what is shown})}_{\text{MLM}} \;"
    r"\underbrace{-\log P(\text{label} \mid \text{what is shown})}_{\text{NSP}}"
)

title("What does BERT learn from plain text?")
state.resume()
top = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
with top:
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed", wrap=True)
shown = shown_runs(["pretrain"], recording="toy")

if view == "stories":
    story_world_view()
elif view == "documents":
    documents_view()
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        train_button("Train on these documents", recipe_row(), "own", disabled=not desk().ready)
else:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        corpus = controls.menu("Text", "corpus", CORPORA, width=160)
        recipe = recipe_row()
        train_button("Train", recipe, corpus)
    with top:
        st.space("stretch")
        experiment_button("Both directions or left to right?", "direction", recipe, corpus)
        experiment_button("80/10/10 or always [MASK]?", "masking", recipe, corpus)
    with st.container(gap="xsmall", key="outcome"):
        read_out(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
    player(shown)
    shelf(["pretrain"], shown)

show_code(
    PretrainTask.loss, Trainer.train_step, PretrainTask.scores, build_pairs, mask_batch, new_network, formula=LOSS
)
with fold("What the scores mean, and how this differs from BERT"):
    st.markdown(
        """
| Score | The question, on pairs that training never saw | Baseline |
|---|---|---|
| Masked words | 15% of the tokens become [MASK]. Which were they? | Always the commonest token |
| Next sentence | Does B follow A? Nothing is masked. | A coin |
| Without [MASK] | 15% of the tokens are asked for again, but half stay as they are and half become a random token. \
| Copying the input |
| Clue on the right, or left | The role in “I am a [MASK].”, with the only clue in the other sentence | One in ten |
| Hobby words | Masked words, counting only roles, games, things and places | One in forty |

- No model can get every masked word: nothing in a story says which city comes next.
- Held-out pairs are new, but the world is small, so their single sentences mostly are not.
- A story's sentences come in any order, so “B follows A” means “same hobby” here. NotNext keeps the pronoun, which
  would otherwise give it away.
- BERT sums both losses from the first step (Devlin et al. 2019). “MLM, then NSP” gives each half of the steps.
- The left-to-right model has the same task, but no token sees those after it. It judges a pair from the last [SEP].
- Unlike BERT, this model has no dropout, and starts with weights that pass a word through unchanged.
- Real text needs far more data and steps than a page can wait for. Expect modest scores on your own documents.
"""
    )

if view == "train":
    st.subheader("Try this", anchor=False)
    with st.container(horizontal=True, gap="xsmall", key="try_this"):
        experiment_button("Train NSP after MLM: are the words forgotten?", "schedule", recipe, corpus)
        if corpus == "stories":
            st.button("Bring your own text", on_click=state.change, kwargs={"view": "documents"})
next_lesson()
