"""Three ways to look at a mask: its top guesses, with and without its right-hand side, and layer by layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import streamlit as st
from torch import Tensor

from bertviz_core.analysis import fill_mask
from bertviz_core.analysis.fill_mask import Cloze, Guess, best, standing
from bertviz_core.api import Model
from bertviz_core.figures.fill_mask import guess_bars, layer_grid, layer_ranks, long_tail, reveal_lines
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import controls, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.fill_mask import readings
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice, say

revealed, by_layer = remembered(fill_mask.revealed), remembered(fill_mask.by_layer)
SIDE_BY_SIDE = 4  # masks


@dataclass(frozen=True)
class Puzzle:
    model: Model
    cloze: Cloze
    encoded: Encoded
    found: Mapping[int, Tensor]  # each mask's probabilities, by position
    focus: int  # the position of the mask that is looked at
    followed: Mapping[int, int | None]  # for each mask, the id of the word that was named or hidden

    def top(self, probabilities: Tensor, count: int = 1) -> list[Guess]:
        """Guesses that tie share a rank."""
        tokenizer = self.model.tokenizer
        return [standing(tokenizer, probabilities, guess.token_id) for guess in best(tokenizer, probabilities, count)]

    def follow(self, probabilities: Tensor, position: int | None = None) -> Guess | None:
        token_id = self.followed[self.focus if position is None else position]
        return None if token_id is None else standing(self.model.tokenizer, probabilities, token_id)

    def tracks(self, rows: Sequence[Tensor], token_ids: Iterable[int]) -> list[list[Guess]]:
        """How those tokens, and the followed one, stand in each row."""
        wanted = [
            token_id for token_id in dict.fromkeys([*token_ids, self.followed[self.focus]]) if token_id is not None
        ]
        return [[standing(self.model.tokenizer, row, token_id) for row in rows] for token_id in wanted]


def _words(encoded: Encoded, positions: range) -> list[str]:
    return [encoded.labels[at] for at in positions if 0 < at < len(encoded) - 1 or not encoded.special[at]]


def _context(encoded: Encoded, position: int, before: int = 3, after: int = 6) -> str:
    """The tokens around a mask, which is drawn as a blank to tell it from any others."""
    left, right = _words(encoded, range(position)), _words(encoded, range(position + 1, len(encoded)))
    near = [*left[-before:], "___", *right[:after]]
    return " ".join(["…"] * (len(left) > before) + near + ["…"] * (len(right) > after)).replace(" ##", "")


def top_guesses(puzzle: Puzzle) -> None:
    masks, probabilities = list(puzzle.found), puzzle.found[puzzle.focus]
    start = masks.index(puzzle.focus) // SIDE_BY_SIDE * SIDE_BY_SIDE
    visible = masks[start : start + SIDE_BY_SIDE]
    longest = max(puzzle.top(puzzle.found[position])[0].probability for position in visible)
    first, followed = puzzle.top(probabilities)[0], puzzle.follow(probabilities)

    columns = st.columns(max(2, len(visible)))
    for slot, position in enumerate(visible):
        row = puzzle.found[position]
        figure = guess_bars(puzzle.top(row, 10), puzzle.follow(row, position), palette(), longest)
        with columns[slot]:
            if len(masks) > 1:
                around = _context(puzzle.encoded, position, 1, 1).strip("… ")
                say(f"Mask {start + slot + 1}: {{around}}", around=around)
            show(figure, f"guesses_{slot}", "The likeliest tokens for a mask, as bars")
    if len(visible) == 1:
        with columns[1]:
            figure = long_tail(probabilities, followed or first, followed is not None, palette(), 316)
            show(figure, "tail", "The probability of every token, by its rank")

    mask = masks.index(puzzle.focus) + 1 if len(masks) > 1 else None
    read_out(readings.top_guess(puzzle.model.tokenizer, probabilities, puzzle.followed[puzzle.focus], mask))


def both_sides(puzzle: Puzzle) -> None:
    model, encoded, focus = puzzle.model, puzzle.encoded, puzzle.focus
    right = fill_mask.words_after(encoded, focus)
    if not right:
        state.put(reveal=None, stop=None)
        notice("No word follows this mask, so there is no right-hand side to hide. Type some, or mask an earlier word.")
        top_guesses(puzzle)
        return
    slider, switch = st.columns([2, 1], gap="medium", vertical_alignment="center")
    with slider:
        count = controls.slider("Right-hand words revealed", "reveal", 0, 0, len(right))
    with switch:
        stop = controls.switch("End the cut text with a full stop", "stop", True)

    steps, whole = fill_mask.reveal_steps(encoded, focus), puzzle.found[focus]
    rows = [*revealed(model, puzzle.cloze, focus, steps, stop), whole]
    if count in steps:
        partial, now = rows[count], float(count)
    elif count == len(right):
        partial, now = whole, len(steps)
    else:
        partial, now = revealed(model, puzzle.cloze, focus, (count,), stop)[0], len(steps) - 0.5
    cut = fill_mask.cut_after(model.tokenizer, encoded, focus, count, stop)
    blind, sighted = puzzle.top(partial)[0], puzzle.top(whole)[0]
    name = readings.side_name(count)

    columns = st.columns([3, 3, 4])
    for slot, (title, seen, row) in enumerate([(name, cut, partial), ("Both sides", encoded, whole)]):
        figure = guess_bars(
            puzzle.top(row, 6), puzzle.follow(row), palette(), max(blind.probability, sighted.probability)
        )
        with columns[slot]:
            with st.container(height=56, border=False):
                say(title + ": {seen}", seen=_context(seen, focus))
            show(figure, f"side_{slot}", f"The likeliest tokens. {title}")
    with columns[2]:
        words = encoded.join_words(encoded.labels)
        names = ["(none)", *(words[encoded.words[pieces[0]]] for pieces in right[: len(steps) - 1]), "(all)"]
        tracks = puzzle.tracks(rows, [sighted.token_id, puzzle.top(rows[0])[0].token_id])
        figure = reveal_lines(names, tracks, puzzle.followed[focus], now, palette(), 282)
        show(figure, "reveal", "Probabilities as the right-hand words are revealed")

    read_out(readings.both_sides(model.tokenizer, partial, whole, puzzle.followed[focus], count))


def layer_by_layer(puzzle: Puzzle) -> None:
    rows = by_layer(puzzle.model, puzzle.cloze, puzzle.focus)
    tops = [puzzle.top(row, 4) for row in rows]
    tracks = puzzle.tracks(list(rows), [guess.token_id for guess in tops[-1][:2]])
    grid, ranks = st.columns([3, 2])
    with grid:
        show(layer_grid(tops, palette()), "layer_grid", "The top guesses after each layer")
    with ranks:
        figure = layer_ranks(tracks, puzzle.followed[puzzle.focus], rows.shape[1], palette())
        show(figure, "layer_ranks", "The ranks of the final guesses after each layer")
    read_out(readings.by_layer(puzzle.model.tokenizer, rows, puzzle.followed[puzzle.focus]))
