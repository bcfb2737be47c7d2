"""Every head on random tokens that are said twice: induction, previous-token and duplicate-token heads."""

import pandas as pd

from bertviz_core.analysis.circuit_readings import repeat_head
from bertviz_core.analysis.induction import SCORES, Repeat, RepeatScores, repeat_scores, repeated_tokens
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.figures.circuits import repeat_close_up, repeat_map
from bertviz_core.ui import selection
from bertviz_core.ui.head_grid import HeadMap, head_chooser, head_grid, top_head
from bertviz_core.ui.parts import Box, Button, Buttons
from bertviz_core.ui.view import View

NAMES = {"induction": "Induction", "previous_token": "Previous token", "duplicate_token": "Duplicate token"}
MEANINGS = {
    "induction": "At the second {a}, an induction head looks at {b}, which came next the first time.",
    "previous_token": "At {b}, a previous-token head looks back at {a}.",
    "duplicate_token": "At the second {a}, a duplicate-token head looks at the first {a}.",
}


def _meaning(repeat: Repeat, score: str) -> str:
    a, b = (quoted(repeat.encoded.labels[row], 20) for row in repeat.close_up(score)[0][:2])
    return f"The model reads {repeat.length} random tokens, then the same again. " + MEANINGS[score].format(a=a, b=b)


def _links(found: RepeatScores, score: str, layer: int, head: int) -> pd.DataFrame:
    (rows, back), labels = found.repeat.links(score), found.repeat.encoded.labels
    weights = found.repeat.weights(found.attention[layer - 1, head - 1], score).tolist()
    links = [(row, labels[row], row - back, labels[row - back]) for row in rows]
    return pd.DataFrame(links, columns=["position", "token", "target", "looks_at"]).assign(weight=weights)


def show(view: View, model: Model, inputs: Box) -> None:
    settings, score = view.settings, view.settings.choice("score", SCORES)

    def button(name: str) -> Button:
        look = "chosen" * (name == score)
        return Button(f"score={name}", NAMES[name], lambda: settings.change(score=name, layer=None, head=None), look)

    with inputs:
        view.add(Buttons("score", "Score", [button(name) for name in SCORES], joined=True))
    with view.further_settings():
        seed = view.number_box("Seed of the random tokens", "seed", 0, 0, 9999, width=200)
    found = view.compute(repeat_scores, model, seed)
    repeat, scores = found.repeat, found.of(score)
    layer, head = at = selection.one_head(view, model, top_head(scores))
    view.plain(_meaning(repeat, score))
    weights, labels = found.attention[layer - 1, head - 1], repeat.encoded.labels
    (rows, back), (grid, whole, part) = repeat.links(score), view.columns(8, 6, 7)
    with grid:
        heads = HeadMap(f"{NAMES[score].lower()} score", scores, ".1%", at_least=1.0)
        head_grid(view, heads, head_chooser(view), at, height=250)
    with whole:
        figure = repeat_map(weights, labels, repeat.start + repeat.length, rows, back, view.palette)
        view.chart(figure, "repeat", f"Head {layer}-{head} on the repeated tokens")
    with part:
        figure = repeat_close_up(weights, labels, *repeat.close_up(score), back, view.palette)
        view.chart(figure, "close_up", f"Head {layer}-{head} on a few of them")
    view.read(repeat_head(found, score, layer, head))
    view.data("Repeat scores", found.table())
    view.data("The links that are scored", _links(found, score, layer, head))
    view.python(
        model,
        "from bertviz_core.analysis.induction import repeat_scores",
        f"print(model.induction_scores(seed={seed}))  # (layers, heads), from 0",
        f"table = repeat_scores(model, seed={seed}).table()",
    )
    view.code(repeated_tokens, Repeat)
