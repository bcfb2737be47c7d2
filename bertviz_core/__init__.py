"""BERT Explorer: see how Transformers and BERT work.

>>> import bertviz_core as bv
>>> bv.load("bert-tiny").trace("Owls hunt at night.").attention.shape
torch.Size([2, 2, 7, 7])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bertviz_core.errors import ExplorerError
from bertviz_core.importing import gc_paused

if TYPE_CHECKING:
    from bertviz_core.analysis.trace import Trace
    from bertviz_core.api import Model, load
    from bertviz_core.export.exercise_check import check
    from bertviz_core.export.notebook import show
    from bertviz_core.model.positions import sinusoidal_positions
    from bertviz_core.viewer.notebook import view

__all__ = ["ExplorerError", "Model", "Trace", "check", "load", "show", "sinusoidal_positions", "view"]

# These need torch, so they are imported when one is first used. The app draws its first picture before that.
_LAZY_MODULES = {
    "Model": "api",
    "Trace": "analysis.trace",
    "check": "export.exercise_check",
    "load": "api",
    "show": "export.notebook",
    "sinusoidal_positions": "model.positions",
    "view": "viewer.notebook",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with gc_paused():
        globals()[name] = getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
