"""The shuffle experiment: does the model notice when its words change places?"""

import random
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.pretokenization import longest_word_token, with_pretokenized_words
from bertviz_core.api import Model
from bertviz_core.figures.strips import VectorStrip, strip_chart
from bertviz_core.model import tap
from bertviz_core.model.config import Config
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.wording import Reading, and_others, argmax_ties, counted, joined, percent, reading
from pages.positions.absolute import TOLERANCE

CHANGE_FORMULA = (
    r"\text{change} = \frac{\lVert h_\text{shuffled} - h_\text{typed} \rVert}{\lVert h_\text{typed} \rVert}"
)
ORDER_BLIND = "The model cannot see word order without positions."
SEEDS = 1_000_000


def shuffled_order(encoded: Encoded, seed: int) -> list[int]:
    """For each new position, the old one. Words move whole, and stay between the same two special tokens."""
    rng = random.Random(seed)
    order: list[int] = []
    words: list[list[int]] = []

    def flush_shuffled() -> None:
        while len(words) > 1 and words == sorted(words):  # until something has moved
            rng.shuffle(words)
        order.extend(position for word in words for position in word)
        words.clear()

    for positions in encoded.word_positions:
        if encoded.special[positions[0]]:
            flush_shuffled()
            order.extend(positions)
        else:
            words.append(positions)
    flush_shuffled()
    return order


@dataclass(frozen=True)
class ShuffleResult:
    """Outputs are (tokens, width). Both are listed in the typed order, so a row is the same token in each."""

    order: list[int]
    original: Tensor
    shuffled: Tensor

    @property
    def difference(self) -> Tensor:
        return self.shuffled - self.original

    @property
    def changes(self) -> Tensor:
        """How far each token's output moved, as a share of its length."""
        return self.difference.norm(dim=1) / self.original.norm(dim=1).clamp(min=1e-12)


