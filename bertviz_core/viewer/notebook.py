"""The viewer as a notebook's output: self-contained, so it works offline and survives saving the notebook."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.viewer import export
from bertviz_core.viewer.external import external_maps
from bertviz_core.viewer.maps import MEAN, AttentionMaps, ViewerState, axes


@dataclass(frozen=True, repr=False)
class NotebookViewer:
    """A notebook draws it when it is a cell's last value."""

    maps: AttentionMaps
    view: ViewerState

    def __post_init__(self) -> None:
        layers, heads, tokens, _ = self.maps.attention.shape
        tokens = self.maps.segments.count(0) if self.maps.is_cross_attention else tokens
        ranges = {"layer": range(1, layers + 1), "head": range(1, heads + 1), "token": range(tokens)}
        for name, allowed in ranges.items():
            value = getattr(self.view, name)
            if isinstance(value, Integral) and not isinstance(value, bool) and value in allowed:
                plain: dict[str, Any] = {name: int(value)}  # JSON takes no np.int64
                object.__setattr__(self, "view", replace(self.view, **plain))
            elif (name, value) not in (("head", MEAN), ("token", None)):
                raise ExplorerError(f"The {name} must be from {allowed[0]} to {allowed[-1]}, not {quoted(value)}.")

    def __repr__(self) -> str:
        shape = (*self.maps.attention.shape[:2], *map(len, axes(self.maps, ViewerState())))
        return f"<Attention of shape {shape}; show it in a notebook, or save() it>"

    def _repr_html_(self) -> str:
        # A notebook is kept and shared whole, so large arrays get fewer bits.
        count = self.maps.attention.numel()
        precision = "float32" if count <= 500_000 else "uint16" if count <= 5_000_000 else "uint8"
        return export.embedded_viewer(self.maps, self.view, precision)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html, .svg, .csv or .npz file."""
        export.write_file(Path(path), self.maps, self.view)


def view(
    attention: Any,
    tokens: Sequence[str],
    sentence_b_start: int | None = None,
    *,
    layer: int = 1,
    head: int | str = 1,
    token: int | None = None,
    key_tokens: Sequence[str] | None = None,
    item: int | None = None,
) -> NotebookViewer:
    """The viewer for any model's attention, such as transformers' `outputs.attentions`. Layers count from 1.

    In cross-attention, `tokens` look at `key_tokens`. `item` picks one text of a batch, from 0.
    """
    return NotebookViewer(
        external_maps(attention, tokens, sentence_b_start, key_tokens, item), ViewerState(layer, head, token)
    )
