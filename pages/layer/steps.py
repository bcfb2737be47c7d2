"""The steps of a layer in order, and their clickable diagram."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.model.block import MLP, Block, PreNormBlock
from bertviz_core.model.config import Config
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.ui.parts import Precomputed
from bertviz_core.ui.view import View
from pages.layer import readings, step_views
from pages.layer.scene import LayerScene, sparkline

DIAGRAM_SCRIPT = Path(__file__).with_name("layer_diagram.js")
PER_HEAD_STEPS = ("qkv", "head-norm", "turn", "scores", "softmax", "mix")  # each head does these for itself
BY_HAND_STEPS = ("qkv", "scores", "softmax", "mix")


@dataclass(frozen=True)
class LayerStep:
    name: str  # in the URL
    label: str
    result: str  # the attribute of LayerActivations that the diagram draws as a sparkline
    show: Callable[[View, LayerScene, Config], None]
    code: object
    sections: tuple[str, ...]  # the sections of prose.md that explain it
    residual_from: str = ""  # the step where this one's residual connection starts


def _residual_step(name: str, label: str, stage: str, residual_from: str = "") -> LayerStep:
    """A sum, a norm or both, as the label says."""
    add, norm = "Add" in label, "norm" in label.lower()
    show = partial(step_views.add_and_norm, stage=stage, branch=name.rpartition("-")[0], add=add, norm=norm)
    code = Block if add and norm else PreNormBlock
    sections = tuple(section for section, shown in (("Why add to the input?", add), ("Why the norm?", norm)) if shown)
    return LayerStep(name, label, f"{stage}.{'result' if norm else 'total'}", show, code, sections, residual_from)


_QKV = "Where do q, k and v come from?"
_INPUT = LayerStep("input", "Input", "before_attention.kept", step_views.inputs, Block, ("What goes into a layer?",))
_ATTENTION = (
    LayerStep("qkv", "q, k, v", "projected_query", step_views.projections, MultiHeadAttention, (_QKV,)),
    LayerStep("scores", "q · k", "scores", step_views.scores, attend, ("How is a match measured?",)),
    LayerStep("softmax", "Softmax", "weights", step_views.softmax, attend, ("Why softmax?",)),
    LayerStep("mix", "Weighted sum", "head_output", step_views.weighted_sum, attend, ("What does the token get?",)),
    LayerStep("join", "Concat", "head_outputs", step_views.concat, MultiHeadAttention, ("Why several heads?",)),
    LayerStep(
        "project",
        "Projection",
        "after_attention.added",
        step_views.output_projection,
        MultiHeadAttention,
        ("Why an output projection?",),
    ),
)
_FEED_FORWARD = LayerStep(
    "feed-forward",
    "Feed-forward",
    "after_feed_forward.added",
    step_views.feed_forward,
    MLP,
    ("Why a feed-forward network?",),
)

POST_NORM = (
    _INPUT,
    *_ATTENTION,
    _residual_step("attention-norm", "Add & norm", "after_attention", residual_from="input"),
    _FEED_FORWARD,
    _residual_step("feed-forward-norm", "Add & norm", "after_feed_forward", residual_from="attention-norm"),
)
PRE_NORM = (
    replace(_INPUT, code=PreNormBlock),
    _residual_step("attention-norm", "Norm", "before_attention"),
    *_ATTENTION,
    _residual_step("attention-add", "Add", "after_attention", residual_from="input"),
    _residual_step("feed-forward-norm", "Norm", "after_attention"),
    _FEED_FORWARD,
    _residual_step("feed-forward-add", "Add", "after_feed_forward", residual_from="attention-add"),
)
_QK_NORM = LayerStep(
    "head-norm", "QK-norm", "unrotated_query", step_views.qk_norm, MultiHeadAttention, ("Why normalise q and k?",)
)
_ROPE = LayerStep("turn", "RoPE", "query", step_views.rope, RotaryEmbedding, ("Why rotate q and k?",))
_NO_NORM = LayerStep(
    "attention-norm", "No norm", "before_attention.kept", step_views.no_norm, Block, ("Why no norm here?",)
)


def steps_of(config: Config, layer: int) -> dict[str, LayerStep]:
    """By name, in order. All layers of a model have the same names. `layer` counts from 1."""
    steps = list(PRE_NORM if config.pre_norm else POST_NORM)
    at = [step.name for step in steps].index("scores")
    steps[at:at] = ([_QK_NORM] if config.qk_norm else []) + ([_ROPE] if config.positions == "rotary" else [])
    if config.pre_norm and layer == 1 and not config.first_norm:
        steps[1] = _NO_NORM
    return {step.name: step for step in steps}


def diagram(view: View, steps: Sequence[LayerStep], chosen: LayerStep, scene: LayerScene, config: Config) -> None:
    settings, activations, names = view.settings, scene.activations, [step.name for step in steps]

    def clicked(click: Any) -> None:
        if isinstance(click, dict) and click.get("setting") in ("layer", "head", "step"):
            settings.change(**{click["setting"]: click.get("value")})  # the next run checks it like any link

    def drawn(step: LayerStep) -> dict[str, object]:
        result = attrgetter(step.result)(activations).flatten()
        shortcut = names.index(step.residual_from) if step.residual_from else None
        place = {"inHead": step.name in PER_HEAD_STEPS, "from": shortcut}
        return {"name": step.name, "label": step.label, "size": len(result), "sketch": sparkline(result), **place}

    used = ("attention", "chosen", "faint", "paper", "panel", "rule")
    data = {
        "chosen": {"layer": activations.layer, "head": activations.head, "step": chosen.name},
        "layers": [readings.layer_hover(config, layer) for layer in range(1, config.layers + 1)],
        "isEncoder": config.decoder_layers > 0,
        "sharers": list(activations.kv_group) if activations.kv_group_size > 1 else [],
        "heads": [readings.head_hover(scene, head) for head in range(1, config.heads + 1)],
        "steps": list(map(drawn, steps)),
        "colours": {name: getattr(view.palette, name) for name in used},
    }
    choices = {"step": names, "layer": range(1, config.layers + 1), "head": range(1, config.heads + 1)}
    clicks = [{"setting": setting, "value": value} for setting, values in choices.items() for value in values]
    view.picture(DIAGRAM_SCRIPT, data, "The steps of the layer", click=Precomputed(clicked, clicks))
