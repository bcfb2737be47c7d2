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
from bertviz_core.ui.masking import readings
from bertviz_core.ui.page import fold
from bertviz_core.ui.picker import need_head
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice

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


def _ordinary(model: Model, setup: Setup) -> int:
    return sum(analysis.choosable(model, setup.encode(model)))


def _why_none(model: Model, setup: Setup) -> str:
    return readings.why_none(setup.masking, _ordinary(model, setup))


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
        read_out(readings.one_draw(counts, asked, _ordinary(model, setup)))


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
    covered, other = (analysis.coverage(analysis.over_epochs(fates, kind))[-1] for kind in (fresh, not fresh))
    read_out(readings.epochs(count, fresh, covered, other, _ordinary(model, setup)))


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
    if not any(totals[1:]):
        notice(_why_none(model, setup))
        return
    asked = analysis.budget(setup.encode(model), setup.masking)
    read_out(readings.many_draws(totals, count, setup.masking.rate, asked, _ordinary(model, setup)))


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
            read_out(readings.strategy_title(name, table))
            show(loss_bars(table.head(MOST_BARS), longest, palette()), f"strategy_{slot}", f"Losses: {name}")
    read_out(readings.strategies(own, masked, random, by_sentence))
    with fold("Every chosen position, as a table"):
        st.dataframe(pd.concat(tables, names=["strategy"]).reset_index(level=0), hide_index=True)
