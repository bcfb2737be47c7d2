"""Two views of one hidden token: training on it, and its three fates."""

import pandas as pd

from bertviz_core.analysis import learning
from bertviz_core.analysis.fill_mask import prediction_table, top_predictions_with_ties, prediction_for
from bertviz_core.analysis.masking import maskable
from bertviz_core.api import Model
from bertviz_core.figures.fill_mask import prediction_bars
from bertviz_core.figures.learning import lazy_baseline_bars, loss_curve
from bertviz_core.figures.masking import CHOSEN_FATES
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import MaskingConfig
from bertviz_core.ui import selection
from bertviz_core.ui.view import StopPage, View
from bertviz_core.wording import number
from pages.masking import readings

HEIGHT = 160
GRADIENT_STEP_FORMULA = (
    r"\text{loss} = -\ln P(\text{original}) \qquad w \leftarrow w - \eta \, \frac{\partial\,\text{loss}}{\partial w}"
)


def _chosen_token(view: View, model: Model, encoded: Encoded, easy: bool) -> int:
    if (default := learning.token_to_hide(model, encoded, easy)) is None:
        view.notice(readings.why_none_chosen(MaskingConfig(), ordinary=0))
        raise StopPage
    is_maskable = maskable(model, encoded)
    names = {at: f"Hide “{label}” (token {at})" for at, label in enumerate(encoded.labels) if is_maskable[at]}
    at = selection.selected_position(view, "token", encoded.tokens, default)
    if at is not None and at not in names:
        view.settings.put(token=None)
        view.settings.notify(f"Token {at} is a special one, and those are never hidden.")
    at = at if at in names else default
    options = {"choices": names, "label_visibility": "collapsed", "width": 260}
    return view.control("menu", "The token to hide", "token", at, selection.token_click_handler(view, steps=None), **options)


def show_training(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=False)
        step = view.settings.number("steps", 0, 0, learning.TRAINING_STEPS)
        if step < learning.TRAINING_STEPS:
            view.button("Take a training step", {"steps": step + 1}, "primary")
        if step:
            view.button("Back to the start", {"steps": None})
    descent = view.compute(learning.gradient_descent, model, encoded, at)
    row = descent.probabilities[step]
    top, original = top_predictions_with_ties(model.tokenizer, row, 4), prediction_for(model.tokenizer, row, encoded.ids[at])
    left, right = view.columns(1, 1, gap="medium")
    with left:
        view.heading(f"Guess: {readings.context(encoded, at, model.tokenizer.special.mask, 4)}")
        view.chart(prediction_bars(top, original, view.palette, 1), "practice", "The guesses for the hidden token")
    with right:
        view.heading("Measure the loss, then nudge")
        view.chart(loss_curve(descent.losses, step, view.palette, HEIGHT), "descent", "The loss after each step")
    view.read(readings.training(descent, step, original))
    columns = {"probability": descent.probabilities[:, original.token_id].tolist(), "loss": descent.losses}
    table = pd.DataFrame(columns | {"one parameter": descent.watched_parameter}).rename_axis("step").reset_index()
    view.data("Each training step", table)
    view.code(learning.gradient_descent, formula=GRADIENT_STEP_FORMULA)


def show_fates(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=True)
        view.link("On Pre-train, see a model trained each way", "pretrain", part="split")
    fates, tokenizer = view.compute(learning.fate_losses, model, encoded, at), model.tokenizer
    *columns, last = view.columns(1, 1, 1, 1.1)
    shown = {}
    for column, fate, token, row, loss in zip(
        columns, CHOSEN_FATES, fates.shown, fates.probabilities, fates.losses, strict=True
    ):
        top, original = top_predictions_with_ties(tokenizer, row, 3), prediction_for(tokenizer, row, encoded.ids[at])
        shown[fate] = [*top, original]
        with column, view.group():
            view.heading(f"{fate.capitalize()}: loss {number(loss)}")
            view.plain(readings.context(encoded, at, token, 1))
            view.chart(prediction_bars(top, original, view.palette, 1), f"fate_{fate}", f"The guesses when it is {fate}")
    with last:
        view.chart(lazy_baseline_bars(fates, view.palette, HEIGHT + 36), "lazy", "The mean loss of the model and of a lazy twin")
    view.read(readings.lazy_baseline(fates))
    losses = {"fate": CHOSEN_FATES, "shown": fates.shown, "loss": fates.losses, "lazy twin's loss": fates.lazy_losses}
    view.data("The loss at each fate", pd.DataFrame(losses))
    view.data("The guesses at each fate", prediction_table("fate", shown))
    view.code(learning.fate_losses, learning.FateLosses)
