"""The same mask, put to a model that really was trained left to right."""

import streamlit as st

from bertviz_core.analysis import fill_mask
from bertviz_core.analysis.fill_mask import best, pieces_of, standing
from bertviz_core.checkpoints.catalogue import GPT_MODEL
from bertviz_core.errors import ExplorerError
from bertviz_core.figures.fill_mask import guess_bars
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.fill_mask import readings
from bertviz_core.ui.fill_mask.views import Puzzle, revealed
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import say


def beside_gpt(puzzle: Puzzle) -> None:
    model, focus, gpt = puzzle.model, puzzle.focus, current_model("writer", GPT_MODEL)
    if not gpt.writes:
        raise ExplorerError(f"{gpt.name} does not write left to right. Leave “writer” out of the link.")
    before = fill_mask.text_before(puzzle.encoded, focus, puzzle.cloze.hidden)
    written, whole = remembered(fill_mask.next_after)(gpt, before), puzzle.found[focus]
    cut = revealed(model, puzzle.cloze, focus, (0,), True)[0]

    watched = puzzle.follow(whole) or puzzle.top(whole)[0]
    pieces = pieces_of(gpt.tokenizer, watched.token, spaced=bool(before))
    its = standing(gpt.tokenizer, written, pieces[0]) if len(pieces) == 1 else None
    panels = {
        "{gpt}: trained left to right": (best(gpt.tokenizer, written, 7), its),
        "{model}: left only": (puzzle.top(cut, 7), standing(model.tokenizer, cut, watched.token_id)),
        "{model}: both sides": (puzzle.top(whole, 7), watched),
    }
    longest = max(top[0].probability for top, _ in panels.values())
    for slot, (column, (title, (top, followed))) in enumerate(zip(st.columns(3), panels.items(), strict=True)):
        with column:
            say(title, gpt=gpt.name, model=model.name)
            show(guess_bars(top, followed, palette(), longest), f"gpt_{slot}", "The likeliest tokens, as bars")
    read_out(readings.beside_gpt(written, best(gpt.tokenizer, written, 1)[0], its, whole, watched))
