"""Attention by hand, worked as on paper: each line starts from the rounded numbers that the lines before it print."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from bertviz_core.analysis.by_hand import ToyAttention

# Decimals of the weights, and of the scores and powers before them, from the shortest sheet to the longest.
PRECISIONS = [(weights, weights + more) for weights in range(2, 7) for more in range(3)]


def rounded(value: float | Decimal, decimals: int) -> Decimal:
    """As at school: a half goes up."""
    return Decimal(str(value)).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)


def format_decimal(value: Decimal) -> str:
    return f"{value:zf}".replace("-", "−")


def format_short(value: float | Decimal, decimals: int = 2) -> str:
    """Rounded, and with no zeros at the end."""
    return format_decimal(rounded(value, decimals).normalize())


def format_pair(vector: Iterable[float | Decimal], decimals: int = 1) -> str:
    return "(" + ", ".join(format_short(one, decimals) for one in vector) + ")"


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
    """With the fewest decimals at which the rounding changes no digit of a weight or of the mix."""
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
        rows["projected"].append([format_pair(attention.queries[at].tolist()), format_pair(key), format_pair(value)])
        rows["scored"].append([f"{products} = {format_short(attention.dots[query_index, at].item())}", score])
        rows["mixed"].append(
            [power, f"{power} ÷ {total} ≈ {format_decimal(sheet.weights[at])}", f"× {format_pair(value)} ≈ ({part})"]
        )
    all_weights = sum(sheet.weights, Decimal())
    rows["mixed"].append([total, "1" if all_weights == 1 else f"{all_weights} ≈ 1", f"mix ≈ {format_pair(sheet.output)}"])
    return rows
