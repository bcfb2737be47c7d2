"""The formula of each step, for the model and the switches at hand. Each uses only what the steps before it define."""

from bertviz_core.analysis.layer_activations import LayerSwitches
from bertviz_core.model.config import Config
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.wording import activation_name


def _lines(*lines: str) -> str:
    return lines[0] if len(lines) == 1 else r"\begin{gathered} " + r" \\ ".join(lines) + r" \end{gathered}"


def _norm(config: Config, of: str, gain: str = r"\gamma", bias: str = r"\beta") -> str:
    if config.norm == "rms":
        return rf"{gain} \odot \frac{{{of}}}{{\sqrt{{\mathrm{{mean}}({of}^2) + \epsilon}}}}"
    centred = rf"{gain} \odot \frac{{{of} - \mathrm{{mean}}({of})}}{{\sqrt{{\mathrm{{var}}({of}) + \epsilon}}}}"
    return centred if "norm" in config.no_bias else f"{centred} + {bias}"


def _bias(config: Config, part: str, name: str) -> str:
    return "" if part in config.no_bias else f" + b_{name}"


def _projections(config: Config, x: str) -> str:
    projected = r" \qquad ".join(rf"{name.lower()} = W_{name}\,{x}{_bias(config, 'qkv', name)}" for name in "QKV")
    if (group_size := config.heads // (config.n_kv_heads or config.heads)) == 1:
        return projected
    return _lines(projected, rf"\text{{{group_size} heads share each }} k \text{{ and }} v")


def _rope(rotary: RotaryEmbedding) -> str:
    """Both q and k, each by the position of its own token."""
    frequency = rf"\theta_i = {rotary.base:.10g}^{{-2i/d}}"
    if rotary.scaling == "linear":
        frequency += f" / {rotary.factor:g}"
    elif rotary.scaling != "none":
        frequency += (
            rf" / c_i \qquad c_i \text{{ grows from 1 in fast pairs to at most {rotary.factor:g} in slow ones}}"
        )
    gain = "" if rotary.attention_factor == 1 else rf"{rotary.attention_factor:.6g} \times "
    return _lines(
        r"\text{In } q \text{ and in } k \text{ of the token at position } p \text{, dimensions } i \text{ and } "
        r"i + d/2 \text{ are a pair } (a, b)",
        rf"(a, b) \leftarrow {gain}(a \cos p\theta_i - b \sin p\theta_i,\; b \cos p\theta_i + a \sin p\theta_i)",
        frequency,
    )


def _scores(config: Config, switches: LayerSwitches, sliding_window: int | None) -> str:
    bias = " + B_j" if config.positions == "relative" else ""
    scores = rf"s_j = q \cdot k_j{bias} = \sum_{{i}} q_i \, k_{{j,i}}{bias}"
    if switches.scale and config.scaled_scores:
        scores = rf"s_j = \frac{{q \cdot k_j}}{{\sqrt{{d}}}}{bias} = "
        scores += rf"\frac{{1}}{{\sqrt{{d}}}} \sum_{{i}} q_i \, k_{{j,i}}{bias}"
    if switches.causal or config.causal:
        scores += r" \qquad s_j = -\infty \text{ if } j \text{ is to the right}"
    lines = [scores]
    if bias:
        lines.append(r"B_j = \text{this head's learned number for how far to the left or right } j \text{ stands}")
    if sliding_window is not None:
        lines.append(rf"s_j = -\infty \text{{ if }} j \text{{ is more than {sliding_window} away}}")
    return _lines(*lines)


def _feed_forward(config: Config, y: str) -> str:
    first, second, third = (_bias(config, "mlp", name) for name in "123")
    neurons = rf"\mathrm{{{activation_name(config.activation)}}}(W_1\,{y}{first})"
    if config.gated:
        neurons = rf"\big({neurons} \odot (W_3\,{y}{third})\big)"
    return rf"f = W_2\,{neurons}{second}"


def formulas(config: Config, switches: LayerSwitches, layer: int = 1) -> dict[str, str]:
    """By the step's name. `layer` counts from 1."""
    x, y = (r"\hat{x}", r"\hat{y}") if config.pre_norm else ("x", "y")  # what attention and feed-forward read
    sliced = rf"q = k = v = \text{{this head's }} d \text{{ numbers of }} {x}"
    width = r"\text{heads} \times d" if config.heads * config.head_width == config.width else r"\text{width}"
    output_bias = _bias(config, "output", "O")
    shared = {
        "input": rf"x \in \mathbb{{R}}^{{\,{width}}}",
        "qkv": sliced if switches.slices else _projections(config, x),
        "scores": _scores(config, switches, config.sliding_window_in(layer - 1)),
        "softmax": r"w_j = \frac{e^{s_j}}{\sum_m e^{s_m}} = \frac{e^{s_j - \max s}}{\sum_m e^{s_m - \max s}}",
        "mix": r"z = \sum_j w_j \, v_j",
        "join": r"\text{joined} = [\,z_1 ; z_2 ; \dots ; z_\text{heads}\,]",
        "project": rf"a = W_O\,\text{{joined}}{output_bias} = \sum_h W_O^{{(h)}} z_h{output_bias}",
        "feed-forward": _feed_forward(config, y),
    }
    if config.qk_norm:
        norms = (_norm(config, of, rf"\gamma_{of}", rf"\beta_{of}") for of in "qk")
        shared["head-norm"] = r"q \leftarrow {} \qquad k \leftarrow {}".format(*norms)
    if rotary := config.rope_in(layer - 1):
        shared["turn"] = _rope(rotary)
    if config.pre_norm:
        return shared | {
            "attention-norm": f"{x} = {_norm(config, 'x') if layer > 1 or config.first_norm else 'x'}",
            "attention-add": "y = x + a",
            "feed-forward-norm": f"{y} = {_norm(config, 'y')}",
            "feed-forward-add": r"\text{output} = y + f",
        }
    return shared | {
        "attention-norm": rf"t = x + a \qquad y = {_norm(config, 't')}",
        "feed-forward-norm": rf"t = y + f \qquad \text{{output}} = {_norm(config, 't')}",
    }
