"""How BERT turns plain text into questions for itself."""

import streamlit as st

from bertviz_core.analysis.masking import MASKING_EXAMPLES, PIECES, STORY, score_draw
from bertviz_core.text.masking import choose_tokens, choose_words, how_many, mask_batch
from bertviz_core.ui import controls
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.masking import views
from bertviz_core.ui.masking.recipe import recipe
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices

VIEWS = {"draw": "One draw", "epochs": "Epochs", "tally": "A thousand draws", "strategies": "Strategies"}

title("Which tokens does BERT hide from itself?")
text, pair = sentence_pair(STORY)
with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
    example_buttons(MASKING_EXAMPLES, text, pair)
    st.space("stretch")
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed", wrap=True)
setup = views.Setup(text, pair, *recipe())

refuse_if_too_long(text, pair)
model = current_model()
text_notices(model, setup.encode(model))
shows = {"draw": views.one_draw, "epochs": views.epochs, "tally": views.many_draws, "strategies": views.other_recipes}
shows[view](model, setup)

show_code(
    mask_batch,
    how_many,
    choose_tokens,
    choose_words,
    score_draw,
    formula=r"\text{loss} = -\frac{1}{|\text{chosen}|} \sum_{i \,\in\, \text{chosen}}"
    r"\log P(\text{original}_i \mid \text{input})",
)
with fold("Why three fates, and what tutorials get wrong"):
    st.markdown(
        """
- **Why not always a mask?** Real text has none. With random and kept tokens among the chosen, the model cannot tell
  where it will be asked, and must keep a good vector for every token (Devlin et al. 2019, *BERT*).
- **80/10/10 splits the chosen tokens, not the sentences.** Each one rolls its own fate, even within a whole word.
  "By sentence" rolls once for the whole input.
- **Random and kept positions are predicted too.** The loss covers all that were chosen.
- **The count is rounded** from a length that includes the special tokens, which are never chosen. So a short text
  does not settle at exactly 15%. A whole word that would exceed the count is skipped.
- **Google's BERT drew its masks before training,** on several copies of the text. RoBERTa draws fresh ones each time
  (Liu et al. 2019).
- **A lower loss is not a better recipe.** The strategies are scored by one model that is already trained, so they show
  how hard each input is for it, not which would teach a new model more.
"""
    )
try_this(
    {
        "Mask whole words, so that no piece gives another away": {"text": PIECES.text, "whole": True, "rate": 30},
        "Fix the masks: which tokens are never asked for?": {"view": "epochs", "masks": "fixed"},
        "Hide 60%: can the model still read it?": {"view": "strategies", "rate": 60},
    }
)
