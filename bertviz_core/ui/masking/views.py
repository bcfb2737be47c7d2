"""Four ways to look at masking: one draw, a draw for each epoch, a thousand draws, and other recipes."""

from typing import NamedTuple

import pandas as pd
import streamlit as st

from bertviz_core.analysis import masking as analysis
from bertviz_core.api import Model
from bertviz_core.figures.masking import epoch_grid, fate_colours, flow, loss_bars, settling
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import FATES, UNTOUCHED, Masked, Masking
from bertviz_core.ui import controls
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.page import fold
from bertviz_core.ui.picker import need_head
from bertviz_core.ui.safe import notice, say

MOST_DRAWS, MOST_EPOCHS, MOST_BARS = 1000, 40, 8
BLANK = "\N{NO-BREAK SPACE}"  # keeps a chip's three lines level with its neighbours'


class Setup(NamedTuple):
    text: str
    pair: str
    masking: Masking
    seed: int

    def encode(self, model: Model) -> Encoded:
        return model.tokenizer.encode(self.text, self.pair, truncate=True)


@remembered
def drawn(model: Model, setup: Setup, count: int) -> Masked:
    return analysis.draw(model, setup.encode(model), setup.masking, setup.seed, count)


@remembered
def scored(model: Model, setup: Setup) -> pd.DataFrame:
    return analysis.score_draw(model, setup.encode(model), setup.masking, setup.seed)


def _why_none(model: Model, setup: Setup) -> str:
    if not any(analysis.choosable(model, setup.encode(model))):
        return "No token was chosen: special tokens never are, and this text has no others. Type a sentence."
    if setup.masking.rate:
        return "No token was chosen: every word has more pieces than the rate allows. Raise the rate."
    return "No token was chosen, so there is no loss and nothing to learn from. Raise the rate."


def one_draw(model: Model, setup: Setup) -> None:
    encoded, result, colours = setup.encode(model), drawn(model, setup, 1), fate_colours(palette())
    items = []
    for label, shown, fate, free in zip(
        encoded.labels,
        result.shown[0].tolist(),
        result.fates[0].tolist(),
        analysis.choosable(model, encoded),
        strict=True,
    ):
        if fate == UNTOUCHED:
            items.append(Chip(label, BLANK, BLANK, hover="untouched: no loss" if free else "special: never chosen"))
        else:
            name = FATES[fate]
            hover = f"{name}: the loss asks for “{label}” here"
            items.append(Chip(model.tokenizer.token(shown), label, name, colours[name], 1, hover=hover))
    st.caption("Each filled token carries loss. Top: the original. Middle: the model's input. Bottom: its fate.")
    chips(items, "draw", "The text after masking", height=212)

    counts = analysis.tally(result.fates)[0].tolist()
    chosen, asked = sum(counts[1:]), analysis.budget(encoded, setup.masking)
    if not chosen:
        notice(_why_none(model, setup))
        return
    picture, reading = st.columns([3, 2], gap="medium", vertical_alignment="center")
    with picture:
        show(flow(counts, palette(), 190), "flow", "From all tokens to the chosen ones and their three fates")
    with reading:
        reason = "whole words had to fit" if setup.masking.whole_word else "special tokens are never chosen"
        say(
            "{chosen} of {total} tokens "
            + ("was chosen" if chosen == 1 else "were chosen")
            + (f" (the rate asks for {asked}, but {reason})" if chosen < asked else "")
            + ": {masked} masked, {random} random and {kept} kept. "
            "The loss asks for the original at every chosen position, not only at the masks.",
            chosen=chosen,
            total=len(encoded),
            **dict(zip(FATES, counts, strict=True)),
        )


