"""The chosen layer, head and token, kept valid as the model and the text change."""

from collections.abc import Callable, Sequence

from bertviz_core.analysis.examples import featured_head
from bertviz_core.api import Model
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View
from bertviz_core.viewer.maps import MEAN

NONE = "none"  # as a token's position: nothing is pinned, although the page would pin one by default


def _clamp_to(settings: Settings, model: Model) -> None:
    """A choice beyond this model's size becomes its last layer or head."""
    asked, last = [], []
    for name, count in (("layer", model.config.layers), ("head", model.config.heads)):
        value = settings.values.get(name, "")
        if value.isascii() and value.isdigit() and len(value) < 10 and int(value) > count:
            settings.put(**{name: count})
            asked.append(f"no {name} {int(value)}")
            last.append(f"{name} {count}")
    if asked:
        settings.notify(f"{model.name} has {' and '.join(asked)}, so this is its last: {', '.join(last)}.")


def selected_head(view: View, model: Model, default: tuple[int, int] | None = None) -> tuple[int, int]:
    """Counted from 1. Until the user chooses, it is `default`, or else the model's featured head."""
    if view.settings.values.get("head") == MEAN:
        view.settings.put(head=1)
        view.settings.notify(
            "This page shows one head at a time, so this is head 1, not the mean of the layer's heads."
        )
    layer, head = selected_head_or_mean(view, model, default)
    return layer, int(head)


def head_or_mean(settings: Settings, default: int | str, heads: int) -> int | str:
    def parse(value: str) -> int | str:
        return MEAN if value == MEAN else range_parser(1, heads)(value)

    return settings.parsed("head", default, parse, f"a whole number from 1 to {heads}")


def selected_head_or_mean(view: View, model: Model, default: tuple[int, int] | None = None) -> tuple[int, int | str]:
    _clamp_to(view.settings, model)
    if default is None:
        default = ((featured := view.compute(featured_head, model)).layer, featured.head)
    layer = view.settings.number("layer", default[0], 1, model.config.layers)
    return layer, head_or_mean(view.settings, default[1], model.config.heads)


def selected_position(view: View, name: str, tokens: Sequence[str], default: int | None = None) -> int | None:
    """A chosen token. After the text or the model changes, it stays only if the same token is still there."""

    def parse(value: str) -> int | None:
        return None if value == NONE else range_parser(0, len(tokens) - 1)(value)

    settings = view.settings
    if name == "token" and (word := view.memory.pop("pin again", None)) in tokens:  # in a student's sentence
        settings.put(token=len(tokens) - 1 - list(tokens)[::-1].index(word))
    found = settings.parsed(name, default, parse, f"a position from 0 to {len(tokens) - 1}")
    memory = view.memory.setdefault("chosen tokens", {})
    before, was = memory.get(name, (None, None))
    if before is not None and found == before and tokens[before] != was:
        found = default
        settings.put(**{name: None})
    elif before is not None and name not in settings and default is None and list(tokens[before:][:1]) == [was]:
        found = before  # an example's pinned token stays pinned when the example is edited
        settings.put(**{name: found})
    memory[name] = (found, None if found is None else tokens[found])
    return found


def token_click_handler(view: View, name: str = "token", **also: object) -> Callable[[object], None]:
    """A handler for a click on a token. `also` are settings that change with it."""
    settings, memory = view.settings, view.memory

    def choose(position: object) -> None:
        memory.get("chosen tokens", {}).pop(name, None)  # so that the old choice does not come back
        settings.change(**{name: position}, **also)

    return choose
