"""The steps of a layer, in order. The diagram, its shortcuts and the page all follow this list."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from bertviz_core.analysis.layer import Journey
from bertviz_core.figures.layer import Scene
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.model.block import Block, FeedForward, PreNormBlock
from bertviz_core.model.config import Config
from bertviz_core.ui.layer import views


@dataclass(frozen=True)
class Step:
    name: str  # in the URL
    label: str
    result: Callable[[Journey], Tensor]  # the vector that the diagram sketches
    view: Callable[[Scene, Config], None]
    code: tuple[object, ...]
    in_head: bool = False  # each head does it for itself
    adds: str = ""  # the step whose result comes round by the residual shortcut
    has_rows: bool = False  # its picture has a row for each token


POST_NORM = (
    Step(
        "input",
        "Input",
        lambda journey: journey.arrived[journey.token],
        views.inputs,
        (Block,),
        has_rows=True,
    ),
    Step(
        "qkv",
        "q, k, v",
        lambda journey: journey.query,
        views.projections,
        (MultiHeadAttention,),
        in_head=True,
        has_rows=True,
    ),
    Step(
        "scores",
        "q · k",
        lambda journey: journey.scores,
        views.scores,
        (attend,),
        in_head=True,
        has_rows=True,
    ),
    Step(
        "softmax",
        "Softmax",
        lambda journey: journey.weights,
        views.softmax,
        (attend,),
        in_head=True,
        has_rows=True,
    ),
    Step(
        "mix",
        "Mix values",
        lambda journey: journey.head_output,
        views.mix,
        (attend,),
        in_head=True,
        has_rows=True,
    ),
    Step(
        "join",
        "Join heads",
        lambda journey: journey.head_outputs.flatten(),
        views.join,
        (MultiHeadAttention,),
    ),
    Step(
        "project",
        "Project",
        lambda journey: journey.after_attention.added,
        views.output_projection,
        (MultiHeadAttention,),
    ),
    Step(
        "attention-norm",
        "Add, norm",
        lambda journey: journey.after_attention.result,
        views.attention_norm,
        (Block,),
        adds="input",
    ),
    Step(
        "feed-forward",
        "Feed-forward",
        lambda journey: journey.after_feed_forward.added,
        views.feed_forward,
        (FeedForward,),
    ),
    Step(
        "feed-forward-norm",
        "Add, norm",
        lambda journey: journey.after_feed_forward.result,
        views.feed_forward_norm,
        (Block,),
        adds="attention-norm",
    ),
)

_INPUT, *_ATTENTION, _, _FEED_FORWARD, _ = POST_NORM
_CODE = (PreNormBlock,)

PRE_NORM = (
    replace(_INPUT, code=_CODE),
    Step("attention-norm", "Norm", lambda j: j.before_attention.result, views.norm_before_attention, _CODE),
    *_ATTENTION,
    Step("attention-add", "Add", lambda j: j.after_attention.total, views.add_attention, _CODE, adds="input"),
    Step("feed-forward-norm", "Norm", lambda j: j.after_attention.result, views.norm_before_feed_forward, _CODE),
    _FEED_FORWARD,
    Step(
        "feed-forward-add",
        "Add",
        lambda journey: journey.after_feed_forward.total,
        views.add_feed_forward,
        _CODE,
        adds="attention-add",
    ),
)
