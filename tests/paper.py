"""Read a sentence's numbers as a learner with a calculator does."""

import re
from decimal import ROUND_HALF_UP, Decimal

NUMBER = r"[−-]?\d[\d,]*(?:\.\d+)?(?:e[−-]\d+)?"


def numbers(text):
    """All that it prints, each with its printed digits."""
    return [Decimal(one.replace("−", "-").replace(",", "")) for one in re.findall(NUMBER, str(text))]


def gives(exact, printed):
    """Whether `exact`, rounded as at school to the digits of `printed`, is that."""
    return Decimal(exact if isinstance(exact, Decimal) else float(exact)).quantize(printed, ROUND_HALF_UP) == printed


def shows(printed, exact):
    """Whether a printed number is within half of its last digit of a float32 result."""
    (found,) = numbers(printed)
    return abs(float(found) - float(exact)) <= 10.0 ** found.as_tuple().exponent / 2 + 2e-5 * abs(float(exact)) + 1e-7
