"""The experiment: does the model notice when its words are shuffled?"""

import pandas as pd

from bertviz_core.analysis.pretokenization import longest_word_token
from bertviz_core.api import Model
from bertviz_core.figures.strips import VectorStrip, strip_chart
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.wording import joined, percent
from pages.positions import readings
from pages.positions.absolute import shuffle_words, shuffled_order, window_reveals_order, without_positions

SEEDS = 1_000_000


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
            below=readings.format_change(changes[old]),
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
    sentence, config = readings.read_shuffle(result, encoded, positions, model.config.causal, windows), model.config
    if config.sliding_layers and sentence.template.endswith(readings.ORDER_BLIND):
        sentence = joined(sentence, readings.read_sliding_window(config.sliding_window))
    view.read(sentence)
    moves = [(encoded.labels[old], old, new, changes[old]) for new, old in enumerate(order)]
    view.data("How much each output changed", pd.DataFrame(moves, columns=["token", "from", "to", "change"]))
    view.code(shuffle_words, shuffled_order, without_positions, formula=readings.CHANGE_FORMULA)
    show_prose(view, "Why attention is blind to order")
    view.notes("More about this experiment")
