"""The input, lit by each span's effect on the selected words of the output. Selecting happens in the browser."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.analysis.interventions.input_attribution import Attribution
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.scored_text import words_of
from pages.write import readings

SCRIPT = Path(__file__).with_name("causes.js")
COLOURS = ("panel", "faint", "rule", "chosen")


def selected_words(view: View, found: Attribution) -> list[int]:
    """From 0, and by default all. A link counts them from 1."""

    def parse(value: str) -> list[int]:
        return sorted({range_parser(1, count)(one) - 1 for one in value.split(",")})

    count = len(found.encoded.word_positions)
    return view.settings.parsed(
        "words", list(range(count)), parse, f"words of the output from 1 to {count}, such as 1,2"
    )


def token_positions(found: Attribution, words: Sequence[int]) -> list[int]:
    positions = found.encoded.word_positions
    return [position for word in words for position in positions[word]]


def _spans(found: Attribution) -> list[dict[str, Any]]:
    return [
        {"text": found.text[start:end], "effects": [round(total, 5) for total in found.encoded.word_totals(effects)]}
        for (start, end), effects in zip(found.spans, found.effects, strict=True)
    ]


def _on_choice(settings: Settings, count: int, choice: object) -> None:
    match choice:
        case {"words": list(words), "sentence": int() | None as sentence} if all(type(one) is int for one in words):
            some = ",".join(str(word + 1) for word in words) if 0 < len(words) < count else None
            settings.change(words=some, sentence=None if sentence is None else sentence + 1)


def _token_table(found: Attribution) -> pd.DataFrame:
    spans = found.table().drop(columns="effect")
    tokens = pd.DataFrame(
        {"position": range(len(found.ids)), "token": found.tokens, "log_probability": found.log_probs.numpy()}
    )
    return spans.merge(tokens, how="cross").assign(effect=found.effects.flatten().numpy())


def show_effects(
    view: View, found: Attribution, heading: str, inner: Attribution | None = None, can_open: bool = False
) -> None:
    """`inner` has the words of one sentence. With `can_open`, a click on a sentence asks for those."""
    words, selected = words_of(found.encoded), selected_words(view, found)
    log_probs = found.encoded.word_totals(found.log_probs)
    data = {
        "id": f"{hash((found.model_name, found.text, found.chat, *found.ids)):x}",
        "unit": found.by,
        "heading": heading,
        "spans": _spans(found),
        "opened": inner and [start for start, _ in found.spans].index(inner.spans[0][0]),
        "inner": _spans(inner) if inner else [],
        "words": [
            {"text": word.text, "before": word.before, "logProb": round(log_prob, 5)}
            for word, log_prob in zip(words, log_probs, strict=True)
        ],
        "selected": selected,
        "canOpen": can_open and not view.screen.offline,
        "offline": view.screen.offline,
        "colours": {name: getattr(view.palette, name) for name in COLOURS}
        | {"negative": view.palette.signed[0], "positive": view.palette.signed[-1]},
    }
    view.picture(
        SCRIPT, data, "Each span's effect on the output", choose=partial(_on_choice, view.settings, len(words))
    )
    tokens = token_positions(found, selected)
    view.read(readings.strongest_cause(found, tokens, readings.selection_text(words, selected)))
    view.data(f"Effects by {found.by}", found.table(tokens))
    if inner:
        view.data("Effects by word, within the sentence", inner.table(tokens))
    view.data("Effects on each token", _token_table(found))
