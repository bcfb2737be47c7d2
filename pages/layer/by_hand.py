"""Attention by hand: three made-up tokens, with every number written out."""

from pathlib import Path

import pandas as pd

from bertviz_core.analysis.by_hand import MAX_VALUE, MATRICES, DEFAULT_VECTORS, WORDS, ToyAttention, Points, toy_attention
from bertviz_core.model.attention import attend
from bertviz_core.ui.lesson import jump_button, show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.settings import range_parser
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, argmax_ties, listed, number, reading
from pages.layer.worked_example import format_pair, worked_tables, worked_example

SCRIPT = Path(__file__).with_name("by_hand.js")
EXPECTED = f"six numbers from −{MAX_VALUE} to {MAX_VALUE} with at most one decimal, and commas between them"
FORMULA = r"s_j = \frac{q \cdot k_j}{\sqrt{2}} \qquad w_j = \frac{e^{s_j}}{\sum_m e^{s_m}} \qquad z = \sum_j w_j \, v_j"


def parse_vectors(text: str) -> Points:
    numbers = [range_parser(-float(MAX_VALUE), float(MAX_VALUE))(part) for part in text.replace("−", "-").split(",")]
    if len(numbers) != 2 * len(WORDS) or any(round(one, 1) != one for one in numbers):
        raise ValueError(text)
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def read_output(attention: ToyAttention, query_index: int) -> Reading:
    top = argmax_ties(attention.weights[query_index])
    if len(top) == len(WORDS):
        template = "All three scores are equal, so {word} takes a third of each value."
    elif len(top) > 1:
        template = "The query of {word} matches the keys of {top} equally, so each gets a weight of {weight}."
    elif top == [query_index]:
        template = "The query of {word} matches its own key best, so it gives itself a weight of {weight}."
    else:
        template = "The query of {word} matches the key of {top} best, which gets a weight of {weight}."
    return reading(
        template + " The value of {word} alone is {own}, and the mix that it gets is {mix}.",
        word=WORDS[query_index],
        top=listed([WORDS[at] for at in top]),
        weight=number(attention.weights[query_index, top[0]].item()),
        own=format_pair(attention.values[query_index].tolist()),
        mix=format_pair(worked_example(attention, query_index).output),
    )


def _matrix_formula(role: str) -> str:
    rows = r" \\ ".join(" & ".join(f"{one:g}" for one in row) for row in MATRICES[role])
    return rf"$\text{{{role}}} = \begin{{pmatrix}} {rows} \end{{pmatrix}} \begin{{pmatrix}} a \\ b \end{{pmatrix}}$"


def _export_table(attention: ToyAttention, query_index: int) -> pd.DataFrame:
    vectors = {"input": attention.inputs, "query": attention.queries, "key": attention.keys, "value": attention.values}
    numbers = {"q · k": attention.dots, "score": attention.scores, "weight": attention.weights}
    columns = {
        f"{name} {at + 1}": rows[:, at] for name, rows in (vectors | {"mix": attention.outputs}).items() for at in (0, 1)
    }
    columns |= {f"{name} from {WORDS[query_index]}": rows[query_index] for name, rows in numbers.items()}
    return pd.DataFrame({"token": WORDS} | {name: column.numpy() for name, column in columns.items()})


def show_by_hand(view: View, control_row: Box) -> None:
    settings, palette = view.settings, view.palette
    vectors = settings.parsed("vectors", DEFAULT_VECTORS, parse_vectors, EXPECTED)
    with control_row:
        view.caption("Who looks")
        query_index = WORDS.index(view.choices("Who looks", "looker", {word: word for word in WORDS}, "it"))
        view.button("Put them back", {"vectors": None}, "disabled" * (vectors == DEFAULT_VECTORS))
    attention = view.compute(toy_attention, vectors)
    view.about["made-up vectors"] = ", ".join(f"{word} {format_pair(one)}" for word, one in zip(WORDS, vectors, strict=True))

    view.explain(view.prose["By hand"])
    data = {name: getattr(attention, name).tolist() for name in ("inputs", "keys", "values")}
    data |= worked_tables(attention, query_index)
    data |= {"words": WORDS, "looker": query_index, "limit": MAX_VALUE, "weights": attention.weights[query_index].tolist()}
    data |= {"query": attention.queries[query_index].tolist(), "mix": attention.outputs[query_index].tolist()}
    data["colours"] = {name: getattr(palette, name) for name in ("attention", "chosen_ink", "faint", "rule", "paper")}
    data["offline"] = view.screen.offline
    view.picture(SCRIPT, data, "Attention by hand", move=lambda moved: settings.change(vectors=moved))
    view.read(read_output(attention, query_index))
    view.data("The numbers by hand", _export_table(attention, query_index))

    show_prose(view, "Why three vectors for each token?")
    view.markdown(" &emsp; ".join(map(_matrix_formula, MATRICES)))
    show_prose(view, "From scores to a mix", "What is made up, and what is real")
    jump_button(view, "See the same steps in the real model", {"view": "layer", "step": "qkv"}, "primary")
    view.code(toy_attention, attend, formula=FORMULA)
