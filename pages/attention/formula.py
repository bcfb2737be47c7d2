"""Attention as this model computes it in one layer."""

from bertviz_core.model.config import Config

BRIDGE_NOTE = r"\text{The usual formula and code. This model runs in transformers, and its own may differ.}"


def _mask(causal: bool, window: int | None) -> str:
    if window is None:
        return r"M_{ij} = \begin{cases} -\infty & j > i \\ 0 & j \le i \end{cases}" if causal else ""
    near = rf"0 \le i - j \le {window}" if causal else rf"|i - j| \le {window}"
    return rf"M_{{ij}} = \begin{{cases}} 0 & {near} \\ -\infty & \text{{otherwise}} \end{{cases}}"


def formula(config: Config, layer: int, is_native: bool) -> str:
    """`layer` counts from 1."""
    if not is_native:
        config = Config(causal=config.causal)
    rotary, relative = config.rope_in(layer - 1), config.positions == "relative"
    queries, keys = (rf"\mathrm{{norm}}({name})" if config.qk_norm else name for name in "QK")
    scores = rf"R({queries})\,R({keys})^\top" if rotary else rf"{queries}{keys}^\top"
    mask = _mask(config.causal, config.sliding_window_in(layer - 1))
    scores = rf"\frac{{{scores}}}{{\sqrt{{d}}}}" if config.scaled_scores else scores
    scores += " + B" if relative else ""
    scores += " + M" if mask else ""
    lines = [
        rf"\mathrm{{Attention}}(Q, K, V) = \mathrm{{softmax}}\!\left({scores}\right) V",
        r"R \text{ is RoPE: it rotates each query and key, by angles that grow with its position}" if rotary else "",
        r"B_{ij} \text{ is the relative position bias, learned by this head for the distance } j - i"
        if relative
        else "",
        mask,
        "" if is_native else BRIDGE_NOTE,
    ]
    return r"\begin{gathered} " + r" \\ ".join(filter(None, lines)) + r" \end{gathered}"