def without_positions(config: Config) -> tap.Tap:
    """A tap that removes position embeddings and the relative position bias, and undoes RoPE."""
    unrotated = tap.Recorder("*.unturned_*")

    def undo_rope(name: str, tensor: Tensor) -> Tensor:
        layer, _, step = name.rpartition(".")
        if step not in ("queries", "keys") or not (rotary := config.rope_in(int(layer.rpartition(".")[2]))):
            return tensor
        # As if every token stood at position 0.
        plain = rotary.attention_factor * unrotated.pop(f"{layer}.unturned_{step}")
        return plain.repeat_interleave(config.heads // plain.shape[1], dim=1)  # heads may share their keys

    zeroed = (tap.replace(name, torch.zeros_like) for name in ("embeddings.positions", "*.distance_bias"))
    return tap.chain(*zeroed, unrotated, undo_rope)


def window_reveals_order(config: Config, tokens: int) -> bool:
    """Whether some token of so long a text lies outside another's sliding window."""
    return bool(config.sliding_layers) and tokens - 1 > config.sliding_window


def shuffle_words(model: LoadedModel, text: str, pair: str, seed: int, positions: bool) -> ShuffleResult:
    """The last layer's vectors for a text and for its words shuffled, with or without positions."""
    encoded = with_pretokenized_words(model.tokenizer, model.tokenizer.encode(text, pair, truncate=True))
    order = shuffled_order(encoded, seed)
    moved = replace(encoded, ids=[encoded.ids[old] for old in order])
    both = [encoded, moved]
    outputs = model.observe(both, tap.no_tap) if positions else model.run(both, without_positions(model.config))
    original, shuffled = model.check_finite(outputs).cpu()
    return ShuffleResult(order, original, shuffled[torch.tensor(order).argsort()])


# Readings


def format_change(share: float) -> str:
    """A change that rounding alone explains is written as 0%."""
    return percent(0 if share < TOLERANCE else share)


def read_shuffle(
    result: ShuffleResult, encoded: Encoded, positions: bool, causal: bool, windows: bool = False
) -> Reading:
    """`windows`: in some layer, some tokens of this text lie outside each other's sliding window."""
    changes = result.changes
    top, largest = argmax_ties(changes), changes.max().item()
    if result.order == sorted(result.order):
        template = "There is nothing to shuffle: type at least two words in one box."
    elif [encoded.ids[old] for old in result.order] == encoded.ids:
        template = "Only identical words changed places, so the model reads the same input. Try words that differ."
    elif largest < TOLERANCE:
        template = "No output changed, apart from rounding ({most} at most). " if largest else "No output changed. "
        blind = not (positions or causal or windows)
        template += ORDER_BLIND if blind else "The model ignores this shuffle."
    elif positions:
        template = "With positions, order matters: outputs changed by {mean} on average, and “{token}”"
        template += and_others(top, "token") + " most, by {most}."
    elif causal:
        template = "Outputs changed by {mean} even without positions: a model that looks only left sees order anyway."
    elif windows:
        template = (
            "Outputs changed by {mean} even without positions: a local layer sees only near tokens, and those changed."
        )
    else:
        template = "Outputs changed by {mean} on average. Without positions, that is rounding that the layers enlarged."
    return reading(template, token=encoded.labels[top[0]], mean=percent(changes.mean().item()), most=percent(largest))


def read_sliding_window(sliding_window: int) -> Reading:
    return reading("In a longer text it could: its local layers reach {reach}.", reach=counted(sliding_window, "token"))


# The view


def show_shuffle(view: View, model: Model, text: str, pair: str, switch_label: str, control_row: Box) -> None:
    with control_row:
        positions, seed = (
            view.switch(switch_label, "positions", default=not model.is_native),
            view.settings.number("seed", 0, 0, SEEDS - 1),
        )
        view.button("Shuffle again", {"seed": (seed + 1) % SEEDS})
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    default = longest_word_token(encoded, split=False)
    token = (
        default if (chosen := selection.selected_position(view, "token", encoded.tokens, default)) is None else chosen
    )
    result = view.compute(shuffle_words, model, text, pair, seed, positions)
    view.about["positions"] = "positions on" if positions else "positions off"
    order, changes, choose = result.order, result.changes.tolist(), selection.token_click_handler(view)

    colours = (view.palette.segment_a, view.palette.segment_b)
    row = [
        Chip(
            encoded.labels[old],
            above=f"{old} → {new}",
            below=format_change(changes[old]),
            colour="" if encoded.special[old] else colours[encoded.segments[old]],
            chosen=old == token,
            hover=f"from place {old} to {new}; its output changed by {percent(changes[old], 2)}",
        )
        for new, old in enumerate(order)
    ]
    view.explain(view.prose["Shuffle"])
    chips(view, row, "shuffled", "The shuffled tokens", lambda new: choose(order[new]), height=132)
    rows = {
        "Output<br>as typed": result.original,
        "Output<br>shuffled": result.shuffled,
        "Difference": result.difference,
    }
    figure = strip_chart(
        [VectorStrip(*one) for one in rows.items()], encoded.labels, token, 0, view.palette, height=260
    )
    view.chart(figure, "shuffle", "Each token's output before and after the shuffle, and the difference")
    windows = window_reveals_order(model.config, len(encoded))
    sentence, config = read_shuffle(result, encoded, positions, model.config.causal, windows), model.config
    if config.sliding_layers and sentence.template.endswith(ORDER_BLIND):
        sentence = joined(sentence, read_sliding_window(config.sliding_window))
    view.read(sentence)
    moves = [(encoded.labels[old], old, new, changes[old]) for new, old in enumerate(order)]
    view.data("How much each output changed", pd.DataFrame(moves, columns=["token", "from", "to", "change"]))
    view.code(shuffle_words, shuffled_order, without_positions, formula=CHANGE_FORMULA)
    show_prose(view, "Why attention is blind to order")
    view.notes("More about this experiment")