def epochs(model: Model, setup: Setup) -> None:
    left, right = st.columns([2, 3], vertical_alignment="center")
    with left:
        choices = {"fresh": "Fresh masks each epoch", "fixed": "Fixed masks"}
        fresh = controls.buttons("Masks", "masks", choices, label_visibility="collapsed") == "fresh"
    with right:
        count = controls.slider("Epochs", "epochs", 10, 1, MOST_EPOCHS)
    encoded, fates = setup.encode(model), drawn(model, setup, MOST_EPOCHS).fates[:count]
    grid = epoch_grid(analysis.over_epochs(fates, fresh), encoded.labels, palette(), 320)
    show(grid, "epochs", "Which tokens were chosen in each epoch")
    say(
        "By epoch {count}, {these} masks have put loss on {covered} of the {total} ordinary tokens; "
        "{those} masks would reach {other}.",
        count=count,
        these="fresh" if fresh else "fixed",
        those="fixed" if fresh else "fresh",
        covered=analysis.coverage(analysis.over_epochs(fates, fresh))[-1],
        other=analysis.coverage(analysis.over_epochs(fates, not fresh))[-1],
        total=sum(analysis.choosable(model, encoded)),
    )


def many_draws(model: Model, setup: Setup) -> None:
    count = controls.slider("Draws", "draws", MOST_DRAWS, 1, MOST_DRAWS)
    counts = analysis.tally(drawn(model, setup, MOST_DRAWS).fates[:count])
    totals, shares = counts[-1].tolist(), analysis.shares(counts)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show(flow(totals, palette(), 300), "flow", "From all tokens to the chosen ones and their three fates")
    with right:
        figure = settling(shares, setup.masking.split, MOST_DRAWS, palette(), 300)
        show(figure, "settling", "The running share of each fate")
    if not (chosen := sum(totals[1:])):
        notice(_why_none(model, setup))
        return
    encoded, why = setup.encode(model), ""
    if chosen < count * analysis.budget(encoded, setup.masking):
        why = " (whole words had to fit)" if setup.masking.whole_word else " (special tokens never are)"
    elif abs(chosen / sum(totals) - setup.masking.rate) >= 0.0005:
        why = f" (each draw takes a whole number: {chosen // count} of {len(encoded)})"
    say(
        "By draw {count}, {rate} of all tokens were chosen" + why + ". Of those, {masked} were masked, {random} "
        "random and {kept} kept, so {overall} of all became a mask.",
        count=f"{count:,}",
        rate=f"{chosen / sum(totals):.1%}",
        overall=f"{totals[1] / sum(totals):.1%}",
        **{fate: f"{share:.1%}" for fate, share in zip(FATES[1:], shares[-1].tolist(), strict=True)},
    )


def other_recipes(model: Model, setup: Setup) -> None:
    need_head(model, "word_head")
    strategies = analysis.strategies(setup.masking)
    tables = {name: scored(model, setup._replace(masking=masking)) for name, masking in strategies}
    own, masked, random, by_sentence = tables.values()
    if own.empty:
        notice(_why_none(model, setup))
        return
    first = f" These are the first {MOST_BARS} of {len(own)}." if len(own) > MOST_BARS else ""
    st.caption(f"Each row reads **original**: what the model sees → its guess.{first}")
    longest = max(table["loss"].head(MOST_BARS).max() for table in tables.values())
    for slot, (column, (name, table)) in enumerate(zip(st.columns(len(tables)), tables.items(), strict=True)):
        with column:
            say("{name} · loss " + f"{table['loss'].mean():.2f}", name=name)
            show(loss_bars(table.head(MOST_BARS), longest, palette()), f"strategy_{slot}", f"Losses: {name}")
    say(
        "The model restores {own} of {total} with this split, {masked} when all are masked and {random} when all are "
        "random. Splitting by sentence, as some tutorials describe it, gave this whole text one fate: {fate}.",
        own=own["right"].sum(),
        total=len(own),
        masked=masked["right"].sum(),
        random=random["right"].sum(),
        fate=by_sentence["fate"][0],
    )
    with fold("Every chosen position, as a table"):
        st.dataframe(pd.concat(tables, names=["strategy"]).reset_index(level=0), hide_index=True)
