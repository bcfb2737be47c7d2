"""Attention by hand: three made-up tokens, with every number written out."""

from pathlib import Path

import pandas as pd

from bertviz_core.analysis.by_hand import LIMIT, MATRICES, START, WORDS, ByHand, Points, attend_by_hand
from bertviz_core.model.attention import attend
from bertviz_core.ui.lesson import go_to, teach
from bertviz_core.ui.parts import Box
from bertviz_core.ui.settings import within
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, leaders, listed, number, reading
from pages.layer.worked_example import pair, tables, worked_example

SCRIPT = Path(__file__).with_name("by_hand.js")
EXPECTED = f"six numbers from −{LIMIT} to {LIMIT} with at most one decimal, and commas between them"
FORMULA = r"s_j = \frac{q \cdot k_j}{\sqrt{2}} \qquad w_j = \frac{e^{s_j}}{\sum_m e^{s_m}} \qquad z = \sum_j w_j \, v_j"


def parse_vectors(text: str) -> Points:
    numbers = [within(-float(LIMIT), float(LIMIT))(part) for part in text.replace("−", "-").split(",")]
    if len(numbers) != 2 * len(WORDS) or any(round(one, 1) != one for one in numbers):
        raise ValueError(text)
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def read_mix(found: ByHand, looker: int) -> Reading:
    top = leaders(found.weights[looker])
    if len(top) == len(WORDS):
        template = "All three scores are equal, so {word} takes a third of each value."
    elif len(top) > 1:
        template = "The query of {word} matches the keys of {top} equally, so each gets a weight of {weight}."
    elif top == [looker]:
        template = "The query of {word} matches its own key best, so it gives itself a weight of {weight}."
    else:
        template = "The query of {word} matches the key of {top} best, which gets a weight of {weight}."
    return reading(
        template + " The value of {word} alone is {own}, and the mix that it gets is {mix}.",
        word=WORDS[looker],
        top=listed([WORDS[at] for at in top]),
        weight=number(found.weights[looker, top[0]].item()),
        own=pair(found.values[looker].tolist()),
        mix=pair(worked_example(found, looker).mix),
    )


def _matrix(role: str) -> str:
    rows = r" \\ ".join(" & ".join(f"{one:g}" for one in row) for row in MATRICES[role])
    return rf"$\text{{{role}}} = \begin{{pmatrix}} {rows} \end{{pmatrix}} \begin{{pmatrix}} a \\ b \end{{pmatrix}}$"


def _table(found: ByHand, looker: int) -> pd.DataFrame:
    vectors = {"input": found.inputs, "query": found.queries, "key": found.keys, "value": found.values}
    numbers = {"q · k": found.dots, "score": found.scores, "weight": found.weights}
    columns = {
        f"{name} {at + 1}": rows[:, at] for name, rows in (vectors | {"mix": found.mixes}).items() for at in (0, 1)
    }
    columns |= {f"{name} from {WORDS[looker]}": rows[looker] for name, rows in numbers.items()}
    return pd.DataFrame({"token": WORDS} | {name: column.numpy() for name, column in columns.items()})


def by_hand(view: View, control_row: Box) -> None:
    settings, palette = view.settings, view.palette
    vectors = settings.parsed("vectors", START, parse_vectors, EXPECTED)
    with control_row:
        view.caption("Who looks")
        looker = WORDS.index(view.choices("Who looks", "looker", {word: word for word in WORDS}, "it"))
        view.button("Put them back", {"vectors": None}, "disabled" * (vectors == START))
    found = view.compute(attend_by_hand, vectors)
    view.about["made-up vectors"] = ", ".join(f"{word} {pair(one)}" for word, one in zip(WORDS, vectors, strict=True))

    view.explain(view.prose["By hand"])
    data = {name: getattr(found, name).tolist() for name in ("inputs", "keys", "values")}
    data |= tables(found, looker)
    data |= {"words": WORDS, "looker": looker, "limit": LIMIT, "weights": found.weights[looker].tolist()}
    data |= {"query": found.queries[looker].tolist(), "mix": found.mixes[looker].tolist()}
    data["colours"] = {name: getattr(palette, name) for name in ("attention", "chosen_ink", "faint", "rule", "paper")}
    data["offline"] = view.screen.offline
    view.picture(SCRIPT, data, "Attention by hand", move=lambda moved: settings.change(vectors=moved))
    view.read(read_mix(found, looker))
    view.data("The numbers by hand", _table(found, looker))

    teach(view, "Why three vectors for each token?")
    view.markdown(" &emsp; ".join(map(_matrix, MATRICES)))
    teach(view, "From scores to a mix", "What is made up, and what is real")
    go_to(view, "See the same steps in the real model", {"view": "layer", "step": "qkv"}, "primary")
    view.code(attend_by_hand, attend, formula=FORMULA)
