"""Numbers and comparisons in words that stay true when a result is tiny, tied or saturated.

What is not finite is never put into words: every function here raises `NotFiniteError` for it, which a page shows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from bertviz_core.errors import NotFiniteError

TIE_TOLERANCE = 1e-6  # float32 cannot tell apart two results that are closer than this share of their size


@dataclass
class Reading:
    """A sentence that reads a result. The template is ours; the values may be anyone's text."""

    template: str
    values: dict[str, object]

    def __str__(self) -> str:
        return self.template.format(**self.values)


def reading(template: str, **values: object) -> Reading:
    return Reading(template, values)


def require_finite(*results: ArrayLike) -> None:
    """For a sentence that compares before it prints. NaN fails every comparison, and would be read as "no change"."""
    if not all(np.isfinite(np.asarray(result, dtype=float)).all() for result in results):
        raise NotFiniteError


def number(value: float, decimals: int = 2) -> str:
    """With a real minus sign. What would print as zero, and is not, gets two significant digits."""
    if not math.isfinite(value := float(value)):
        raise NotFiniteError
    if not value or round(value, decimals):
        text = f"{value:z.{decimals}f}"
    else:
        text = np.format_float_positional(value, 2, fractional=False) if abs(value) > 1e-7 else f"{value:.0e}"
    return text.replace("-", "−")


def _format_below(whole: int, value: float, decimals: int) -> str:
    """With more decimals, if `value` would round to `whole` and is not."""
    while value < whole == round(value, decimals) and decimals < 8:
        decimals += 1
    return number(value, decimals)


def format_prob(probability: float) -> str:
    """Three decimals, or as many as it takes to tell it from 0 and from 1."""
    return number(probability, 0) if 0 < probability < 0.001 else _format_below(1, float(probability), 3)


def percent(share: float, decimals: int = 0) -> str:
    """0% only for nothing, and 100% only for all."""
    return _format_below(100, 100.0 if abs(share - 1) < TIE_TOLERANCE else 100 * float(share), decimals) + "%"


def format_pair(first: float, second: float, decimals: int = 2) -> tuple[str, str]:
    """Two numbers, with enough decimals to differ unless they tie."""
    second = first if len(argmax_ties([first, second])) == 2 else second
    while first != second and number(first, decimals) == number(second, decimals) and decimals < 8:
        decimals += 1
    return number(first, decimals), number(second, decimals)


def format_prob_pair(first: float, second: float) -> tuple[str, str]:
    """Two probabilities, which read the same only if they tie."""
    spelled = format_prob(first), format_prob(second)
    return format_pair(first, second, 3) if spelled[0] == spelled[1] else spelled


def operands(
    result: str,
    operation: Callable[..., float],
    *values: float,
    decimals: int = 2,
    spell: Callable[[float, int], str] = number,
) -> list[str]:
    """The `values` of a worked line, with as many decimals as it takes for them to give its printed `result`."""

    def as_read(text: str) -> Decimal:
        return Decimal(text.replace("−", "-").removesuffix("%"))

    printed = as_read(result)
    half_a_digit = 10.0 ** int(printed.as_tuple().exponent) / 2
    for count in range(decimals, decimals + 10):
        texts = [spell(value, count) for value in values]
        miss = abs(operation(*(float(as_read(text)) for text in texts)) - float(printed))
        if miss < half_a_digit * (1 - TIE_TOLERANCE):  # exactly half could be rounded either way
            return texts
    return [spell(value, decimals) for value in values]  # the result itself lies halfway


def argmax_ties(values: ArrayLike) -> list[int]:
    """The indices of the largest value and of all that tie with it, in order."""
    require_finite(numbers := np.asarray(values, dtype=float))
    return np.flatnonzero(numbers >= numbers.max() - TIE_TOLERANCE * abs(numbers.max())).tolist()


def activation_name(activation: str) -> str:
    return {"gelu": "GELU", "gelu_tanh": "GELU", "relu": "ReLU", "silu": "SiLU"}.get(activation, activation)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def and_others(tied: Sequence[object], noun: str) -> str:
    """What follows the first of several that tie, such as " and 2 other tokens"."""
    return f" and {counted(len(tied) - 1, f'other {noun}')}" if len(tied) > 1 else ""


def format_metric(value: float, measure: str) -> str:
    return format_prob(value) if measure == "probability" else number(value, 3)


def listed(names: Sequence[str], limit: int = 3) -> str:
    """As in "a, b and c", or "a, b, c and 2 more"."""
    shown = [*names[:limit], f"{len(names) - limit:,} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def joined(*parts: Reading) -> Reading:
    """With spaces between. A name that several of them use must mean the same in each."""
    values = {name: value for part in parts for name, value in part.values.items()}
    return Reading(" ".join(part.template for part in parts if part.template), values)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
