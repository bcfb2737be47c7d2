"""Which words are masked, which mask is looked at, and which word is followed. None of it changes the sentence."""

from collections.abc import Mapping, Sequence

import streamlit as st
from torch import Tensor

from bertviz_core.analysis.fill_mask import best, pieces_of
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.text.blanks import closing_masks, mask_positions, word_to_hide
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.example import Example
from bertviz_core.ui import controls, state
from bertviz_core.ui.charts import palette
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.selection import NONE


def _spelled(words: Sequence[int]) -> str:
    return ",".join(map(str, sorted(words))) or NONE


def hidden_words(model: Model, typed: Encoded) -> tuple[int, ...]:
    """The numbers of the words that were clicked. If there is no mask at all, one word is hidden as an example."""
    words = typed.join_words(typed.tokens)
    maskable = {word for word, (first, *_) in enumerate(typed.word_positions) if not typed.special[first]}

    def parse(value: str) -> list[int]:
        found = set() if value == NONE else set(map(int, value.split(",")))
        if not found <= maskable:
            raise ValueError(value)
        return sorted(found)

    hidden = state.parsed("hide", None, parse, "word numbers of this text, such as 1,3")
    old_texts, old_words = st.session_state.get("hidden_in", (typed.texts, words))
    st.session_state["hidden_in"] = (typed.texts, words)
    if hidden is not None and old_texts != typed.texts and not state.came_by_link("hide"):
        hidden = [word for word in hidden if old_words[word : word + 1] == [words[word]]] or None
        state.put(hide=hidden and _spelled(hidden))

    if hidden is None and not mask_positions(model.mask_tokenizer, typed) and (word := word_to_hide(typed)) is not None:
        label = typed.join_words(typed.labels)[word]
        notice(f"The model found no mask here, so {quoted(label, 30)} was masked for you. Your sentence is unchanged.")
        return (word,)
    return tuple(hidden or ())


def word_chips(
    model: Model, typed: Encoded, hidden: Sequence[int], found: Mapping[int, Tensor], focus: int | None
) -> None:
    """The sentence, with the top guess under each mask. A click hides a word or brings it back."""
    tokenizer, masks = model.mask_tokenizer, list(found)
    groups, items = typed.word_positions, []
    for word, (pieces, label) in enumerate(zip(groups, typed.join_words(typed.labels), strict=True)):
        if word in hidden or typed.ids[pieces[0]] == tokenizer.mask_id:
            tops = [best(tokenizer, found[piece], 1)[0].token for piece in pieces if piece in found]
            chip = Chip(
                " ".join([tokenizer.special.mask] * len(pieces)),
                below=" ".join(tops),
                colour=palette().masked,
                chosen=focus in pieces and len(masks) > 1,
                hover=f"Bring back {quoted(label)}" if word in hidden else "Look at this mask",
            )
        else:
            special = typed.special[pieces[0]]
            chip = Chip(label, hover="" if special else "Mask this word", clickable=not special)
        items.append(chip)

    def clicked(word: int) -> None:
        first = groups[word][0]
        if typed.ids[first] == tokenizer.mask_id:
            state.change(mask=masks.index(first) + 1 if first in masks else None, reveal=None)
        else:
            number = None if word in hidden else 1 + sum(position < first for position in masks)
            if hidden and word not in hidden and not state.is_set("hide"):  # it takes the place of our example
                state.change(hide=word, mask=None, reveal=None)
            else:
                state.change(hide=_spelled(list(set(hidden) ^ {word})), mask=number, reveal=None)

    chips(items, "words", "Click a word to mask it", clicked, height=104)


def full_stop_hint(model: Model, encoded: Encoded) -> None:
    if model.config.causal or not (closing := closing_masks(model.mask_tokenizer, encoded)):
        return
    texts = [*encoded.texts, ""]
    texts[min(encoded.segments[closing[-1]], len(encoded.texts) - 1)] += "."

    def add_stop() -> None:
        st.session_state.pop("example_shown", None)  # the result may be an example, but the user has picked none
        state.change(text=texts[0], pair=texts[1] or None)

    with st.container(horizontal=True, vertical_alignment="center"):
        notice("A mask ends the sentence. Without a full stop after it, the model will tend to guess punctuation.")
        if not encoded.dropped:
            st.button("Add a full stop", on_click=add_stop)


def chosen_mask(positions: Sequence[int]) -> int:
    """The position of the mask that is looked at."""
    names = {number: f"Mask {number}" for number in range(1, len(positions) + 1)}
    if len(names) == 1:
        return positions[state.choice("mask", [1]) - 1]
    return positions[controls.menu("Mask", "mask", names, label_visibility="collapsed", width=120) - 1]


def forget_word_on_new(example: Example | None) -> None:
    """Each example has its own word to follow, and a word that was named for another sentence would hide it."""
    before = st.session_state.get("example_shown", example)
    if example and example != before and not state.current().just_arrived:
        state.put(word=None)
    st.session_state["example_shown"] = example


def word_box(suggested: str) -> str:
    hint = f"Rank any word, such as {suggested}" if suggested.isalpha() else "Rank any word"
    return controls.text_box("Word to rank", "word", placeholder=hint, label_visibility="collapsed", autocomplete="off")


def followed_token(model: Model, word: str, spaced: bool, explain: bool) -> int | None:
    """The token that stands for a named word. A mask is one token, so a longer word is followed by its first."""
    tokenizer = model.mask_tokenizer
    pieces = pieces_of(tokenizer, word, spaced)
    tokens = [tokenizer.token(piece) for piece in pieces]
    if tokens[:1] == [tokenizer.special.unknown]:
        if explain:
            say("This model's vocabulary cannot spell {word}, so it has no rank.", word=quoted(word, 30))
        return None
    if explain and len(pieces) > 1:
        template = "A mask stands for one token and {word} has {count}, so this ranks its first, {first}."
        say(template, word=quoted(word, 30), count=len(pieces), first=tokens[0])
    return pieces[0] if pieces else None
