"""The picture that plays the steps: what is sent to it, and what it reports."""

import secrets
from dataclasses import asdict
from functools import partial
from pathlib import Path
from string import Formatter
from typing import Any

from bertviz_core.analysis.tasks.generation import Generation, GenerationRequest, GenerationStep
from bertviz_core.api import Model
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, counted, format_prob, percent
from pages.write import readings
from pages.write.controls import GENERATION_SETTINGS, MAX_LENGTH, MODEL_SETTINGS, format_picks
from pages.write.models import TOKEN_SETTINGS
from pages.write.step_attention import StepAttention, step_attentions

SCRIPT = Path(__file__).with_name("writing.js")
COLOURS = ("panel", "faint", "rule", "attention", "chosen", "chosen_ink")


def current_step(view: View, generation: Generation) -> int | None:
    """The step, from 1, on which the user stopped, or None. A step past the end becomes the last."""
    settings, last = view.settings, len(generation.steps)
    if (step := settings.number("step", 0, 1, MAX_LENGTH)) > last:
        if "step" in settings.from_link:
            settings.notify(f"The link's step is {step}, but the text ends at step {last}.")
        settings.put(step=last)
    return min(step, last) or None


def _generation_id(settings: Settings) -> str:
    return f"{hash(tuple(map(settings.values.get, (*MODEL_SETTINGS, *GENERATION_SETTINGS)))):x}"


def _on_report(
    settings: Settings, memory: dict[str, Any], request: GenerationRequest, generation: Generation, report: Any
) -> None:
    """Stepping adds nothing to the history, so that Back undoes a pick."""
    match report:
        case {"visit": visit, "serial": int(serial), "id": drawn_for, "step": int(step), "pick": pick}:
            if visit != memory["visit"]:  # it was made before Back or Forward
                return
        case _:
            return
    memory["step serial"] = serial
    if drawn_for != _generation_id(settings) or not 1 <= step <= len(generation.steps):  # that text is gone
        return
    if pick is None:
        settings.put(step=step, token=None, target=None)  # the viewer then opens on this step
        return
    picks = [one for one in request.picks if one[0] < step - 1]
    settings.change(**dict.fromkeys(TOKEN_SETTINGS), step=step, picks=format_picks([*picks, (step - 1, pick)]))


def _format_probability(value: float) -> str:
    return "<0.001" if 0 < value < 0.001 else format_prob(value) if value < 0.9995 or value == 1 else ">0.999"


def _candidate_rows(step: GenerationStep, vocab_size: int) -> list[dict[str, Any]]:
    """One for each candidate, and one for all other tokens together."""
    rows: list[dict[str, Any]] = [
        {
            "id": one.token_id,
            "label": one.token,
            "values": [one.probability, one.tempered, one.chance],
            "cut": one.cut_by and f"cut by {one.cut_by}",
            "written": one == step.chosen,
        }
        for one in step.candidates
    ]
    if vocab_size > len(rows):
        left = step.pool_size - sum(not one.cut_by for one in step.candidates)
        label = f"all others ({left:,} not cut)" if left else "all others"
        rows.append(
            {
                "id": None,
                "label": label,
                "values": step.remaining_mass(),
                "cut": "" if left else "cut",
                "written": False,
            }
        )
    return [
        row | {"numbers": [_format_probability(value) if value else "0" for value in row["values"]]} for row in rows
    ]


def _split_reading(sentence: Reading) -> list[str]:
    """The sentence as plain text and tokens in alternation, so that the script can set the tokens in bold."""
    parsed = Formatter().parse(sentence.template)
    return [piece for words, name, *_ in parsed for piece in (words, str(sentence.values[name]) if name else "")]


def _attention_data(attention: StepAttention) -> dict[str, Any]:
    top = max(attention.without_sink)
    return {
        "weights": [float(f"{weight:.4g}") for weight in attention.weights],
        "top": top,
        "topLabel": percent(top),
        "sink": attention.sink,
        "sinkLabel": "" if attention.sink is None else percent(attention.weights[attention.sink]),
    }


def show_steps(view: View, model: Model, request: GenerationRequest, generation: Generation) -> None:
    settings, memory, (layers, heads) = view.settings, view.memory, generation.step_attention().shape[:2]
    choices = {0: "All layers"} | {layer: f"Layer {layer}" for layer in range(1, layers + 1)}
    with view.further_settings():
        layer = view.menu("The heads that the tints average", "look", choices, width=240)
    is_cross_attention, attentions = (
        generation.trace.cross_attention is not None,
        step_attentions(generation, layer or None),
    )
    averaged = counted(heads if layer else layers * heads, "cross-attention head" if is_cross_attention else "head")
    steps = [
        {
            "token": step.chosen.token,
            "picked": step.picked,
            "rows": _candidate_rows(step, model.config.vocab_size),
            "text": model.tokenizer.pipeline.decode(generation.ids[: index + 1]),
            "reading": _split_reading(readings.step_summary(generation, index, request.sampling, attention)),
            **_attention_data(attention),
        }
        for index, (step, attention) in enumerate(zip(generation.steps, attentions, strict=True))
    ]
    penalised = model.generation_config.repetition_penalty != 1 or any(
        one.ruled_out for step in generation.steps for one in step.candidates
    )
    data = {
        "prompt": generation.prompt.labels,
        "template": [added and request.chat for added in generation.prompt.special],
        "crosses": is_cross_attention,
        "averaged": f"mean of {f'the {averaged} of layer {layer}' if layer else f'all {averaged}'}",
        "tempered": "After rules, temperature" if penalised else "After temperature",
        "steps": steps,
        "step": current_step(view, generation),
        "presenting": settings.flag("present"),
        "offline": view.screen.offline,
        "colours": {name: colour for name, colour in asdict(view.palette).items() if name in COLOURS},
        "id": _generation_id(settings),
        "visit": memory.setdefault("visit", secrets.token_hex(4)),
        "serial": memory.get("step serial", 0),
    }
    on_state = {"report": partial(_on_report, settings, memory, request, generation)}
    view.add(Picture("writing", "This step", SCRIPT, data, {}, on_state))
