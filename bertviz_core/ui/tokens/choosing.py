"""The chosen token, which all parts of the lesson share."""

from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import selection, state
from bertviz_core.ui.charts import palette
from bertviz_core.ui.chips import Chip, chips


def chosen_token(encoded: Encoded, default: int) -> int:
    found = selection.position("token", encoded.tokens, default)
    return default if found is None else found


def choose(position: int) -> None:
    selection.forget("token")
    state.change(token=position)


def segment_colour(encoded: Encoded, position: int) -> str:
    """Special tokens have none."""
    colours = palette()
    return "" if encoded.special[position] else (colours.segment_a, colours.segment_b)[encoded.segments[position]]


def token_chips(encoded: Encoded, chosen: int) -> None:
    row = [
        Chip(label, colour=segment_colour(encoded, position), chosen=position == chosen, hover=f"token {position}")
        for position, label in enumerate(encoded.labels)
    ]
    chips(row, "token", "Choose a token", choose, height=68)
