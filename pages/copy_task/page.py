"""Watch the 2017 encoder-decoder learn to copy, reverse or sort."""

from dataclasses import replace
from typing import Any

import streamlit as st

from bertviz_core.analysis.decoding import decode
from bertviz_core.model.encoder_decoder import DecoderBlock
from bertviz_core.training.loop import Trainer
from bertviz_core.training.recipe import SEQUENCE_TASKS, Recipe
from bertviz_core.training.tasks.sequences import smoothed_loss
from bertviz_core.ui import controls, state
from bertviz_core.ui.copy_task.decoder import SETTINGS, decoder
from bertviz_core.ui.copy_task.reading import read_runs
from bertviz_core.ui.lesson import next_lesson
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.training.launch import RATES, recipe_controls, shown_runs, train_button
from bertviz_core.ui.training.player import player
from bertviz_core.ui.training.shelf import shelf

POSITIONS = {"sinusoidal": "Sinusoidal", "learned": "Learned", "none": "None"}
SIZES = {"small": "Small: width 32", "medium": "Medium: width 64", "full": "Full: width 512"}
AFRESH = dict.fromkeys(SETTINGS)


def with_and_without(recipe: Recipe) -> list[Recipe]:
    kind = "sinusoidal" if recipe.positions == "none" else recipe.positions
    return [replace(recipe, positions=kind), replace(recipe, positions="none")]


def experiment(label: str, twice: bool = False, **choices: Any) -> None:
    """A button that sets the controls, and trains."""
    recipe = Recipe.preset(**choices)
    settings = AFRESH | dict.fromkeys(("positions", "size", "steps", "lr", "seed")) | choices
    train_button(label, with_and_without(recipe) if twice else [recipe], settings=settings, wrap=True)


title("Can a Transformer learn to copy?")
state.resume()
with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
    task = controls.menu("Task", "task", {task: task.capitalize() for task in SEQUENCE_TASKS}, width=115)
    positions = controls.menu("Positions", "positions", POSITIONS, width=130)
    recipe = recipe_controls(task, SIZES, positions=positions)
    train_button("Train", [recipe], settings=AFRESH, type="primary")
    train_button("With and without positions", with_and_without(recipe), settings=AFRESH)

shown = shown_runs(SEQUENCE_TASKS, recording="copy")
player(shown)
with st.container(gap="xsmall", key="outcome"):
    read_out(read_runs([job.run for job in shown], training=any(job.active for job in shown)))
with st.container(gap="xsmall"):  # one place on the page, however much it holds
    decoder(shown)

show_code(
    DecoderBlock,
    smoothed_loss,
    Trainer.train_step,
    decode,
    formula=r"""\begin{gathered}
\text{loss} = \sum_s q(s) \log \frac{q(s)}{p(s)}, \qquad
q(s) = \begin{cases} 1 - \varepsilon & s \text{ is right} \\ \varepsilon / 12 & \text{otherwise} \end{cases} \\
y_t = \arg\max_s \; p(s \mid \text{input},\, y_1 \dots y_{t-1})
\end{gathered}""",
)
with fold("What to know about this model"):
    st.markdown(
        """
- **It is the 2017 encoder-decoder, not BERT.** BERT is the encoder alone. The model in the sidebar plays no part here.
- **Training is not decoding.** In training the decoder is fed the right answer, one step late, so all steps run at
  once. In decoding it is fed its own output, mistakes included.
- **It is taught not to be sure.** Label smoothing asks for 1 − ε on the right symbol, and shares ε among the other 12.
  With ε = 0.1, a probability of 0.90 is perfect.
- **Every batch is new.** There are ten billion sequences of ten symbols, so it cannot learn them by heart.
- **Full** is the classic tutorial's size: 2 + 2 layers, width 512, 8 heads of 64, a feed-forward width of 2,048,
  embeddings × 1/√512 and ε = 0.000001. It takes minutes on a CPU.
"""
    )

st.subheader("Try this", anchor=False)
with st.container(horizontal=True, gap="xsmall", key="try_this"):
    experiment("Reverse: what becomes of the diagonal?", task="reverse")
    experiment("Sort: does it need positions?", twice=True, task="sort")
    experiment("The highest learning rate: is it faster?", task="copy", lr=max(RATES))
shelf(SEQUENCE_TASKS, shown)
next_lesson()
