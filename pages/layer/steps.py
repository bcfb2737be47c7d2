"""The steps of a layer in order, and their clickable diagram."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from bertviz_core.figures.layer import Scene, sketch
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.model.block import MLP, Block, PreNormBlock
from bertviz_core.model.config import Config
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.ui.view import View
from pages.layer import readings, views

DIAGRAM = Path(__file__).with_name("layer_diagram.js")
IN_HEAD = ("qkv", "head-norm", "turn", "scores", "softmax", "mix")  # each head does these for itself
BY_HAND = ("qkv", "scores", "softmax", "mix")


@dataclass(frozen=True)
class Step:
    name: str  # in the URL
    label: str
    result: str  # the journey's vector that the diagram sketches
    show: Callable[[View, Scene, Config], None]
    code: object
    lessons: tuple[str, ...]  # the sections of prose.md that explain it
    adds: str = ""  # the step whose result comes round by the residual shortcut


def _around(name: str, label: str, stage: str, adds: str = "") -> Step:
    """A sum, a norm or both, as the label says."""
    add, norm = "Add" in label, "norm" in label.lower()
    show = partial(views.add_and_norm, stage=stage, branch=name.rpartition("-")[0], add=add, norm=norm)
    code = Block if add and norm else PreNormBlock
    lessons = ("Why add to the input?",) * add + ("Why the norm?",) * norm
    return Step(name, label, f"{stage}.{'result' if norm else 'total'}", show, code, lessons, adds)


_QKV = "Where do q, k and v come from?"
_INPUT = Step("input", "Input", "before_attention.kept", views.inputs, Block, ("What goes into a layer?",))
_ATTENTION = (
    Step("qkv", "q, k, v", "projected_query", views.projections, MultiHeadAttention, (_QKV,)),
    Step("scores", "q · k", "scores", views.scores, attend, ("How is a match measured?",)),
    Step("softmax", "Softmax", "weights", views.softmax, attend, ("Why softmax?",)),
    Step("mix", "Mix values", "head_output", views.mix, attend, ("What does the token get?",)),
    Step("join", "Join heads", "head_outputs", views.join, MultiHeadAttention, ("Why several heads?",)),
    Step("project", "Project", "after_attention.added", views.output_projection, MultiHeadAttention, ("Why project?",)),
)
_FEED_FORWARD = Step(
    "feed-forward",
    "Feed-forward",
    "after_feed_forward.added",
    views.feed_forward,
    MLP,
    ("Why a feed-forward step?",),
)

POST_NORM = (
    _INPUT,
    *_ATTENTION,
    _around("attention-norm", "Add, norm", "after_attention", adds="input"),
    _FEED_FORWARD,
    _around("feed-forward-norm", "Add, norm", "after_feed_forward", adds="attention-norm"),
)
PRE_NORM = (
    replace(_INPUT, code=PreNormBlock),
    _around("attention-norm", "Norm", "before_attention"),
    *_ATTENTION,
    _around("attention-add", "Add", "after_attention", adds="input"),
    _around("feed-forward-norm", "Norm", "after_attention"),
    _FEED_FORWARD,
    _around("feed-forward-add", "Add", "after_feed_forward", adds="attention-add"),
)
_HEAD_NORM = Step(
    "head-norm", "Norm q, k", "unturned_query", views.head_norms, MultiHeadAttention, ("Why normalise q and k?",)
)
_TURN = Step("turn", "Turn q, k", "query", views.turn, RotaryEmbedding, ("Why turn q and k?",))
_NO_NORM = Step("attention-norm", "No norm", "before_attention.kept", views.no_norm, Block, ("Why no norm here?",))


def steps_of(config: Config, layer: int) -> dict[str, Step]:
    """By name, in order. All layers of a model have the same names. `layer` counts from 1."""
    steps = list(PRE_NORM if config.pre_norm else POST_NORM)
    at = [step.name for step in steps].index("scores")
    steps[at:at] = [_HEAD_NORM] * config.qk_norm + [_TURN] * (config.positions == "rotary")
    if config.pre_norm and layer == 1 and not config.first_norm:
        steps[1] = _NO_NORM
    return {step.name: step for step in steps}


def diagram(view: View, steps: Sequence[Step], chosen: Step, scene: Scene, config: Config) -> None:
    settings, journey, names = view.settings, scene.journey, [step.name for step in steps]

    def clicked(click: Any) -> None:
        if isinstance(click, dict) and click.get("setting") in ("layer", "head", "step"):
            settings.change(**{click["setting"]: click.get("value")})  # the next run checks it like any link

    def drawn(step: Step) -> dict[str, object]:
        result, shortcut = attrgetter(step.result)(journey).flatten(), names.index(step.adds) if step.adds else None
        place = {"inHead": step.name in IN_HEAD, "from": shortcut}
        return {"name": step.name, "label": step.label, "size": len(result), "sketch": sketch(result), **place}

    used = ("attention", "chosen", "faint", "paper", "panel", "rule")
    data = {
        "chosen": {"layer": journey.layer, "head": journey.head, "step": chosen.name},
        "layers": [readings.layer_hover(config, layer) for layer in range(1, config.layers + 1)],
        "isEncoder": config.decoder_layers > 0,
        "sharers": list(journey.sharers) if journey.sharing > 1 else [],
        "heads": [readings.head_hover(scene, head) for head in range(1, config.heads + 1)],
        "steps": list(map(drawn, steps)),
        "colours": {name: getattr(view.palette, name) for name in used},
    }
    view.picture(DIAGRAM, data, "The steps of the layer", click=clicked)
