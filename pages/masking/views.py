"""The Masking lesson's views: two of one hidden token, and four of whole draws of masks."""

from typing import NamedTuple

import pandas as pd

from bertviz_core.analysis.tasks.fill_mask import prediction_for, prediction_table, top_predictions_with_ties
from bertviz_core.analysis.tasks.masking import mask_table, sample_masks
from bertviz_core.api import Model
from bertviz_core.exercises import bert
from bertviz_core.figures.predictions import prediction_bars
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MASK_ACTIONS, UNTOUCHED, MaskingConfig
from bertviz_core.ui.training.masking_comparison import masking_comparison
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.picker import require_head
from bertviz_core.wording import joined, number, reading
from pages.masking import draws, masked_token, readings
from pages.masking.figures import (
    CHOSEN_FATES,
    epoch_grid,
    fate_colours,
    fate_flow,
    loss_bars,
    loss_curve,
    running_shares,
)

HEIGHT = 160
GRADIENT_STEP_FORMULA = (
    r"\text{loss} = -\ln P(\text{original}) \qquad w \leftarrow w - \eta \, \frac{\partial\,\text{loss}}{\partial w}"
)
MAX_DRAWS, MAX_EPOCHS, MAX_BARS = 1000, 40, 8
MAX_DRAWN_TOKENS = 60
BLANK = "\N{NO-BREAK SPACE}"  # keeps a chip's three lines level with its neighbours'
FLOW_TITLE = "From all tokens to the chosen ones: masked, random or kept"


def _chosen_token(view: View, model: Model, encoded: Encoded, easy: bool) -> int:
    if (default := masked_token.token_to_hide(model, encoded, easy)) is None:
        view.notice(readings.why_none_chosen(MaskingConfig(), ordinary=0))
        raise StopPage
    is_maskable = draws.maskable(model, encoded)
    names = {at: f"Hide “{label}” (token {at})" for at, label in enumerate(encoded.labels) if is_maskable[at]}
    at = selection.selected_position(view, "token", encoded.tokens, default)
    if at is not None and at not in names:
        view.settings.put(token=None)
        view.settings.notify(f"Token {at} is a special one, and those are never hidden.")
    at = at if at in names else default
    options = {"choices": names, "label_visibility": "collapsed", "width": 260}
    return view.control(
        "menu", "The token to hide", "token", at, selection.token_click_handler(view, steps=None), **options
    )


def show_training(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=False)
        step = view.settings.number("steps", 0, 0, masked_token.TRAINING_STEPS)
        if step < masked_token.TRAINING_STEPS:
            view.button("Take a gradient step", {"steps": step + 1}, "primary")
        if step:
            view.button("Back to the start", {"steps": None})
    descent = view.compute(masked_token.gradient_descent, model, encoded, at)
    row = descent.probabilities[step]
    top, original = (
        top_predictions_with_ties(model.tokenizer, row, 4),
        prediction_for(model.tokenizer, row, encoded.ids[at]),
    )
    left, right = view.columns(1, 1, gap="medium")
    with left:
        view.heading(f"Predict: {readings.context(encoded, at, model.tokenizer.special.mask, 4)}")
        view.chart(prediction_bars(top, original, view.palette, 1), "practice", "The predictions for the hidden token")
    with right:
        view.heading("Measure the loss, then update")
        view.chart(loss_curve(descent.losses, step, view.palette, HEIGHT), "descent", "The loss after each step")
    view.read(readings.training(descent, step, original))
    columns = {"probability": descent.probabilities[:, original.token_id].tolist(), "loss": descent.losses}
    table = pd.DataFrame(columns | {"one parameter": descent.watched_parameter}).rename_axis("step").reset_index()
    view.data("Each gradient step", table)
    view.code(masked_token.gradient_descent, formula=GRADIENT_STEP_FORMULA)


def show_fates(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=True)
        view.link("Train such a pair of toys yourself", "pretrain", part="split")
    fates, tokenizer = view.compute(masked_token.fate_losses, model, encoded, at), model.tokenizer
    *columns, last = view.columns(1, 1, 1, 1.6)
    shown = {}
    for column, fate, token, row, loss in zip(
        columns, CHOSEN_FATES, fates.shown, fates.probabilities, fates.losses, strict=True
    ):
        top, original = top_predictions_with_ties(tokenizer, row, 3), prediction_for(tokenizer, row, encoded.ids[at])
        shown[fate] = [*top, original]
        with column, view.group():
            view.heading(f"{fate.capitalize()}: loss {number(loss)}")
            view.plain(readings.context(encoded, at, token, 1))
            view.chart(
                prediction_bars(top, original, view.palette, 1), f"fate_{fate}", f"The predictions when it is {fate}"
            )
    with last, view.group():
        view.heading("Two toy BERTs (recordings)")
        comparison = masking_comparison(view, HEIGHT + 56)
    view.read(joined(reading("Two toy BERTs were trained alike, but for the masking."), comparison))
    view.data("The loss in each case", pd.DataFrame({"fate": CHOSEN_FATES, "shown": fates.shown, "loss": fates.losses}))
    view.data("The predictions in each case", prediction_table("fate", shown))
    view.code(bert.mask_tokens, bert.pretraining_loss)


