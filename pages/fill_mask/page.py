"""Mask words of a sentence, and see what the model would put there."""

import streamlit as st

from bertviz_core.analysis import fill_mask
from bertviz_core.analysis.fill_mask import CRICKET, FILL_EXAMPLES, NO_CLUE, PARIS, Cloze
from bertviz_core.model.heads import MaskedWordHead, NextWordHead
from bertviz_core.text.blanks import mask_positions
from bertviz_core.ui import controls, presenter, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.fill_mask import choosing, readings, views
from bertviz_core.ui.fill_mask.beside_gpt import beside_gpt
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import fold, show_code, title
from bertviz_core.ui.picker import PageEnds, current_model, need_head
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices

VIEWS = {
    "guesses": "Top guesses",
    "sides": "Both sides or left only",
    "gpt": "Beside GPT-2",
    "layers": "Layer by layer",
}

title("Which word is behind the mask?")
text, pair = sentence_pair(CRICKET)
with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
    example = example_buttons(FILL_EXAMPLES, text, pair)
    st.space("stretch")
    st.caption("Click a word below to mask it, or type [MASK].", width="content")
choosing.forget_word_on_new(example)

refuse_if_too_long(text, pair)
model = current_model()
need_head(model, "word_head")
typed = Cloze(text, pair).encode(model.mask_tokenizer)
text_notices(model, typed)

with st.container(gap="xsmall"):
    sentence = st.container()  # above the hints, so that the words stay put when a click brings one up
    cloze = Cloze(text, pair, choosing.hidden_words(model, typed))
    encoded = cloze.encode(model.mask_tokenizer)
    found = remembered(fill_mask.guesses)(model, cloze)
    choosing.full_stop_hint(model, encoded)
    if (masks := len(mask_positions(model.mask_tokenizer, encoded))) > len(found):
        notice(f"The model reads all {masks} masks, and this page shows its guesses for the first {len(found)}.")
if not found or presenter.is_hidden(model, cloze):
    with sentence:
        choosing.word_chips(model, typed, cloze.hidden, {}, None)
    if not found:
        notice("Nothing is masked. Click a word to mask it.")
    raise PageEnds

suggested = example.word if example and len(fill_mask.pieces_of(model.mask_tokenizer, example.word)) == 1 else ""
with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
    view = controls.buttons("View", "view", VIEWS, label_visibility="collapsed", wrap=True)
    focus = choosing.chosen_mask(list(found))
    word = choosing.word_box(suggested).strip()
with sentence:
    choosing.word_chips(model, typed, cloze.hidden, found, focus)

# A word that the user names is followed everywhere. Otherwise a clicked mask follows the word that it hides.
named = {
    at: choosing.followed_token(model, word or suggested, fill_mask.is_spaced(encoded, at), at == focus) for at in found
}
followed = {at: named[at] if word or typed.ids[at] == encoded.ids[at] else typed.ids[at] for at in found}
puzzle = views.Puzzle(model, cloze, encoded, found, focus, followed)
shows = {"guesses": views.top_guesses, "sides": views.both_sides, "gpt": beside_gpt, "layers": views.layer_by_layer}
if model.config.causal and view in ("sides", "gpt"):
    notice(f"{model.name} was trained left to right, so it never sees the words after a mask. BERT reads both sides.")
    state.put(reveal=None, stop=None)
    view = "guesses"
shows[view](puzzle)
if example == PARIS and view == "guesses" and not cloze.hidden:
    say("Tutorials often draw “city” at 0.9 for this sentence. The bars are what this model really says.")

show_code(
    fill_mask.predict,
    *((fill_mask.write, NextWordHead) if model.writes or view == "gpt" else (MaskedWordHead,)),
    fill_mask.by_layer,
    fill_mask.revealed,
    formula=readings.formula(model.config, model.writes),
)
with fold("What these guesses do not tell you"):
    st.markdown(
        """
- **A mask is one token.** A word in three pieces gets three masks, which gives away its length.
- **Several masks are guessed at once,** each without the others' answers, so the top guesses may not fit together.
  GPT-2 has no mask: it reads up to each one, and puts its own top guess in before it goes on.
- **Left only means that the text is cut.** A model trained both ways takes the cut for the true end, and without a
  full stop it guesses one. The fair comparison is between two models, one trained each way.
- **Likely is not true.** The guesses follow the training text, with its mistakes and its stereotypes.
- **Masks can be typed** as `[MASK]`, `[mask]`, `[MASKED]`, `<mask>` or `___`.
"""
    )
try_this(
    {
        "Take the clue away: where is “cricketer” now?": {"text": NO_CLUE.text},
        "Reveal all but “Cricket”: is “playing” clue enough?": {"text": CRICKET.text, "view": "sides", "reveal": 4},
        "Paris is a beautiful…: follow “city” through the layers": {"text": PARIS.text, "view": "layers"},
    }
    if not model.examples
    else {
        "Hide the right-hand side: what is left to go on?": {"view": "sides"},
        "In which layer does the guess form?": {"view": "layers"},
    }
)
