"""A row for each prediction: the tokens that it may see, those that the causal mask hides, and what comes next."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import GPT_MODEL
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets import picker

SCRIPT = Path(__file__).with_name("staircase.js")
COLOURS = ("panel", "faint", "rule", "attention", "chosen", "chosen_ink")


class Stair(NamedTuple):
    seen: int  # how many of the tokens it may see
    cached: int  # how many of those are not computed again
    following: str  # the token that it is to predict
    bar: float  # from 0 to 1
    numbers: Sequence[str]  # the first stands beside the bar


def require_decoder_only(view: View, model: Model) -> None:
    if not model.is_causal_lm:
        view.notice(f"{model.name} has an encoder too. This view is about a decoder alone, as in a chat model.")
        picker.offer_model(view, GPT_MODEL, setting="writer")
        raise StopPage


def show_staircase(
    view: View,
    title: str,
    tokens: Sequence[str],
    stairs: Sequence[Stair],
    columns: Sequence[str],
    legend: Mapping[str, str],
) -> None:
    """`columns` name the tokens, the following token and each number. `legend` names "new", "cached" and "hidden"."""
    data = {
        "title": title,
        "tokens": list(tokens),
        "stairs": [stair._asdict() for stair in stairs],
        "columns": list(columns),
        "legend": dict(legend),
        "colours": {name: getattr(view.palette, name) for name in COLOURS},
    }
    view.picture(SCRIPT, data, title)
