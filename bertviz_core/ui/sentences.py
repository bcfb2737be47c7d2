"""The boxes for the user's sentences, the example buttons, and what to say about what was typed."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from bertviz_core.analysis.examples import Example
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import MULTILINGUAL_MODEL
from bertviz_core.errors import quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.typed import checked
from bertviz_core.ui import selection, state
from bertviz_core.ui.controls import bound, text_box
from bertviz_core.ui.picker import known_words, offer, own_examples
from bertviz_core.ui.safe import notice


def in_own_words(examples: Sequence[Example], with_pair: bool) -> Sequence[Example]:
    """A model that was trained here knows few words, so its own examples take the place of the page's."""
    own = own_examples()
    if not own:
        return examples
    if "[MASK]" in examples[0].text:
        own = [replace(found, text=found.text.replace(found.word, "[MASK]", 1)) for found in own]
    return own if with_pair else [replace(found, pair="") for found in own]


def _use(text: str, pair: str) -> None:
    state.change(text=text, pair=pair or None, zoom=None)


def sentence_pair(
    default: Example, second_hint: str = "Second sentence (optional)", own_words: bool = True
) -> tuple[str, str]:
    """Two boxes. They hold `default` until the user has a sentence of their own, which follows them between pages."""
    default = in_own_words([default], with_pair=True)[0] if own_words else default
    both = {"pair": state.text("pair", "" if state.is_set("text") else default.pair)}
    both["text"] = state.text("text", default.text)
    text, pair = both["text"], both["pair"]

    def box(label: str, name: str, value: str, hint: str) -> None:
        def typed(new: str) -> None:  # both are set, so that the untouched box keeps its default
            both[name] = new
            _use(both["text"], both["pair"])
            st.session_state["my_sentence"] = (both["text"], both["pair"])

        options = bound(name, value, typed)
        st.text_input(label, placeholder=hint, label_visibility="collapsed", autocomplete="off", **options)

    first, second = st.columns([1, 1] if pair or default.pair else [5, 2], gap="xsmall")
    with first:
        box("Sentence", "text", text, "Type a sentence and press Enter")
    with second, st.container(horizontal=True, wrap=False, gap="xsmall"):
        box("Second sentence", "pair", pair, second_hint)
        if (mine := st.session_state.get("my_sentence", (text, pair))) != (text, pair) and mine[0].strip():
            st.button("Mine", icon=":material/undo:", help="Bring back what you last typed", on_click=_use, args=mine)
    return text, pair


def single_sentence(default: Example) -> str:
    """One box, for a page that has no use for a second sentence."""
    default, hint = in_own_words([default], with_pair=False)[0], "Type a sentence and press Enter"
    return text_box(
        "Sentence", "text", default.text, placeholder=hint, label_visibility="collapsed", autocomplete="off"
    )


def example_buttons(examples: Sequence[Example], text: str, pair: str = "") -> Example | None:
    """Returns the example that is in the boxes, if any."""
    examples = in_own_words(examples, with_pair="pair" in state.current().read)
    by_label = {example.label: example for example in examples}
    showing = next((example for example in examples if (example.text, example.pair) == (text, pair)), None)

    def picked(label: str) -> None:
        if example := by_label.get(label, showing):
            state.change(text=example.text, pair=example.pair or None, token=None, target=None, zoom=None)
            selection.forget("token")
            selection.forget("target")

    options = bound("example", showing and showing.label, picked)
    st.pills("Examples", list(by_label), label_visibility="collapsed", wrap=True, **options)
    return showing


def refuse_if_too_long(*texts: str) -> None:
    """Call this before waiting for a model, so that the refusal comes at once."""
    for text in texts:
        checked(text)


def text_notices(model: Model, encoded: Encoded) -> None:
    """Say what was cut, and what the vocabulary cannot spell."""
    with st.container(key="text_notices"):
        if encoded.dropped:
            notice(encoded.cut_notice, "warning")
        if encoded.unknown:
            found = list(dict.fromkeys(encoded.unknown))
            listed = ", ".join(quoted(piece, 20) for piece in found[:5]) + (" and more" if len(found) > 5 else "")
            with st.container(horizontal=True, vertical_alignment="center"):
                notice(f"This model's vocabulary cannot spell {listed}, so it sees {model.tokenizer.special.unknown}.")
                if model.examples:
                    known_words(model)
                elif model.name != MULTILINGUAL_MODEL:
                    offer(MULTILINGUAL_MODEL, "Try the multilingual model")
