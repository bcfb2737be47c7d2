"""`load`, and the `Model` that it returns."""

from bertviz_core.api.loading import load
from bertviz_core.api.model import Model

__all__ = ["Model", "load"]
