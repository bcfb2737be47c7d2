"""The two small modules that everything is built from, as a config wants them."""

from torch import nn

from bertviz_core.model.config import Config


def linear(config: Config, part: str, inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=part not in config.unbiased)


def norm(config: Config, width: int | None = None) -> nn.LayerNorm | nn.RMSNorm:
    """LayerNorm takes off the mean and divides by the spread. RMSNorm only divides, by the root of the mean square."""
    if config.norm == "rms":
        return nn.RMSNorm(width or config.width, config.norm_eps)
    return nn.LayerNorm(width or config.width, config.norm_eps, bias="norm" not in config.unbiased)
