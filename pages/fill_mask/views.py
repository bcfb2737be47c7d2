"""Four ways to look at a mask: its top guesses, without its right-hand side, beside GPT-2, and layer by layer."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor

from bertviz_core.analysis import fill_mask
from bertviz_core.analysis.fill_mask import Cloze, Guess, guess_table, ranked, standing
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import GPT_MODEL
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.fill_mask import guess_bars, layer_grid, layer_ranks, long_tail, reveal_lines
from bertviz_core.text.blanks import SPELLINGS
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import predicting
from bertviz_core.ui.parts import Box
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.view import View
from pages.fill_mask import readings

T = TypeVar("T")

SIDE_BY_SIDE = 4  # masks
FEW_PASSES = 2  # more wait their turn as a long job
Panel = tuple[list[Guess], Guess | None]  # the top guesses, and the followed word


@dataclass(frozen=True)
class Puzzle:
    model: Model
    cloze: Cloze
    encoded: Encoded
    found: Mapping[int, Tensor]  # each mask's probabilities, by position
    focus: int  # the position of the mask that is looked at
    followed: Mapping[int, int | None]  # for each mask, the id of the word that was named or hidden

    def panel(self, probabilities: Tensor, count: int, position: int | None = None) -> Panel:
        tokenizer, token_id = self.model.tokenizer, self.followed[self.focus if position is None else position]
        followed = None if token_id is None else standing(tokenizer, probabilities, token_id)
        return ranked(tokenizer, probabilities, count), followed

    def tracks(self, rows: Sequence[Tensor], token_ids: Iterable[int]) -> list[list[Guess]]:
        """How those tokens, and the followed one, stand in each row."""
        wanted = [token for token in dict.fromkeys([*token_ids, self.followed[self.focus]]) if token is not None]
        return [[standing(self.model.tokenizer, row, token) for row in rows] for token in wanted]

    def masked_texts(self) -> list[str]:
        """As they were typed, with a blank for each piece of a hidden word."""
        encoded, texts = self.encoded, list(self.encoded.texts)
        for at in reversed([at for at, word in enumerate(encoded.words) if word in self.cloze.hidden]):
            side, (start, end) = min(encoded.segments[at], len(texts) - 1), encoded.spans[at]
            space = " " * texts[side][start:end].startswith(" ")
            texts[side] = f"{texts[side][:start]}{space}[MASK]{texts[side][end:]}"
        return texts

    def prediction(self) -> Prediction:
        row, tokenizer = self.found[self.focus], self.model.tokenizer
        mask = f"mask {list(self.found).index(self.focus) + 1}" if len(self.found) > 1 else "the mask"
        return predicting.word(
            f"Which word will the model put behind {mask}?",
            [(guess.token, guess.probability) for guess in fill_mask.best(tokenizer, row, 10)],
            tokenizer,
            lambda token_id: float(row[token_id]),
            fill_mask.is_spaced(self.encoded, self.focus),
            self.masked_texts() if self.cloze.hidden else (),
        )


def in_passes(view: View, passes: int, function: Callable[..., T], *args: Hashable) -> T:
    """A model that writes takes a pass for each mask, so a short text can be long work."""
    return view.work("Filling the masks", function, *args) if passes > FEW_PASSES else view.compute(function, *args)


def _bars(view: View, panels: Mapping[str, Panel], columns: Sequence[Box], titled: bool = True) -> None:
    """Side by side, on one scale."""
    longest = max(top[0].probability for top, _ in panels.values())
    for slot, (column, (title, panel)) in enumerate(zip(columns, panels.items(), strict=False)):
        with column:
            if titled:
                view.heading(title)
            view.chart(guess_bars(*panel, view.palette, longest), f"guesses_{slot}", f"The likeliest tokens. {title}")
    view.data("The likeliest tokens", guess_table("input", {name: [*top, its] for name, (top, its) in panels.items()}))


def top_guesses(view: View, puzzle: Puzzle) -> None:
    masks, row = list(puzzle.found), puzzle.found[puzzle.focus]
    start, several = masks.index(puzzle.focus) // SIDE_BY_SIDE * SIDE_BY_SIDE, len(masks) > 1
    panels = {
        f"Mask {number}: {readings.context(puzzle.encoded, at, 1, 1).strip('… ')}": puzzle.panel(
            puzzle.found[at], 10, at
        )
        for number, at in enumerate(masks[start : start + SIDE_BY_SIDE], start + 1)
    }
    columns = view.columns(*[1] * max(2, len(panels)))
    _bars(view, panels, columns, titled=several)
    if len(panels) == 1:
        (first,), followed = puzzle.panel(row, 1)
        figure = long_tail(row, followed or first, followed is not None, view.palette, 316)
        with columns[1]:
            view.chart(figure, "tail", "The probability of every token, by its rank")
    number = masks.index(puzzle.focus) + 1 if several else None
    view.read(readings.top_guess(puzzle.model.tokenizer, row, puzzle.followed[puzzle.focus], number))


def both_sides(view: View, puzzle: Puzzle) -> None:
    model, encoded, focus = puzzle.model, puzzle.encoded, puzzle.focus
    if not (right := fill_mask.words_after(encoded, focus)):
        view.notice(
            "No word follows this mask, so there is no right-hand side to hide. Type some, or mask an earlier word."
        )
        top_guesses(view, puzzle)
        return
    with view.group("sides"):
        *columns, last = view.columns(6, 7, 8)
    with last, view.group() as third:
        count = view.slider("Right-hand words revealed", "reveal", 0, 0, len(right))
    with view.further_settings():
        stop = view.switch("End the cut text with a full stop", "stop", True)

    steps, whole = fill_mask.reveal_steps(encoded, focus), puzzle.found[focus]
    rows = [*view.work("Revealing the words", fill_mask.revealed, model, puzzle.cloze, focus, steps, stop), whole]
    if count in steps or count == len(right):
        partial, now = rows[min(count, len(steps))], float(min(count, len(steps)))
    else:
        partial, now = view.compute(fill_mask.revealed, model, puzzle.cloze, focus, (count,), stop)[0], len(steps) - 0.5
    cut = fill_mask.cut_after(model.tokenizer, encoded, focus, count, stop)
    sides = [(readings.side_name(count), cut, partial), ("Both sides", encoded, whole)]
    _bars(
        view, {f"{name}: {readings.context(seen, focus)}": puzzle.panel(row, 6) for name, seen, row in sides}, columns
    )

    words = encoded.join_words(encoded.labels)
    names = ["(none)", *(words[encoded.words[pieces[0]]] for pieces in right[: len(steps) - 1]), "(all)"]
    tracks = puzzle.tracks(rows, [ranked(model.tokenizer, row, 1)[0].token_id for row in (whole, rows[0])])
    with third:
        figure = reveal_lines(names, tracks, puzzle.followed[focus], now, view.palette, 240)
        view.chart(figure, "reveal", "Probabilities as the right-hand words are revealed")
    view.read(readings.both_sides(model.tokenizer, partial, whole, puzzle.followed[focus], count))
    by_count = dict(zip([*steps, len(right)], zip(*tracks, strict=True), strict=True))
    view.data("Probabilities as words are revealed", guess_table("words revealed", by_count))


def beside_gpt(view: View, puzzle: Puzzle) -> None:
    view.model_settings = ()  # opening the second model ends nothing of the first's
    model, focus, gpt = puzzle.model, puzzle.focus, current_model(view, "writer", GPT_MODEL)
    if not gpt.writes:
        raise ExplorerError(f"{gpt.name} does not write left to right. Leave “writer” out of the link.")
    before, whole = fill_mask.text_before(puzzle.encoded, focus, puzzle.cloze.hidden), puzzle.found[focus]
    written = in_passes(view, 1 + len(SPELLINGS.findall(before)), fill_mask.next_after, gpt, before)
    cut = view.compute(fill_mask.revealed, model, puzzle.cloze, focus, (0,), True)[0]

    (top, followed), its_top = puzzle.panel(whole, 7), ranked(gpt.tokenizer, written, 7)
    watched = followed or top[0]
    pieces = fill_mask.pieces_of(gpt.tokenizer, watched.token, spaced=bool(before))
    its = standing(gpt.tokenizer, written, pieces[0]) if len(pieces) == 1 else None
    panels = {
        f"{gpt.name}: trained left to right": (its_top, its),
        f"{model.name}: left only": (ranked(model.tokenizer, cut, 7), standing(model.tokenizer, cut, watched.token_id)),
        f"{model.name}: both sides": (top, watched),
    }
    _bars(view, panels, view.columns(1, 1, 1))
    view.read(readings.beside_gpt(written, its_top[0], its, whole, watched))


def by_layer(view: View, puzzle: Puzzle) -> None:
    tokenizer, followed = puzzle.model.tokenizer, puzzle.followed[puzzle.focus]
    written = tuple(int(row.argmax()) for at, row in puzzle.found.items() if at < puzzle.focus and puzzle.model.writes)
    rows = view.compute(fill_mask.by_layer, puzzle.model, puzzle.cloze, puzzle.focus, written)
    tops = [ranked(tokenizer, row, 4) for row in rows]
    tracks = puzzle.tracks(list(rows), [guess.token_id for guess in tops[-1][:2]])
    left, right = view.columns(3, 2)
    with left:
        view.chart(layer_grid(tops, view.palette), "layer_grid", "The top guesses after each layer")
    with right:
        figure = layer_ranks(tracks, followed, rows.shape[1], view.palette)
        view.chart(figure, "layer_ranks", "The ranks of the final guesses after each layer")
    view.read(readings.by_layer(tokenizer, rows, followed))
    shown = {layer: [*top, *(track[layer] for track in tracks)] for layer, top in enumerate(tops)}
    view.data("The guesses after each layer", guess_table("layer", shown))
