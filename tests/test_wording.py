import math
import random

import pytest

from bertviz_core.errors import NotFiniteError
from bertviz_core.wording import (
    and_others,
    argmax_ties,
    counted,
    format_pair,
    format_prob,
    number,
    percent,
    require_finite,
)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (
            [number(value) for value in (0.5, -1.234, 0, -0.0, 0.0031, -3.88e-5, 2e-9)],
            "0.50 −1.23 0.00 0.00 0.0031 −0.000039 2e−09",
        ),
        ([format_prob(value) for value in (0.098, 0.00074, 0.99997, 1, 0)], "0.098 0.00074 0.99997 1.000 0.000"),
        ([percent(value) for value in (0.83, 0.002, 0.9996, 0.9999999, 0, 1.5)], "83% 0.2% 99.96% 100% 0% 150%"),
        ([*format_pair(0.3001, 0.3004), *format_pair(0.3, 0.3)], "0.3001 0.3004 0.30 0.30"),
        ([counted(1, "token"), counted(0, "token"), and_others([1, 2], "head")], "1 token 0 tokens  and 1 other head"),
    ],
)
def test_numbers_in_words(found, expected):
    assert " ".join(found) == expected


def test_a_printed_number_keeps_its_sign_and_its_size():
    draw = random.Random(0)
    for _ in range(2000):
        value = draw.choice([-1, 1]) * 10 ** draw.uniform(-12, 3)
        assert 0.5 <= float(number(value, draw.randrange(5)).replace("−", "-")) / value <= 2


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 3, 2], [1]), ([0, 0], [0, 1]), ([-2, -1, -1], [1, 2]), ([0.2, 0.20000001], [0, 1]), ([1e-9, 2e-9], [1])],
)
def test_ties(values, expected):
    assert argmax_ties(values) == expected


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_what_is_not_finite_is_never_put_into_words(value):
    for word in (
        number,
        format_prob,
        percent,
        lambda x: format_pair(1, x),
        lambda x: argmax_ties([1, x]),
        require_finite,
    ):
        with pytest.raises(NotFiniteError, match="not finite"):
            word(value)
