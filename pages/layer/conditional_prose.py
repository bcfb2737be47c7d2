"""The explanations under a picture, fitted to the model."""

import re

from bertviz_core.analysis.layer_activations import why_no_slices
from bertviz_core.model.config import Config
from bertviz_core.ui.view import View


def traits(config: Config) -> dict[str, bool]:
    """What a passage of prose.md can depend on."""
    return {
        "added positions": config.positions == "learned",
        "encoder": config.decoder_layers > 0,
        "first norm": config.first_norm,
        "slices switch": not why_no_slices(config),
        "shared": (config.n_kv_heads or config.heads) < config.heads,
        "qkv bias": "qkv" not in config.no_bias,
        "scaled": config.scaled_scores,
        "distances": config.positions == "relative",
        "local": bool(config.sliding_layers),
        "rms": config.norm == "rms",
        "norm bias": config.norm != "rms" and "norm" not in config.no_bias,
        "gated": config.gated,
    }


def resolve_conditions(text: str, config: Config) -> str:
    """Keep each passage written as [if trait:…] or [unless trait:…] only where it is true."""
    has = traits(config)

    def passage(match: re.Match[str]) -> str:
        keyword, trait, words = match.groups()
        return words if has[trait] == (keyword == "if") else ""

    return re.sub(r"\[(if|unless) ([a-z -]+):([^]]*)\]", passage, text).strip()


def show_prose_for_model(view: View, config: Config, *headings: str) -> None:
    """These sections of prose.md, as they hold for this model."""
    for heading in headings:
        view.heading(heading)
        view.explain(resolve_conditions(view.prose[heading], config))
