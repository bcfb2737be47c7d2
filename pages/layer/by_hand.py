"""Attention by hand: three made-up tokens of two numbers each, with every number written out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.exercises import bert
from bertviz_core.model.attention import attend
from bertviz_core.model.tap import Recorder
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.settings import range_parser
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, argmax_ties, number, reading

Points = tuple[tuple[float, float], ...]
WORDS = ("crow", "jug", "it")
DEFAULT_VECTORS: Points = ((1, -1), (-1, -1), (0, 1))  # for each word: how alive it is, and how vague
MAX_VALUE = 2  # no number of a vector is further from 0
MATRICES: dict[str, Points] = {
    "query": ((0, 1), (0, 1)),  # the vaguer a word, the harder it seeks
    "key": ((1, 0), (0, -1)),  # it is found by being alive, and not vague
    "value": ((2, 0), (0, 1)),  # it hands over, above all, whether it is alive
}
# Decimals of the weights, and of the scores and exponentials before them, from the coarsest to the finest.
PRECISIONS = [(weights, weights + more) for weights in range(2, 7) for more in range(3)]
SCRIPT = Path(__file__).with_name("by_hand.js")
EXPECTED = f"six numbers from −{MAX_VALUE} to {MAX_VALUE} with at most one decimal, and commas between them"
FORMULA = (
    r"\text{score}_j = \frac{q \cdot k_j}{\sqrt{2}} \qquad w_j = \frac{e^{\text{score}_j}}{\sum_m e^{\text{score}_m}} "
    r"\qquad \allowbreak {\text{output} = \sum_j w_j \, v_j}"
)
MATRIX_FORMULA = r"\mathrm{Attention}(Q, K, V) = \mathrm{softmax}\!\left(\frac{QK^\top}{\sqrt{d}}\right) V"
TEMPLATES = {  # by the keys that match best
    best: f"{start} The value of “{{word}}” alone is {{own}}, and its attention output is {{mix}}."
    for best, start in {
        "all": "All three scores are equal, so “{word}” takes a third of each value.",
        "two": "The query of “{word}” matches the keys of “{top}” equally, so each gets a weight of {weight}.",
        "own": "The query of “{word}” matches its own key best, so it gives itself a weight of {weight}.",
        "other": "The query of “{word}” matches the key of “{top}” best, which gets a weight of {weight}.",
    }.items()
}


@dataclass(frozen=True, eq=False)
class ToyAttention:
    """A row for each token."""

    inputs: Tensor
    queries: Tensor
    keys: Tensor
    values: Tensor
    scores: Tensor  # (tokens, tokens): the row's token looks at the column's
    weights: Tensor
    outputs: Tensor

    @property
    def dots(self) -> Tensor:
        return self.queries @ self.keys.T


def toy_attention(vectors: Points) -> ToyAttention:
    """One head, through the same `attend` as a real model's."""
    inputs = torch.tensor(vectors, dtype=torch.float64)
    queries, keys, values = (inputs @ inputs.new_tensor(MATRICES[role]).T for role in ("query", "key", "value"))
    recorder = Recorder("scores", "weights")
    outputs = attend(queries, keys, values, None, recorder)
    return ToyAttention(inputs, queries, keys, values, recorder["scores"], recorder["weights"], outputs)


# The worked example. As on paper, each line starts from the rounded numbers that the lines before it print.


def rounded(value: float | Decimal, decimals: int) -> Decimal:
    """A half is rounded up, as on paper, and not to the even digit as by Python's `round`."""
    return Decimal(str(value)).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)


def format_decimal(value: Decimal) -> str:
    return f"{value:zf}".replace("-", "−")


def format_short(value: float | Decimal, decimals: int = 2) -> str:
    """Rounded, and with no zeros at the end."""
    return format_decimal(rounded(value, decimals).normalize())


def format_vector(vector: Iterable[float | Decimal]) -> str:
    return "(" + ", ".join(format_short(one, 1) for one in vector) + ")"


