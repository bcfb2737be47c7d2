"""A mask's top predictions, without its right-hand side, beside GPT-2, and the logit lens."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from bertviz_core.analysis.tasks import fill_mask
from bertviz_core.analysis.tasks.fill_mask import (
    TokenPrediction,
    prediction_for,
    prediction_table,
    top_predictions_with_ties,
)
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import GPT_MODEL
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.predictions import prediction_bars
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.mask_tokens import MASK_SPELLINGS
from bertviz_core.ui import predicting
from bertviz_core.ui.parts import Box
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from pages.fill_mask import readings
from pages.fill_mask.cloze import (
    Cloze,
    continuation_prob,
    logit_lens,
    next_token_probs,
    probs_by_context,
    reveal_steps,
    text_before,
    truncate_after,
    words_after,
)
from pages.fill_mask.figures import logit_lens_grid, logit_lens_ranks, rank_probability_plot, reveal_lines

T = TypeVar("T")

NO_TOKEN = -1  # the id of a word that is spelled in several tokens
MAX_PANELS = 4  # masks
MAX_QUICK_PASSES = 2  # more wait their turn as a long job
Panel = tuple[list[TokenPrediction], TokenPrediction | None]  # the top predictions, and the tracked word


@dataclass(frozen=True)
class MaskedInput:
    model: Model
    cloze: Cloze
    encoded: Encoded
    probs_by_mask: Mapping[int, Tensor]  # each mask's probabilities, by position
    focus: int  # the position of the mask that is looked at
    tracked: Mapping[int, int | None]  # for each mask, the id of the word that was named or hidden

    def panel(self, probabilities: Tensor, count: int, position: int | None = None) -> Panel:
        tokenizer, token_id = self.model.tokenizer, self.tracked[self.focus if position is None else position]
        tracked = None if token_id is None else prediction_for(tokenizer, probabilities, token_id)
        return top_predictions_with_ties(tokenizer, probabilities, count), tracked

    def tracks(self, rows: Sequence[Tensor], token_ids: Iterable[int]) -> list[list[TokenPrediction]]:
        """How those tokens, and the tracked one, stand in each row."""
        wanted = [token for token in dict.fromkeys([*token_ids, self.tracked[self.focus]]) if token is not None]
        return [[prediction_for(self.model.tokenizer, probs, token) for probs in rows] for token in wanted]

    def masked_texts(self) -> list[str]:
        """As they were typed, with a blank for each piece of a hidden word."""
        encoded, texts = self.encoded, list(self.encoded.texts)
        for at in reversed([at for at, word in enumerate(encoded.words) if word in self.cloze.masked_words]):
            side, (start, end) = min(encoded.segments[at], len(texts) - 1), encoded.spans[at]
            space = " " if texts[side][start:end].startswith(" ") else ""
            texts[side] = f"{texts[side][:start]}{space}[MASK]{texts[side][end:]}"
        return texts

    def prediction(self) -> Prediction:
        probs, tokenizer = self.probs_by_mask[self.focus], self.model.tokenizer
        mask = f"mask {list(self.probs_by_mask).index(self.focus) + 1}" if len(self.probs_by_mask) > 1 else "the mask"
        return predicting.of_word(
            f"Which word will the model put behind {mask}?",
            [(guess.token, guess.probability) for guess in fill_mask.top_predictions(tokenizer, probs, 10)],
            tokenizer,
            lambda token_id: float(probs[token_id]),
            fill_mask.has_leading_space(self.encoded, self.focus),
            self.masked_texts() if self.cloze.masked_words else (),
        )


def compute_or_queue(view: View, passes: int, function: Callable[..., T], *args: Hashable) -> T:
    """A causal model takes a pass for each mask, so a short text can be long work."""
    return (
        view.compute_long("Filling the masks", function, *args)
        if passes > MAX_QUICK_PASSES
        else view.compute(function, *args)
    )


def _bars(view: View, panels: Mapping[str, Panel], columns: Sequence[Box], titled: bool = True) -> None:
    """Side by side, on one scale."""
    longest = max(top[0].probability for top, _ in panels.values())
    for slot, (column, (title, panel)) in enumerate(zip(columns, panels.items(), strict=False)):
        with column:
            if titled:
                view.heading(title)
            view.chart(
                prediction_bars(*panel, view.palette, longest), f"guesses_{slot}", f"The likeliest tokens. {title}"
            )
    view.data(
        "The likeliest tokens", prediction_table("input", {name: [*top, its] for name, (top, its) in panels.items()})
    )


def show_top_predictions(view: View, masked: MaskedInput) -> None:
    masks, probs = list(masked.probs_by_mask), masked.probs_by_mask[masked.focus]
    start, several = masks.index(masked.focus) // MAX_PANELS * MAX_PANELS, len(masks) > 1
    panels = {
        f"Mask {number}: {readings.context(masked.encoded, at, 1, 1).strip('… ')}": masked.panel(
            masked.probs_by_mask[at], 10, at
        )
        for number, at in enumerate(masks[start : start + MAX_PANELS], start + 1)
    }
    columns = view.columns(*[1] * max(2, len(panels)))
    _bars(view, panels, columns, titled=several)
    if len(panels) == 1:
        (first,), tracked = masked.panel(probs, 1)
        figure = rank_probability_plot(probs, tracked or first, tracked is not None, view.palette, 316)
        with columns[1]:
            view.chart(figure, "tail", "The probability of every token, by its rank")
    number = masks.index(masked.focus) + 1 if several else None
    view.read(readings.top_prediction(masked.model.tokenizer, probs, masked.tracked[masked.focus], number))


def show_both_sides(view: View, masked: MaskedInput) -> None:
    model, encoded, focus = masked.model, masked.encoded, masked.focus
    if not (right := words_after(encoded, focus)):
        view.notice(
            "No word follows this mask, so there is no right-hand side to hide. Type some, or mask an earlier word."
        )
        show_top_predictions(view, masked)
        return
    with view.group("sides"):
        *columns, last = view.columns(6, 7, 8)
    with last, view.group() as third:
        count = view.slider("Right-hand words revealed", "reveal", 0, 0, len(right))
    with view.further_settings():
        stop = view.switch("End the cut text with a full stop", "stop", True)

    steps, whole = reveal_steps(encoded, focus), masked.probs_by_mask[focus]
    rows = [*view.compute_long("Revealing the words", probs_by_context, model, masked.cloze, focus, steps, stop), whole]
    if count in steps or count == len(right):
        partial, now = rows[min(count, len(steps))], float(min(count, len(steps)))
    else:
        partial, now = view.compute(probs_by_context, model, masked.cloze, focus, (count,), stop)[0], len(steps) - 0.5
    cut = truncate_after(model.tokenizer, encoded, focus, count, stop)
    sides = [(readings.side_name(count), cut, partial), ("Both sides", encoded, whole)]
    _bars(
        view,
        {f"{name}: {readings.context(seen, focus)}": masked.panel(probs, 6) for name, seen, probs in sides},
        columns,
    )

    words = encoded.join_words(encoded.labels)
    names = ["(none)", *(words[encoded.words[pieces[0]]] for pieces in right[: len(steps) - 1]), "(all)"]
    tracks = masked.tracks(
        rows, [top_predictions_with_ties(model.tokenizer, probs, 1)[0].token_id for probs in (whole, rows[0])]
    )
    with third:
        figure = reveal_lines(names, tracks, masked.tracked[focus], now, view.palette, 240)
        view.chart(figure, "reveal", "Probabilities as the right-hand words are revealed")
    view.read(readings.both_sides(model.tokenizer, partial, whole, masked.tracked[focus], count))
    by_count = dict(zip([*steps, len(right)], zip(*tracks, strict=True), strict=True))
    view.data("Probabilities as words are revealed", prediction_table("words revealed", by_count))


def show_beside_gpt(view: View, masked: MaskedInput) -> None:
    view.model_settings = ()  # loading the second model must not reset the first one's settings
    model, focus, gpt = masked.model, masked.focus, current_model(view, "writer", GPT_MODEL)
    if not gpt.is_causal_lm:
        raise ExplorerError(f"{gpt.name} does not write left to right. Leave “writer” out of the link.")
    before, whole = text_before(masked.encoded, focus, masked.cloze.masked_words), masked.probs_by_mask[focus]
    passes = 1 + len(MASK_SPELLINGS.findall(before))
    gpt_probs = compute_or_queue(view, passes, next_token_probs, gpt, before)
    cut = view.compute(probs_by_context, model, masked.cloze, focus, (0,), True)[0]

    (top, tracked), gpt_top = masked.panel(whole, 7), top_predictions_with_ties(gpt.tokenizer, gpt_probs, 7)
    watched = tracked or top[0]
    word = watched.token.removeprefix("##") or watched.token
    pieces = tuple(fill_mask.token_ids_of(gpt.tokenizer, word, spaced=bool(before) and word == watched.token))
    gpt_guess = prediction_for(gpt.tokenizer, gpt_probs, pieces[0]) if len(pieces) == 1 else None
    if 1 < len(pieces) < gpt.tokenizer.max_tokens:
        prob = compute_or_queue(view, passes, continuation_prob, gpt, before, pieces)
        gpt_guess = TokenPrediction(NO_TOKEN, watched.token, prob, 1 + int((gpt_probs > prob).sum()))
    panels = {
        f"{gpt.name}: trained left to right": (gpt_top, gpt_guess),
        f"{model.name}: left only": (
            top_predictions_with_ties(model.tokenizer, cut, 7),
            prediction_for(model.tokenizer, cut, watched.token_id),
        ),
        f"{model.name}: both sides": (top, watched),
    }
    _bars(view, panels, view.columns(1, 1, 1))
    view.read(readings.beside_gpt(gpt_probs, gpt_top[0], gpt_guess, whole, watched, len(pieces)))


def show_logit_lens(view: View, masked: MaskedInput) -> None:
    tokenizer, tracked = masked.model.tokenizer, masked.tracked[masked.focus]
    generated = tuple(
        int(probs.argmax())
        for at, probs in masked.probs_by_mask.items()
        if at < masked.focus and masked.model.is_causal_lm
    )
    rows = view.compute(logit_lens, masked.model, masked.cloze, masked.focus, generated)
    tops = [top_predictions_with_ties(tokenizer, probs, 4) for probs in rows]
    tracks = masked.tracks(list(rows), [guess.token_id for guess in tops[-1][:2]])
    left, right = view.columns(3, 2)
    with left:
        view.chart(logit_lens_grid(tops, view.palette), "layer_grid", "The top predictions after each layer")
    with right:
        figure = logit_lens_ranks(tracks, tracked, rows.shape[1], view.palette)
        view.chart(figure, "layer_ranks", "The ranks of the final predictions after each layer")
    view.read(readings.logit_lens(tokenizer, rows, tracked))
    shown = {layer: [*top, *(track[layer] for track in tracks)] for layer, top in enumerate(tops)}
    view.data("The predictions after each layer", prediction_table("layer", shown))
