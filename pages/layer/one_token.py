"""One token followed through one layer: the controls, the diagram, and the step that is open."""

import math

import streamlit as st

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY, position_of
from bertviz_core.analysis.layer import Journey, LayerRun, Switches, follow, rows_to_show, run_layer
from bertviz_core.api import Model
from bertviz_core.figures.layer import Scene
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import controls, selection, state
from bertviz_core.ui.cache import remembered, traced
from bertviz_core.ui.charts import palette
from bertviz_core.ui.chips import STRONGEST_TINT, Chip, chips
from bertviz_core.ui.layer import readings
from bertviz_core.ui.layer.diagram import diagram
from bertviz_core.ui.layer.formulas import formulas
from bertviz_core.ui.layer.steps import POST_NORM, PRE_NORM
from bertviz_core.ui.page import show_code
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, text_notices
from bertviz_core.viewer.maps import UNITS
from bertviz_core.wording import chance

EXAMPLES = (THIRSTY, FULL, *(example for example in ATTENTION_EXAMPLES if example.pair))
MOST_ROWS = 40


@remembered
def _run(model: Model, text: str, pair: str, layer: int, switches: Switches) -> LayerRun:
    return run_layer(model, traced(model, text, pair).hidden, layer, switches)


def _switches(model: Model) -> Switches:
    causal = model.config.causal  # then the mask is part of the model
    return Switches(
        scale=controls.switch("Divide by √d", "scale", True),
        causal=controls.switch("Causal mask", "causal", causal, disabled=causal),
        slices=controls.switch("Heads as slices", "slices"),
    )


def _middle_word(encoded: Encoded) -> int:
    """The start of the word that is nearest the middle. In a pair, the middle itself is often [SEP] or a full stop."""

    def demerit(position: int) -> tuple[bool, bool, int]:
        is_word = any(map(str.isalnum, encoded.tokens[position]))
        return encoded.special[position], not is_word, abs(position - (len(encoded) - 1) // 2)

    return min((pieces[0] for pieces in encoded.word_positions), key=demerit)


def _token(model: Model, encoded: Encoded) -> int:
    """Unless one is chosen: an example's own word, or else the middle one, which has neighbours on both sides."""
    examples = [example for example in (*ATTENTION_EXAMPLES, *model.examples) if example.text == encoded.texts[0]]
    words = (position_of(encoded, example.word) for example in examples)
    default = next((found for found in words if found is not None), _middle_word(encoded))
    token = selection.position("token", encoded.labels, default)
    return default if token is None else token


def _token_chips(encoded: Encoded, journey: Journey) -> None:
    def tint(weight: float) -> float:
        return round(STRONGEST_TINT * math.sqrt(weight), 2)

    colour = palette().attention
    items = [
        Chip(label, colour=colour, tint=tint(weight), chosen=i == journey.token, hover=f"weight {chance(weight)}")
        for i, (label, weight) in enumerate(zip(encoded.labels, journey.weights.tolist(), strict=True))
    ]
    chips(items, "followed", "The token to follow", lambda index: state.change(token=index, target=None), height=64)


def _target(encoded: Encoded, journey: Journey) -> int:
    strongest = int(journey.weights.argmax())
    target = selection.position("target", encoded.labels, strongest)
    names: dict[int | str, str] = {selection.NONE: "looks at its top token"}
    names |= {position: f"looks at {label} ({position})" for position, label in enumerate(encoded.labels)}
    shown = target if target is not None and state.is_set("target") else selection.NONE
    options = controls.bound_menu("target", shown)
    st.selectbox(
        "Looks at", list(names), format_func=names.__getitem__, label_visibility="collapsed", width=200, **options
    )
    return strongest if target is None else target


def _candidates(encoded: Encoded) -> list[int]:
    """The tokens that may get a row: all, or for a pair those of one sentence."""
    choice = "all"
    if len(encoded.texts) == 2:
        names = {"all": "A and B", "a": "A", "b": "B"}
        choice = controls.buttons("Sentences that get rows", "rows", names, label_visibility="collapsed")
    return [position for position, segment in enumerate(encoded.segments) if choice in ("all", "ab"[segment])]


def _mention_pieces(encoded: Encoded, token: int) -> None:
    """A link from the viewer says whether it showed whole words."""
    if state.choice("unit", UNITS) == "words" and (message := readings.pieces_not_words(encoded, token)):
        state.tell(message)
    state.put(unit=None)


def one_token(text: str, pair: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        example_buttons(EXAMPLES, text, pair)
        st.space("stretch")
        switch_row = st.container(horizontal=True, width="content")
    refuse_if_too_long(text, pair)
    model = current_model()
    with switch_row:
        switches = _switches(model)
    encoded = traced(model, text, pair).encoded
    text_notices(model, encoded)

    layer, head = selection.layer_and_head(model)
    journey = follow(model, _run(model, text, pair, layer, switches), int(head), _token(model, encoded))
    _mention_pieces(encoded, journey.token)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown("**Follow**", width="content")
        _token_chips(encoded, journey)
        target, candidates = _target(encoded, journey), _candidates(encoded)
    shown = rows_to_show(journey.weights, candidates, [journey.token, target], MOST_ROWS)
    scene = Scene(journey, encoded.labels, shown, target, palette())

    steps = {step.name: step for step in (PRE_NORM if model.config.pre_norm else POST_NORM)}
    step = steps[state.choice("step", list(steps), "scores")]
    diagram(list(steps.values()), step, scene, model.config)
    with st.container(gap="xxsmall", key="open_step"):
        if step.has_rows and len(shown) < len(encoded):
            st.caption(readings.rows_shown(scene))
        step.view(scene, model.config)
    show_code(*step.code, formula=formulas(model.config, switches)[step.name])
