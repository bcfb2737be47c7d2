"""The chosen layer, head and token, kept valid as the model and the text change."""

from collections.abc import Sequence

import streamlit as st

from bertviz_core.analysis.examples import featured_head
from bertviz_core.api import Model
from bertviz_core.ui import state
from bertviz_core.ui.cache import remembered
from bertviz_core.viewer.maps import MEAN

featured = remembered(featured_head)
NONE = "none"  # as a token's position: nothing is pinned, although the page would pin one by default


def _clamp_to(model: Model) -> None:
    """A choice beyond this model's size becomes its last layer or head."""
    asked, last = [], []
    for name, count in (("layer", model.config.layers), ("head", model.config.heads)):
        value = state.current().values.get(name, "")
        if value.isascii() and value.isdigit() and len(value) < 10 and int(value) > count:
            state.put(**{name: count})
            asked.append(f"no {name} {int(value)}")
            last.append(f"{name} {count}")
    if asked:
        state.tell(f"{model.name} has {' and '.join(asked)}, so this is its last: {', '.join(last)}.")


def layer_and_head(model: Model, allow_mean: bool = False) -> tuple[int, int | str]:
    """Counted from 1. Until the user chooses, it is the model's featured head."""
    layers, heads, default = model.config.layers, model.config.heads, featured(model)
    _clamp_to(model)
    if not allow_mean and state.current().values.get("head") == MEAN:
        state.put(head=1)
        state.tell("This page shows one head at a time, so this is head 1, not the mean of the layer's heads.")

    def parse_head(value: str) -> int | str:
        return MEAN if allow_mean and value == MEAN else state.within(1, heads)(value)

    layer = state.number("layer", default.layer, 1, layers)
    expected = f"a whole number from 1 to {heads}" + (f", or {MEAN}" if allow_mean else "")
    default_head: int | str = default.head
    head = state.parsed("head", default_head, parse_head, expected)
    return layer, head


def one_head(model: Model, default: tuple[int, int]) -> tuple[int, int]:
    """For a page that has its own head to open on."""
    _clamp_to(model)
    config = model.config
    return state.number("layer", default[0], 1, config.layers), state.number("head", default[1], 1, config.heads)


def position(name: str, tokens: Sequence[str], default: int | None = None) -> int | None:
    """A chosen token. After the text or the model changes, it stays only if the same token is still there."""

    def parse(value: str) -> int | None:
        return None if value == NONE else state.within(0, len(tokens) - 1)(value)

    found = state.parsed(name, default, parse, f"a position from 0 to {len(tokens) - 1}")
    memory = st.session_state.setdefault("chosen_tokens", {})
    before, was = memory.get(name, (None, None))
    edited = not (state.is_set(name) or state.current().just_arrived)
    if before is not None and not state.came_by_link(name):
        if found == before and tokens[before] != was:
            found = default
            state.put(**{name: None})
        elif edited and default is None and list(tokens[before : before + 1]) == [was]:
            found = before  # an example's own choice outlives an edit of that example
            state.put(**{name: found})
    memory[name] = (found, None if found is None else tokens[found])
    return found


def forget(name: str) -> None:
    """The user has made a new choice, so the old one must not come back."""
    st.session_state.setdefault("chosen_tokens", {}).pop(name, None)
