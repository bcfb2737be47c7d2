"""Attention by hand, worked as on paper: each line starts from the rounded numbers that the lines before it print."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from bertviz_core.analysis.by_hand import ByHand

# Decimals of the weights, and of the scores and powers before them, from the shortest sheet to the longest.
PRECISIONS = [(weights, weights + more) for weights in range(2, 7) for more in range(3)]


def rounded(value: float | Decimal, decimals: int) -> Decimal:
    """As at school: a half goes up."""
    return Decimal(str(value)).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP)


def written(value: Decimal) -> str:
    return f"{value:zf}".replace("-", "−")


def short(value: float | Decimal, decimals: int = 2) -> str:
    """Rounded, and with no zeros at the end."""
    return written(rounded(value, decimals).normalize())


def pair(vector: Iterable[float | Decimal], decimals: int = 1) -> str:
    return "(" + ", ".join(short(one, decimals) for one in vector) + ")"


@dataclass(frozen=True)
class WorkedExample:
    """The lists have an entry for each token."""

    scores: list[Decimal]
    powers: list[Decimal]
    total: Decimal
    weights: list[Decimal]
    parts: list[list[Decimal]]  # each weight times its value
    mix: list[Decimal]  # their sum, to one decimal


def _worked(found: ByHand, looker: int, weight_decimals: int, decimals: int) -> WorkedExample:
    def keeping_digits(value: Decimal) -> Decimal:
        """A small number keeps as many digits as the others have decimals, so that it can still be divided."""
        return rounded(value, max(decimals, decimals - value.adjusted() - 1))

    scores = [rounded(rounded(dot, 2) / Decimal(2).sqrt(), decimals) for dot in found.dots[looker].tolist()]
    powers = [keeping_digits(score.exp()) for score in scores]
    total = keeping_digits(sum(powers, Decimal()))
    weights = [rounded(power / total, weight_decimals) for power in powers]
    parts = [
        [rounded(weight * rounded(one, 1), weight_decimals) for one in value]
        for weight, value in zip(weights, found.values.tolist(), strict=True)
    ]
    mix = [rounded(sum(column, Decimal()), 1) for column in zip(*parts, strict=True)]
    return WorkedExample(scores, powers, total, weights, parts, mix)


def _agree(printed: Sequence[Decimal], exact: Sequence[float], decimals: int) -> bool:
    half_a_digit = 10**-decimals / 2 + 1e-12  # an exact half may go either way
    return all(abs(float(one) - true) <= half_a_digit for one, true in zip(printed, exact, strict=True))


def worked_example(found: ByHand, looker: int) -> WorkedExample:
    """With the fewest decimals at which the rounding changes no digit of a weight or of the mix."""
    weights, mix = found.weights[looker].tolist(), found.mixes[looker].tolist()
    for weight_decimals, decimals in PRECISIONS:
        sheet = _worked(found, looker, weight_decimals, decimals)
        if _agree(sheet.weights, weights, weight_decimals) and _agree(sheet.mix, mix, 1):
            break
    return sheet


def _factor(value: float) -> str:
    return f"({short(value)})" if value < 0 else short(value)


def tables(found: ByHand, looker: int) -> dict[str, list[list[str]]]:
    """The rows of the page's three tables, as text."""
    sheet, query = worked_example(found, looker), found.queries[looker].tolist()
    total = written(sheet.total.normalize())
    rows: dict[str, list[list[str]]] = {"projected": [], "scored": [], "mixed": []}
    for at, (key, value) in enumerate(zip(found.keys.tolist(), found.values.tolist(), strict=True)):
        products = " + ".join(f"{_factor(q)}×{_factor(k)}" for q, k in zip(query, key, strict=True))
        score, power = (written(column[at].normalize()) for column in (sheet.scores, sheet.powers))
        part = ", ".join(written(one.normalize()) for one in sheet.parts[at])
        rows["projected"].append([pair(found.queries[at].tolist()), pair(key), pair(value)])
        rows["scored"].append([f"{products} = {short(found.dots[looker, at].item())}", score])
        rows["mixed"].append(
            [power, f"{power} ÷ {total} ≈ {written(sheet.weights[at])}", f"× {pair(value)} ≈ ({part})"]
        )
    all_weights = sum(sheet.weights, Decimal())
    rows["mixed"].append([total, "1" if all_weights == 1 else f"{all_weights} ≈ 1", f"mix ≈ {pair(sheet.mix)}"])
    return rows
