"""Which words are masked, and which mask is looked at. Neither changes the sentence."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from torch import Tensor

from bertviz_core.analysis.tasks.fill_mask import top_predictions
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import mask_positions, pick_word_to_mask, sentence_final_masks
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.selection import NONE


def _format_indices(words: Collection[int]) -> str:
    return ",".join(map(str, sorted(words))) or NONE


def masked_words(view: View, model: Model, typed: Encoded) -> tuple[int, ...]:
    """The numbers of the words that were clicked. If there is no mask at all, one word is hidden as an example."""
    maskable = {word for word, (first, *_) in enumerate(typed.word_positions) if not typed.special[first]}

    def parse(value: str) -> list[int]:
        found = set() if value == NONE else set(map(int, value.split(",")))
        if not found <= maskable:
            raise ValueError(value)
        return sorted(found)

    hidden = view.settings.parsed("hide", None, parse, "word numbers of this text, such as 1,3")
    words = typed.join_words(typed.labels)
    if (
        hidden is None
        and not mask_positions(model.mask_tokenizer, typed)
        and (word := pick_word_to_mask(typed)) is not None
    ):
        hidden, label = [word], quoted(words[word], 30)
        view.notice(f"The model found no mask here, so {label} was masked for you. Your sentence is unchanged.")
    view.about |= {"masked": ", ".join(words[word] for word in hidden)} if hidden else {}
    return tuple(hidden or ())


def word_chips(
    view: View,
    model: Model,
    typed: Encoded,
    hidden: Sequence[int],
    probs_by_mask: Mapping[int, Tensor],
    focus: int | None,
) -> None:
    """The sentence, with the top prediction under each mask. A click hides a word or brings it back."""
    settings, tokenizer, masks, row = view.settings, model.mask_tokenizer, list(probs_by_mask), []
    firsts, typed_masks = [pieces[0] for pieces in typed.word_positions], mask_positions(tokenizer, typed)
    for word, (pieces, label) in enumerate(zip(typed.word_positions, typed.join_words(typed.labels), strict=True)):
        if word in hidden or pieces[0] in typed_masks:
            blanks = " ".join([tokenizer.special.mask] * len(pieces))
            tops = " ".join(
                top_predictions(tokenizer, probs_by_mask[piece], 1)[0].token
                for piece in pieces
                if piece in probs_by_mask
            )
            hover = f"Bring back {quoted(label)}" if word in hidden else "Look at this mask"
            row.append(
                Chip(blanks, "", tops, view.palette.masked, chosen=focus in pieces and len(masks) > 1, hover=hover)
            )
        else:
            maskable = not typed.special[pieces[0]]
            row.append(Chip(label, hover="Mask this word" if maskable else "", clickable=maskable))
    drawn_for = [*map(settings.values.get, ("text", "pair"))]

    def clicked(word: int) -> None:
        if drawn_for != [*map(settings.values.get, ("text", "pair"))]:  # the text changed since the chips were drawn
            return
        number = 1 + sum(position < firsts[word] for position in masks)
        if firsts[word] in typed_masks:
            settings.change(mask=number if firsts[word] in masks else None, reveal=None)
        elif hidden and word not in hidden and "hide" not in settings:  # it takes the place of our example
            settings.change(hide=word, mask=None, reveal=None)
        else:
            settings.change(
                hide=_format_indices({*hidden} ^ {word}), mask=None if word in hidden else number, reveal=None
            )

    chips(view, row, "words", "Click a word to mask it", clicked, height=104)


def full_stop_hint(view: View, model: Model, encoded: Encoded, hidden: Sequence[int]) -> None:
    if model.config.causal or not (closing := sentence_final_masks(model.mask_tokenizer, encoded)):
        return
    texts = [*encoded.texts, ""]
    texts[min(encoded.segments[closing[-1]], len(encoded.texts) - 1)] += "."
    moved = [word + (word > encoded.words[closing[-1]]) for word in hidden]  # the full stop is a word too
    changes = {"text": texts[0], "pair": texts[1] or None, "hide": _format_indices(moved) if moved else None}
    with view.row():
        view.notice("A mask ends the sentence. Without a full stop after it, the model will tend to guess punctuation.")
        if not encoded.dropped:
            view.action("Add a full stop", partial(view.settings.put, **changes))


def chosen_mask(view: View, positions: Sequence[int]) -> int:
    """The position of the mask that is looked at."""
    names = {number: f"Mask {number}" for number in range(1, len(positions) + 1)}
    if len(names) == 1:
        return positions[view.settings.choice("mask", [1]) - 1]
    return positions[view.menu("Mask", "mask", names, label_visibility="collapsed", width=120) - 1]