@dataclass(frozen=True)
class WorkedExample:
    """The lists have an entry for each token."""

    scores: list[Decimal]
    exponentials: list[Decimal]
    total: Decimal
    weights: list[Decimal]
    weighted_values: list[list[Decimal]]  # each weight times its value
    output: list[Decimal]  # their sum, to one decimal


def _work_out(attention: ToyAttention, query_index: int, weight_decimals: int, decimals: int) -> WorkedExample:
    def keeping_digits(value: Decimal) -> Decimal:
        """A small number keeps as many digits as the others have decimals, so that it can still be divided."""
        return rounded(value, max(decimals, decimals - value.adjusted() - 1))

    scores = [rounded(rounded(dot, 2) / Decimal(2).sqrt(), decimals) for dot in attention.dots[query_index].tolist()]
    exponentials = [keeping_digits(score.exp()) for score in scores]
    total = keeping_digits(sum(exponentials, Decimal()))
    weights = [rounded(power / total, weight_decimals) for power in exponentials]
    weighted_values = [
        [rounded(weight * rounded(one, 1), weight_decimals) for one in value]
        for weight, value in zip(weights, attention.values.tolist(), strict=True)
    ]
    output = [rounded(sum(column, Decimal()), 1) for column in zip(*weighted_values, strict=True)]
    return WorkedExample(scores, exponentials, total, weights, weighted_values, output)


def _agree(printed: Sequence[Decimal], exact: Sequence[float], decimals: int) -> bool:
    half_a_digit = 10**-decimals / 2 + 1e-12  # an exact half may go either way
    return all(abs(float(one) - true) <= half_a_digit for one, true in zip(printed, exact, strict=True))


def worked_example(attention: ToyAttention, query_index: int) -> WorkedExample:
    """With the fewest decimals at which the rounding changes no digit of a weight or of the output."""
    weights, output = attention.weights[query_index].tolist(), attention.outputs[query_index].tolist()
    for weight_decimals, decimals in PRECISIONS:
        sheet = _work_out(attention, query_index, weight_decimals, decimals)
        if _agree(sheet.weights, weights, weight_decimals) and _agree(sheet.output, output, 1):
            break
    return sheet


def _format_factor(value: float) -> str:
    return f"({format_short(value)})" if value < 0 else format_short(value)


def worked_tables(attention: ToyAttention, query_index: int) -> dict[str, list[list[str]]]:
    """The rows of the page's three tables, as text."""
    sheet, query = worked_example(attention, query_index), attention.queries[query_index].tolist()
    total = format_decimal(sheet.total.normalize())
    rows: dict[str, list[list[str]]] = {"projected": [], "scored": [], "mixed": []}
    for at, (key, value) in enumerate(zip(attention.keys.tolist(), attention.values.tolist(), strict=True)):
        products = " + ".join(f"{_format_factor(q)}×{_format_factor(k)}" for q, k in zip(query, key, strict=True))
        score, power = (format_decimal(column[at].normalize()) for column in (sheet.scores, sheet.exponentials))
        part = ", ".join(format_decimal(one.normalize()) for one in sheet.weighted_values[at])
        rows["projected"].append(
            [format_vector(attention.queries[at].tolist()), format_vector(key), format_vector(value)]
        )
        rows["scored"].append([f"{products} = {format_short(attention.dots[query_index, at].item())}", score])
        rows["mixed"].append(
            [power, f"{power} ÷ {total} ≈ {format_decimal(sheet.weights[at])}", f"× {format_vector(value)} ≈ ({part})"]
        )
    all_weights = sum(sheet.weights, Decimal())
    rows["mixed"].append(
        [total, "1" if all_weights == 1 else f"{all_weights} ≈ 1", f"output ≈ {format_vector(sheet.output)}"]
    )
    return rows


# The view


