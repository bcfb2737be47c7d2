"""One token followed through one layer: the controls, the diagram, and the step that is open."""

import math

from bertviz_core.analysis.examples import default_token
from bertviz_core.analysis.layer_activations import (
    LayerActivations,
    LayerRun,
    LayerSwitches,
    rows_to_show,
    run_layer,
    token_activations,
    why_no_slices,
)
from bertviz_core.api import Model
from bertviz_core.errors import NoInternalsError
from bertviz_core.model.config import Config
from bertviz_core.server.cache import cached
from bertviz_core.server.traces import trace_text
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import prose
from bertviz_core.ui.lesson import jump_button
from bertviz_core.ui.lesson_code import readable_code
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import MAX_TINT, Chip, chips
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.viewer.maps import UNITS
from bertviz_core.wording import format_prob
from pages.layer import readings
from pages.layer.conditional_prose import resolve_conditions, show_prose_for_model
from pages.layer.formulas import formulas
from pages.layer.scene import LayerScene
from pages.layer.steps import BY_HAND_STEPS, LayerStep, diagram, steps_of

MAX_ROWS = 40
NOTES = "What the switches do, and how to read the colours"


def _run(model: Model, text: str, pair: str, layer: int, switches: LayerSwitches) -> LayerRun:
    return run_layer(model, cached(trace_text)(model, text, pair).hidden, layer, switches)


def layer_activations(
    model: Model, text: str, pair: str, layer: int, switches: LayerSwitches, head: int, token: int
) -> LayerActivations:
    return token_activations(model, cached(_run)(model, text, pair, layer, switches), head, token)


def missing_switches(config: Config) -> dict[str, str]:
    """The switches that this model is not offered, each with the reason."""
    missing = {} if config.scaled_scores else {"scale": "This model never divides by √d, so it has no such switch."}
    if reason := why_no_slices(config):
        missing["slices"] = f"This model’s heads cannot be run as slices: {reason}."
    return missing


def _switches(view: View, model: Model, step: str, switch_row: Box) -> LayerSwitches:
    """A switch is in sight at the steps that it acts on, and while it is flipped."""

    def switch(label: str, name: str, default: bool, steps: tuple[str, ...], fixed: bool = False) -> bool:
        value = view.settings.flag(name, default) or fixed
        if reason := missing_switches(model.config).get(name):
            if value != default:
                view.settings.notify(reason)
            view.settings.put(**{name: None})
            return default
        with switch_row if step in steps or value != default else view.further_settings():
            return view.control("switch", label, name, value, disabled=fixed)

    causal = model.config.causal  # then the mask is part of the model
    return LayerSwitches(
        scale=switch("Divide by √d", "scale", True, ("scores", "softmax")),
        causal=switch("Causal mask", "causal", causal, ("scores", "softmax"), fixed=causal),
        slices=switch("Heads as slices", "slices", False, ()),
    )


def _token_chips(view: View, encoded: Encoded, activations: LayerActivations) -> None:
    def chip(at: int, weight: float) -> Chip:
        tint, colour = round(MAX_TINT * math.sqrt(weight), 2), view.palette.attention
        hover = f"weight {format_prob(weight)}"
        return Chip(encoded.labels[at], colour=colour, tint=tint, chosen=at == activations.token, hover=hover)

    row = [chip(at, weight) for at, weight in enumerate(activations.weights.tolist())]
    chips(view, row, "followed", "The token to follow", selection.token_click_handler(view, target=None), height=64)


def _target_menu(view: View, encoded: Encoded, activations: LayerActivations) -> int:
    strongest = int(activations.weights.argmax())
    target = selection.selected_position(view, "target", encoded.labels, strongest)
    names: dict[int | str, str] = {selection.NONE: "looks at its top token"}
    names |= {position: f"looks at {label} ({position})" for position, label in enumerate(encoded.labels)}
    shown = target if target is not None and "target" in view.settings else selection.NONE
    choose = selection.token_click_handler(view, "target")
    view.control("menu", "Looks at", "target", shown, choose, choices=names, label_visibility="collapsed", width=200)
    return strongest if target is None else target


def _row_candidates(view: View, encoded: Encoded) -> list[int]:
    """The tokens that may get a row: all, or for a pair those of one sentence."""
    choice, names = "all", {"all": "A and B", "a": "A", "b": "B"}
    if len(encoded.texts) == 2:
        with view.further_settings():
            choice = view.choices("Sentences that get rows", "rows", names, label_visible=True)
    return [position for position, segment in enumerate(encoded.segments) if choice in ("all", "ab"[segment])]


def step_summary(view: View, step: LayerStep, config: Config) -> str:
    """What the step is for, in a line."""
    lines = dict(prose.list_items(view.prose["The steps in brief"]))
    return resolve_conditions(lines[step.label], config)


def show_real_model(view: View, model: Model, text: str, pair: str, switch_row: Box) -> None:
    if not model.is_native:
        raise NoInternalsError(
            "This model runs through transformers, which shows its attention but not the steps inside a layer. "
            "“By hand” and “Architectures” work with any model."
        )
    settings = view.settings
    name = settings.choice("step", list(steps_of(model.config, 1)), "scores")
    switches = _switches(view, model, name, switch_row)
    encoded = view.compute(trace_text, model, text, pair).encoded
    text_notices(view, model, encoded)

    (layer, head), default = selection.selected_head(view, model), default_token(model, encoded)
    token = selection.selected_position(view, "token", encoded.labels, default)
    activations = view.compute(
        layer_activations, model, text, pair, layer, switches, head, default if token is None else token
    )
    if settings.choice("unit", UNITS) == "words" and (message := readings.subword_notice(encoded, activations.token)):
        settings.notify(message)  # a link from the viewer says whether it showed whole words
    settings.put(unit=None)
    changes = {", no √d": not switches.scale, ", causal mask": switches.causal, ", slices": switches.slices}
    flipped = "".join(label for label, is_on in changes.items() if is_on)
    where = f"{'encoder layer' if model.config.decoder_layers else 'layer'} {layer}, head {head}"
    view.about["following"] = f"{encoded.labels[activations.token]} in {where}{flipped}"
    with view.row():
        view.markdown("**Follow**")
        _token_chips(view, encoded, activations)
        target = _target_menu(view, encoded, activations)
    shown = rows_to_show(activations.weights, _row_candidates(view, encoded), [activations.token, target], MAX_ROWS)
    scene = LayerScene(activations, encoded.labels, shown, target, view.palette)

    steps = steps_of(model.config, layer)
    step = steps[name]
    diagram(view, list(steps.values()), step, scene, model.config)
    view.explain(step_summary(view, step, model.config))
    step.show(view, scene, model.config)
    if step.name in ("input", *BY_HAND_STEPS) and len(shown) < len(encoded):
        view.caption(readings.rows_shown(scene))
    show_prose_for_model(view, model.config, *step.sections)
    later = list(steps.values())[list(steps).index(step.name) + 1 :]
    view.steps_left = len(later)
    with view.row():
        if later:
            jump_button(view, f"Next step: {later[0].label}", {"step": later[0].name}, "primary")
        if step.name in BY_HAND_STEPS:
            jump_button(view, "See this step by hand", {"view": "hand"})
    view.code(*readable_code(model, step.code), formula=formulas(model.config, switches, layer)[step.name])
    with view.fold(NOTES):
        view.markdown(resolve_conditions(view.prose[NOTES], model.config))
