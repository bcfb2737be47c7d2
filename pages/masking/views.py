"""Four ways to look at masking. Each is given the number of draws to show."""

from typing import NamedTuple

import pandas as pd

from bertviz_core.analysis import masking as analysis
from bertviz_core.api import Model
from bertviz_core.figures.masking import epoch_grid, fate_colours, fate_flow, loss_bars, running_shares
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MASK_ACTIONS, UNTOUCHED, MaskingConfig
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.picker import require_head
from bertviz_core.ui.view import View
from pages.masking import readings

MAX_DRAWS, MAX_EPOCHS, MAX_BARS = 1000, 40, 8
BLANK = "\N{NO-BREAK SPACE}"  # keeps a chip's three lines level with its neighbours'
FLOW_TITLE = "From all tokens to the chosen ones and their three fates"


class MaskingSetup(NamedTuple):
    model: Model
    encoded: Encoded
    masking: MaskingConfig
    seed: int

    @property
    def n_maskable(self) -> int:
        return sum(analysis.maskable(self.model, self.encoded))

    @property
    def n_to_choose(self) -> int:
        return analysis.mask_count(self.encoded, self.masking)


def show_draw(view: View, setup: MaskingSetup, count: int) -> None:
    table, colours = view.compute(analysis.mask_table, *setup), fate_colours(view.palette)
    maskable = analysis.maskable(setup.model, setup.encoded)
    row = [
        Chip(label, BLANK, BLANK, hover="untouched: no loss" if maskable[at] else "special: never chosen")
        if fate == MASK_ACTIONS[UNTOUCHED]
        else Chip(shown, label, fate, colours[fate], 1, hover=f"{fate}: the loss asks for “{label}” here")
        for at, (label, shown, fate) in enumerate(zip(setup.encoded.labels, table.shown, table.fate, strict=True))
    ]
    chips(view, row, "draw", "The text after masking", height=212)
    view.data("Each token's fate", table)

    counts = [int((table.fate == fate).sum()) for fate in MASK_ACTIONS]
    if not any(counts[1:]):
        return view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    left, right = view.columns(3, 2, gap="medium")
    with left:
        view.chart(fate_flow(counts, view.palette, 160), "flow", FLOW_TITLE)
    with right:
        view.read(readings.one_draw(counts, setup.n_to_choose, setup.n_maskable))
        return view.caption("Filled tokens are chosen. Top: the original. Middle: the model's input. Bottom: its fate.")


def show_epochs(view: View, setup: MaskingSetup, count: int) -> None:
    dynamic = view.choices("Masks", "masks", {"fresh": "Fresh masks each epoch", "fixed": "Fixed masks"}) == "fresh"
    fates, labels = view.compute(analysis.sample_masks, *setup, MAX_EPOCHS).actions[:count], setup.encoded.labels
    these, those = (analysis.over_epochs(fates, kind) for kind in (dynamic, not dynamic))
    view.chart(epoch_grid(these, labels, view.palette, 285), "epochs", "Which tokens were chosen in each epoch")
    view.read(readings.epochs(count, dynamic, analysis.coverage(these)[-1], analysis.coverage(those)[-1], setup.n_maskable))
    columns = {f"epoch {number}": [MASK_ACTIONS[fate] for fate in row] for number, row in enumerate(these.tolist(), 1)}
    view.data("Each token's fate in each epoch", pd.DataFrame({"token": labels, **columns}))


def show_tally(view: View, setup: MaskingSetup, count: int) -> None:
    counts = analysis.cumulative_counts(view.compute(analysis.sample_masks, *setup, MAX_DRAWS).actions[:count])
    totals = counts[-1].tolist()
    left, right = view.columns(3, 2, gap="medium")
    with left:
        view.chart(fate_flow(totals, view.palette, 300), "flow", FLOW_TITLE)
    with right:
        figure = running_shares(analysis.fate_shares(counts), setup.masking.split, MAX_DRAWS, view.palette, 300)
        view.chart(figure, "settling", "The running share of each fate")
    if any(totals[1:]):
        view.read(readings.many_draws(totals, count, setup.masking.rate, setup.n_to_choose, setup.n_maskable))
    else:
        view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    table = pd.DataFrame(counts.numpy(), pd.RangeIndex(1, count + 1, name="draw"), MASK_ACTIONS)
    view.data("The running count of each fate", table.reset_index())


def show_strategies(view: View, setup: MaskingSetup, count: int) -> None:
    require_head(view, setup.model, "lm_head")
    tables = view.compute(analysis.mlm_losses_by_strategy, *setup)
    if not (chosen := max(map(len, tables.values()))):
        return view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    longest = max(table["loss"].head(MAX_BARS).max() for table in tables.values())
    for slot, (column, (name, table)) in enumerate(zip(view.columns(1, 1, 1, 1), tables.items(), strict=True)):
        with column:
            view.heading(readings.strategy_title(name, table))
            view.chart(loss_bars(table.head(MAX_BARS), longest, view.palette), f"strategy_{slot}", f"Losses: {name}")
    view.read(readings.strategies(*tables.values()))
    if chosen > MAX_BARS:
        view.caption(f"These are the first {MAX_BARS} of {chosen}.")
    with view.fold("Every chosen position, as a table"):
        return view.table("Every chosen position", pd.concat(tables, names=["strategy"]).reset_index(level=0))