def parse_vectors(text: str) -> Points:
    numbers = [range_parser(-float(MAX_VALUE), float(MAX_VALUE))(part) for part in text.replace("−", "-").split(",")]
    if len(numbers) != 2 * len(WORDS) or any(round(one, 1) != one for one in numbers):
        raise ValueError(text)
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def read_output(attention: ToyAttention, query_index: int) -> Reading:
    top = argmax_ties(attention.weights[query_index])
    single = "own" if top == [query_index] else "other"
    return reading(
        TEMPLATES["all" if len(top) == len(WORDS) else "two" if len(top) > 1 else single],
        word=WORDS[query_index],
        top="” and “".join(WORDS[at] for at in top),
        weight=number(attention.weights[query_index, top[0]].item()),
        own=format_vector(attention.values[query_index].tolist()),
        mix=format_vector(worked_example(attention, query_index).output),
    )


def _matrix_formula(role: str) -> str:
    rows = r" \\ ".join(" & ".join(f"{one:g}" for one in row) for row in MATRICES[role])
    product = rf"\begin{{pmatrix}} {rows} \end{{pmatrix}} \begin{{pmatrix}} a \\ b \end{{pmatrix}}"
    return rf"${{\text{{{role}}} = {product}}}$"  # in braces, so that no line breaks inside it


def _export_table(attention: ToyAttention, query_index: int) -> pd.DataFrame:
    vectors = {"input": attention.inputs, "query": attention.queries, "key": attention.keys, "value": attention.values}
    numbers = {"q · k": attention.dots, "score": attention.scores, "weight": attention.weights}
    columns = {
        f"{name} {at + 1}": rows[:, at]
        for name, rows in (vectors | {"output": attention.outputs}).items()
        for at in (0, 1)
    }
    columns |= {f"{name} from {WORDS[query_index]}": rows[query_index] for name, rows in numbers.items()}
    return pd.DataFrame({"token": WORDS} | {name: column.numpy() for name, column in columns.items()})


def show_by_hand(view: View, control_row: Box) -> None:
    settings, palette = view.settings, view.palette
    vectors = settings.parsed("vectors", DEFAULT_VECTORS, parse_vectors, EXPECTED)
    with control_row:
        view.caption("Query token")
        query_index = WORDS.index(view.choices("Query token", "looker", {word: word for word in WORDS}, "it"))
        view.button("Reset the vectors", {"vectors": None}, "disabled" if vectors == DEFAULT_VECTORS else "")
    attention = view.compute(toy_attention, vectors)

    view.explain(view.prose["By hand"])
    data = {name: getattr(attention, name).tolist() for name in ("inputs", "keys", "values")}
    data |= worked_tables(attention, query_index)
    data |= {
        "words": WORDS,
        "queryIndex": query_index,
        "limit": MAX_VALUE,
        "weights": attention.weights[query_index].tolist(),
    }
    data |= {"query": attention.queries[query_index].tolist(), "mix": attention.outputs[query_index].tolist()}
    data["colours"] = {name: getattr(palette, name) for name in ("attention", "chosen_ink", "faint", "rule", "paper")}
    data |= {"offline": view.screen.offline, "matrices": MATRICES, "precisions": PRECISIONS, "templates": TEMPLATES}
    view.picture(SCRIPT, data, "Attention by hand", move=lambda moved: settings.change(vectors=moved))
    with view.group("by_hand_reading"):
        view.read(read_output(attention, query_index))
    view.formula(FORMULA)
    if not view.screen.offline:  # there the script moves the vectors by itself, and these would fall behind
        named = (f"{word} {format_vector(one)}" for word, one in zip(WORDS, vectors, strict=True))
        view.about["made-up vectors"] = ", ".join(named)
        view.data("The numbers by hand", _export_table(attention, query_index))

    show_prose(view, "Why three vectors for each token?")
    view.markdown(" &emsp; ".join(map(_matrix_formula, MATRICES)))
    show_prose(view, "From scores to the output", "The whole of it in one formula")
    view.formula(MATRIX_FORMULA)
    show_prose(view, "What is made up, and what is real")
    view.code(bert.attention)
