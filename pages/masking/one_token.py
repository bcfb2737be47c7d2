"""Two views of one hidden token: training on it, and its three fates."""

import pandas as pd

from bertviz_core.analysis import learning
from bertviz_core.analysis.fill_mask import guess_table, ranked, standing
from bertviz_core.analysis.masking import choosable
from bertviz_core.api import Model
from bertviz_core.figures.fill_mask import guess_bars
from bertviz_core.figures.learning import lazy_bars, loss_so_far
from bertviz_core.figures.masking import CHOSEN_FATES
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.masking import Masking
from bertviz_core.ui import selection
from bertviz_core.ui.view import PageEnds, View
from bertviz_core.wording import number
from pages.masking import readings

HEIGHT = 160
NUDGE = (
    r"\text{loss} = -\ln P(\text{original}) \qquad w \leftarrow w - \eta \, \frac{\partial\,\text{loss}}{\partial w}"
)


def _chosen_token(view: View, model: Model, encoded: Encoded, easy: bool) -> int:
    if (usual := learning.token_to_hide(model, encoded, easy)) is None:
        view.notice(readings.why_none(Masking(), ordinary=0))
        raise PageEnds
    free = choosable(model, encoded)
    names = {at: f"Hide “{label}” (token {at})" for at, label in enumerate(encoded.labels) if free[at]}
    at = selection.position(view, "token", encoded.tokens, usual)
    if at is not None and at not in names:
        view.settings.put(token=None)
        view.settings.tell(f"Token {at} is a special one, and those are never hidden.")
    at = at if at in names else usual
    options = {"choices": names, "label_visibility": "collapsed", "width": 260}
    return view.control("menu", "The token to hide", "token", at, selection.chooser(view, steps=None), **options)


def training(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=False)
        step = view.settings.number("steps", 0, 0, learning.TRAINING_STEPS)
        if step < learning.TRAINING_STEPS:
            view.button("Take a training step", {"steps": step + 1}, "primary")
        if step:
            view.button("Back to the start", {"steps": None})
    found = view.compute(learning.practise, model, encoded, at)
    row = found.probabilities[step]
    top, original = ranked(model.tokenizer, row, 4), standing(model.tokenizer, row, encoded.ids[at])
    left, right = view.columns(1, 1, gap="medium")
    with left:
        view.heading(f"Guess: {readings.around(encoded, at, model.tokenizer.special.mask, 4)}")
        view.chart(guess_bars(top, original, view.palette, 1), "practice", "The guesses for the hidden token")
    with right:
        view.heading("Measure the loss, then nudge")
        view.chart(loss_so_far(found.losses, step, view.palette, HEIGHT), "descent", "The loss after each step")
    view.read(readings.training(found, step, original))
    columns = {"probability": found.probabilities[:, original.token_id].tolist(), "loss": found.losses}
    table = pd.DataFrame(columns | {"one parameter": found.watched}).rename_axis("step").reset_index()
    view.data("Each training step", table)
    view.code(learning.practise, formula=NUDGE)


def fates(view: View, model: Model, encoded: Encoded) -> None:
    with view.row():
        at = _chosen_token(view, model, encoded, easy=True)
        view.link("On Pre-train, see a model trained each way", "pretrain", part="split")
    found, tokenizer = view.compute(learning.three_fates, model, encoded, at), model.tokenizer
    *columns, last = view.columns(1, 1, 1, 1.1)
    shown = {}
    for column, fate, token, row, loss in zip(
        columns, CHOSEN_FATES, found.shown, found.probabilities, found.losses, strict=True
    ):
        top, original = ranked(tokenizer, row, 3), standing(tokenizer, row, encoded.ids[at])
        shown[fate] = [*top, original]
        with column, view.group():
            view.heading(f"{fate.capitalize()}: loss {number(loss)}")
            view.plain(readings.around(encoded, at, token, 1))
            view.chart(guess_bars(top, original, view.palette, 1), f"fate_{fate}", f"The guesses when it is {fate}")
    with last:
        view.chart(lazy_bars(found, view.palette, HEIGHT + 36), "lazy", "The mean loss of the model and of a lazy twin")
    view.read(readings.lazy_twin(found))
    losses = {"fate": CHOSEN_FATES, "shown": found.shown, "loss": found.losses, "lazy twin's loss": found.lazy_losses}
    view.data("The loss at each fate", pd.DataFrame(losses))
    view.data("The guesses at each fate", guess_table("fate", shown))
    view.code(learning.three_fates, learning.ThreeFates)
