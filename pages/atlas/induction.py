"""Every head on random tokens that are said twice: induction, previous-token and duplicate-token heads."""

import pandas as pd

from bertviz_core.analysis.induction import SCORES, RepeatedTokens, RepeatScores, repeat_scores, repeated_tokens
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.head_grid import HeadScores, head_click_handler, head_grid, top_head
from pages.atlas.figures import repeat_close_up, repeat_map
from pages.atlas.readings import repeat_score_reading

NAMES = {"induction": "Induction", "previous_token": "Previous token", "duplicate_token": "Duplicate token"}
MEANINGS = {
    "induction": "At the second {a}, an induction head looks at {b}, which came next the first time.",
    "previous_token": "At {b}, a previous-token head looks back at {a}.",
    "duplicate_token": "At the second {a}, a duplicate-token head looks at the first {a}.",
}


def _explain_score(repeat: RepeatedTokens, score: str) -> str:
    a, b = (quoted(repeat.encoded.labels[row], 20) for row in repeat.close_up(score)[0][:2])
    return f"The model reads {repeat.length} random tokens, then the same again. " + MEANINGS[score].format(a=a, b=b)


def _links_table(result: RepeatScores, score: str, layer: int, head: int) -> pd.DataFrame:
    (rows, back), labels = result.repeat.links(score), result.repeat.encoded.labels
    weights = result.repeat.weights(result.attention[layer - 1, head - 1], score).tolist()
    links = [(row, labels[row], row - back, labels[row - back]) for row in rows]
    return pd.DataFrame(links, columns=["position", "token", "target", "looks_at"]).assign(weight=weights)


def show(view: View, model: Model, inputs: Box) -> None:
    settings, score = view.settings, view.settings.choice("score", SCORES)

    def button(name: str) -> Button:
        look = "chosen" if name == score else ""
        return Button(f"score={name}", NAMES[name], lambda: settings.change(score=name, layer=None, head=None), look)

    with inputs:
        view.add(ButtonGroup("score", "Score", [button(name) for name in SCORES], segmented=True))
    with view.further_settings():
        seed = view.number_box("Seed of the random tokens", "seed", 0, 0, 9999, width=200)
    result = view.compute(repeat_scores, model, seed)
    repeat, scores = result.repeat, result.of(score)
    layer, head = at = selection.selected_head(view, model, top_head(scores))
    view.plain(_explain_score(repeat, score))
    weights, labels = result.attention[layer - 1, head - 1], repeat.encoded.labels
    (rows, back), (grid, whole, part) = repeat.links(score), view.columns(8, 6, 7)
    with grid:
        heads = HeadScores(f"{NAMES[score].lower()} score", scores, ".1%", min_limit=1.0)
        head_grid(view, heads, head_click_handler(view), at, height=250)
    with whole:
        figure = repeat_map(weights, labels, repeat.start + repeat.length, rows, back, view.palette)
        view.chart(figure, "repeat", f"Head {layer}-{head} on the repeated tokens")
    with part:
        figure = repeat_close_up(weights, labels, *repeat.close_up(score), back, view.palette)
        view.chart(figure, "close_up", f"Head {layer}-{head} on a few of them")
    view.read(repeat_score_reading(result, score, layer, head))
    view.data("Repeat scores", result.table())
    view.data("The links that are scored", _links_table(result, score, layer, head))
    view.python(
        model,
        "from bertviz_core.analysis.induction import repeat_scores",
        f"print(model.induction_scores(seed={seed}))  # (layers, heads), from 0",
        f"table = repeat_scores(model, seed={seed}).table()",
    )
    view.code(repeated_tokens, RepeatedTokens)
