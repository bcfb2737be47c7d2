"""The formula of each step, for the model and the switches at hand. Each uses only what the steps before it define."""

from bertviz_core.analysis.layer import Switches
from bertviz_core.model.config import Config
from bertviz_core.wording import activation_name


def _norm(of: str) -> str:
    return rf"\gamma \odot \frac{{{of} - \mathrm{{mean}}({of})}}{{\sqrt{{\mathrm{{var}}({of}) + \epsilon}}}} + \beta"


def formulas(config: Config, switches: Switches) -> dict[str, str]:
    """By the step's name."""
    x, y = (r"\hat{x}", r"\hat{y}") if config.pre_norm else ("x", "y")  # what attention and feed-forward read
    projected = rf"q = W_Q\,{x} + b_Q \qquad k = W_K\,{x} + b_K \qquad v = W_V\,{x} + b_V"
    scaled = r"s_j = \frac{q \cdot k_j}{\sqrt{d}} = \frac{1}{\sqrt{d}} \sum_{i} q_i \, k_{j,i}"
    scores = scaled if switches.scale else r"s_j = q \cdot k_j = \sum_{i} q_i \, k_{j,i}"
    if switches.causal or config.causal:
        scores += r" \qquad s_j = -\infty \text{ if } j \text{ is to the right}"
    shared = {
        "input": r"x \in \mathbb{R}^{\,\text{heads} \times d}",
        "qkv": rf"q = k = v = \text{{this head's }} d \text{{ numbers of }} {x}" if switches.slices else projected,
        "scores": scores,
        "softmax": r"w_j = \frac{e^{s_j}}{\sum_m e^{s_m}} = \frac{e^{s_j - \max s}}{\sum_m e^{s_m - \max s}}",
        "mix": r"z = \sum_j w_j \, v_j",
        "join": r"\text{joined} = [\,z_1 ; z_2 ; \dots ; z_\text{heads}\,]",
        "project": r"a = W_O\,\text{joined} + b_O = \sum_h W_O^{(h)} z_h + b_O",
        "feed-forward": rf"f = W_2\,\mathrm{{{activation_name(config.activation)}}}(W_1\,{y} + b_1) + b_2",
    }
    if config.pre_norm:
        return shared | {
            "attention-norm": f"{x} = {_norm('x')}",
            "attention-add": "y = x + a",
            "feed-forward-norm": f"{y} = {_norm('y')}",
            "feed-forward-add": r"\text{output} = y + f",
        }
    return shared | {
        "attention-norm": rf"t = x + a \qquad y = {_norm('t')}",
        "feed-forward-norm": rf"t = y + f \qquad \text{{output}} = {_norm('t')}",
    }
