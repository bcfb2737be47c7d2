"""Training on the next token: under the causal mask, one pass makes a prediction at every position."""

import math

import pandas as pd
import torch

from bertviz_core.analysis.tasks.generation import encode_prompt
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.model.attention import make_attn_mask
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.scored_text import ColourScale, max_magnitude, scored_text, words_of
from bertviz_core.ui.widgets.sentences import notation_caption
from bertviz_core.wording import counted, format_prob, number
from pages.write import readings
from pages.write.controls import check_prompt
from pages.write.staircase import Stair, require_decoder_only, show_staircase

MAX_STAIRS = 11
COLUMNS = ("What each position may see", "True next token", "Its probability", "Loss", "Top guess")
LEGEND = {"new": "seen", "hidden": "hidden by the causal mask"}
FORMULA = r"\text{loss} = \frac{1}{n - 1} \sum_{t=2}^{n} -\ln p(\text{token}_t \mid \text{the tokens before it})"


@torch.no_grad()
def next_token_losses(model: Model, encoded: Encoded) -> pd.DataFrame:
    """A row for each token but the first: token, probability, loss, guess."""
    logits = model.network.lm_logits(model.run([encoded]))[0, :-1]  # the logits at t are for the token at t + 1
    logits, targets = model.check_finite(logits).cpu(), torch.tensor(encoded.ids[1:])
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none").double()
    guesses = list(map(model.tokenizer.label, logits.argmax(dim=1).tolist(), encoded.ids))
    columns = {"probability": (-losses).exp().numpy(), "loss": losses.numpy(), "guess": guesses}
    return pd.DataFrame({"token": encoded.labels[1:], **columns})


def show_training(view: View, model: Model, text: str) -> None:
    require_decoder_only(view, model)
    check_prompt(view, model, text, chat=False)
    if len(encoded := encode_prompt(model, text, chat=False)) < 2:
        raise TextError("One token has no next token to predict. Type a few words.")
    table = view.compute(next_token_losses, model, encoded)
    stairs = [
        Stair(seen, 0, token, probability, (format_prob(probability), number(loss), guess))
        for seen, (token, probability, loss, guess) in enumerate(table[:MAX_STAIRS].to_numpy().tolist(), 1)
    ]
    show_staircase(view, "A prediction at every position", encoded.labels[: len(stairs)], stairs, COLUMNS, LEGEND)
    view.read(readings.training_loss(table, math.log(model.config.vocab_size)))
    if len(table) > MAX_STAIRS:
        view.caption(
            f"The rows are the first {MAX_STAIRS} of {counted(len(table), 'prediction')}. Here are all, by word."
        )
        losses = encoded.word_totals(torch.tensor([0.0, *table.loss]))
        losses[0] = losses[0] if len(encoded.word_positions[0]) > 1 else math.nan  # nothing predicts the first token
        scale = ColourScale("loss", max_magnitude(losses), view.palette.series[1])
        scored_text(view, {"": words_of(encoded, losses, scale)}, "losses", "Each word's loss")
    view.formula(FORMULA)
    notation_caption(view, model, [*encoded.labels[: MAX_STAIRS + 1], *table.guess[:MAX_STAIRS]])
    view.data("Next-token losses", table)
    show_prose(view, "The text is its own answer key", "The same mask makes writing cheap")
    view.link("See the KV cache at work", "write", view="cache")
    view.code(next_token_losses, make_attn_mask)
