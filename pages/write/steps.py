"""The picture that plays the steps: what is sent to it, and what it reports."""

import secrets
from dataclasses import asdict
from functools import partial
from pathlib import Path
from string import Formatter
from typing import Any

from bertviz_core.analysis.writing import Request, Step, Written
from bertviz_core.analysis.writing_looks import Look, looks
from bertviz_core.api import Model
from bertviz_core.ui.parts import Picture
from bertviz_core.ui.settings import Settings
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, chance, counted, percent
from pages.write import readings
from pages.write.asking import MAX_LENGTH, MODEL_NAMES, TEXT_NAMES, spelled
from pages.write.writers import OF_THE_TOKENS

SCRIPT = Path(__file__).with_name("writing.js")
COLOURS = ("panel", "faint", "rule", "attention", "chosen", "chosen_ink")


def current_step(view: View, written: Written) -> int | None:
    """From 1, or None if the user has not stopped on one. One that lies past the end becomes the last."""
    settings, last = view.settings, len(written.steps)
    if (step := settings.number("step", 0, 1, MAX_LENGTH)) > last:
        if "step" in settings.from_link:
            settings.tell(f"The link's step is {step}, but the text ends at step {last}.")
        settings.put(step=last)
    return min(step, last) or None


def _writing_id(settings: Settings) -> str:
    return f"{hash(tuple(map(settings.values.get, (*MODEL_NAMES, *TEXT_NAMES)))):x}"


def _take_report(settings: Settings, memory: dict[str, Any], request: Request, written: Written, report: Any) -> None:
    """Stepping adds nothing to the history, so that Back undoes a pick."""
    match report:
        case {"visit": visit, "serial": int(serial), "id": drawn_for, "step": int(step), "pick": pick}:
            if visit != memory["visit"]:  # it was made before Back or Forward
                return
        case _:
            return
    memory["step serial"] = serial
    if drawn_for != _writing_id(settings) or not 1 <= step <= len(written.steps):  # that text is gone
        return
    if pick is None:
        settings.put(step=step, token=None, target=None)  # the viewer then opens on this step
        return
    picks = [one for one in request.picks if one[0] < step - 1]
    settings.change(**dict.fromkeys(OF_THE_TOKENS), step=step, picks=spelled([*picks, (step - 1, pick)]))


def _small(value: float) -> str:
    return "<0.001" if 0 < value < 0.001 else chance(value) if value < 0.9995 or value == 1 else ">0.999"


def _rows(step: Step, vocabulary: int) -> list[dict[str, Any]]:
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
    if vocabulary > len(rows):
        left = step.in_the_draw - sum(not one.cut_by for one in step.candidates)
        label = f"all others ({left:,} in the draw)" if left else "all others"
        rows.append({"id": None, "label": label, "values": step.rest(), "cut": "" if left else "cut", "written": False})
    return [row | {"numbers": [_small(value) if value else "0" for value in row["values"]]} for row in rows]


def _pieces(sentence: Reading) -> list[str]:
    """Our words and the tokens, in turns."""
    parsed = Formatter().parse(sentence.template)
    return [piece for words, name, *_ in parsed for piece in (words, str(sentence.values[name]) if name else "")]


def _look(look: Look) -> dict[str, Any]:
    top = max(look.elsewhere)
    return {
        "weights": [float(f"{weight:.4g}") for weight in look.weights],
        "top": top,
        "topLabel": percent(top),
        "sink": look.sink,
        "sinkLabel": "" if look.sink is None else percent(look.weights[look.sink]),
    }


def show_steps(view: View, model: Model, request: Request, written: Written) -> None:
    settings, memory, (layers, heads) = view.settings, view.memory, written.looks().shape[:2]
    choices = {0: "All layers"} | {layer: f"Layer {layer}" for layer in range(1, layers + 1)}
    with view.further_settings():
        layer = view.menu("The heads that the tints average", "look", choices, width=240)
    crosses, found = written.trace.cross_attention is not None, looks(written, layer or None)
    averaged = counted(heads if layer else layers * heads, "cross-attention head" if crosses else "head")
    steps = [
        {
            "token": step.chosen.token,
            "picked": step.picked,
            "rows": _rows(step, model.config.vocab_size),
            "text": model.tokenizer.pipeline.decode(written.ids[: index + 1]),
            "reading": _pieces(readings.of_step(written, index, request.sampling, look)),
            **_look(look),
        }
        for index, (step, look) in enumerate(zip(written.steps, found, strict=True))
    ]
    penalised = model.rules.repetition_penalty != 1 or any(
        one.ruled_out for step in written.steps for one in step.candidates
    )
    data = {
        "prompt": written.prompt.labels,
        "template": [added and request.chat for added in written.prompt.special],
        "crosses": crosses,
        "averaged": f"mean of {f'the {averaged} of layer {layer}' if layer else f'all {averaged}'}",
        "tempered": "After rules, temperature" if penalised else "After temperature",
        "steps": steps,
        "step": current_step(view, written),
        "presenting": settings.flag("present"),
        "offline": view.screen.offline,
        "colours": {name: colour for name, colour in asdict(view.palette).items() if name in COLOURS},
        "id": _writing_id(settings),
        "visit": memory.setdefault("visit", secrets.token_hex(4)),
        "serial": memory.get("step serial", 0),
    }
    on_state = {"report": partial(_take_report, settings, memory, request, written)}
    view.add(Picture("writing", "This step", SCRIPT, data, {}, on_state))