class MaskingSetup(NamedTuple):
    model: Model
    encoded: Encoded
    masking: MaskingConfig
    seed: int

    @property
    def n_maskable(self) -> int:
        return sum(draws.maskable(self.model, self.encoded))

    @property
    def n_to_choose(self) -> int:
        return draws.mask_count(self.encoded, self.masking)


def show_draw(view: View, setup: MaskingSetup, count: int) -> None:
    table, colours = view.compute(mask_table, *setup), fate_colours(view.palette)
    maskable = draws.maskable(setup.model, setup.encoded)
    row = [
        Chip(label, BLANK, BLANK, hover="untouched: no loss" if maskable[at] else "special: never chosen")
        if fate == MASK_ACTIONS[UNTOUCHED]
        else Chip(shown, label, fate, colours[fate], 1, hover=f"{fate}: the loss asks for “{label}” here")
        for at, (label, shown, fate) in enumerate(zip(setup.encoded.labels, table.shown, table.fate, strict=True))
    ]
    chips(view, row, "draw", "The text after masking", height=212)
    view.data("Each token's masking", table)

    counts = [int((table.fate == fate).sum()) for fate in MASK_ACTIONS]
    if not any(counts[1:]):
        return view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    left, right = view.columns(3, 2, gap="medium")
    with left:
        view.chart(fate_flow(counts, view.palette, 160), "flow", FLOW_TITLE)
    with right:
        view.read(readings.one_draw(counts, setup.n_to_choose, setup.n_maskable))
        return view.caption("Filled tokens are chosen. Top: the original. Middle: the model's input. Bottom: the case.")


def show_epochs(view: View, setup: MaskingSetup, count: int) -> None:
    dynamic = view.choices("Masks", "masks", {"fresh": "Dynamic masking", "fixed": "Static masking"}) == "fresh"
    fates, labels = view.compute(sample_masks, *setup, MAX_EPOCHS).actions[:count], setup.encoded.labels
    these, those = (draws.over_epochs(fates, kind) for kind in (dynamic, not dynamic))
    figure = epoch_grid(these[:, :MAX_DRAWN_TOKENS], labels[:MAX_DRAWN_TOKENS], view.palette, 285)
    view.chart(figure, "epochs", "Which tokens were chosen in each epoch")
    if len(labels) > MAX_DRAWN_TOKENS:
        view.caption(f"The chart shows the first {MAX_DRAWN_TOKENS} of {len(labels):,} tokens. Export has them all.")
    view.read(readings.epochs(count, dynamic, draws.coverage(these)[-1], draws.coverage(those)[-1], setup.n_maskable))
    columns = {f"epoch {number}": [MASK_ACTIONS[fate] for fate in row] for number, row in enumerate(these.tolist(), 1)}
    view.data("Each token's masking in each epoch", pd.DataFrame({"token": labels, **columns}))


def show_tally(view: View, setup: MaskingSetup, count: int) -> None:
    counts = draws.cumulative_counts(view.compute(sample_masks, *setup, MAX_DRAWS).actions[:count])
    totals = counts[-1].tolist()
    left, right = view.columns(3, 2, gap="medium")
    with left:
        view.chart(fate_flow(totals, view.palette, 300), "flow", FLOW_TITLE)
    with right:
        figure = running_shares(draws.fate_shares(counts), setup.masking.split, MAX_DRAWS, view.palette, 300)
        view.chart(figure, "settling", "The running shares of masked, random and kept")
    if any(totals[1:]):
        view.read(readings.many_draws(totals, count, setup.masking.rate, setup.n_to_choose, setup.n_maskable))
    else:
        view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    table = pd.DataFrame(counts.numpy(), pd.RangeIndex(1, count + 1, name="draw"), MASK_ACTIONS)
    view.data("The running counts", table.reset_index())


def show_strategies(view: View, setup: MaskingSetup, count: int) -> None:
    require_head(view, setup.model, "lm_head")
    tables = view.compute(draws.mlm_losses_by_strategy, *setup)
    if not (chosen := max(map(len, tables.values()))):
        return view.notice(readings.why_none_chosen(setup.masking, setup.n_maskable))
    longest = max(table["loss"].head(MAX_BARS).max() for table in tables.values())
    by_sentence = view.fold("What if one roll decided for the whole sentence?")
    with by_sentence:
        view.read(readings.by_sentence(list(tables.values())[-1]))
    places = [*view.columns(1, 1, 1), by_sentence]
    for slot, (column, (name, table)) in enumerate(zip(places, tables.items(), strict=True)):
        with column:
            view.heading(readings.strategy_title(name, table))
            view.chart(loss_bars(table.head(MAX_BARS), longest, view.palette), f"strategy_{slot}", f"Losses: {name}")
    view.read(readings.strategies(*list(tables.values())[:-1]))
    if chosen > MAX_BARS:
        view.caption(f"These are the first {MAX_BARS} of {chosen}.")
    with view.fold("Every chosen position, as a table"):
        return view.table("Every chosen position", pd.concat(tables, names=["strategy"]).reset_index(level=0))
