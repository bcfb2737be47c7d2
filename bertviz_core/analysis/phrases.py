"""Parts of the sentences about a prediction, whether it is a probability or a score."""

from collections.abc import Sequence

from bertviz_core.wording import Reading, chance, number


def amount(value: float, measure: str) -> str:
    return chance(value) if measure == "probability" else number(value, 3)


def listed(names: Sequence[str], most: int = 3) -> str:
    """As in "a, b and c", or "a, b, c and 2 more"."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def joined(*parts: Reading) -> Reading:
    """With spaces between. A name that several of them use must mean the same in each."""
    values = {name: value for part in parts for name, value in part.values.items()}
    return Reading(" ".join(part.template for part in parts if part.template), values)
