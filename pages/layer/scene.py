"""What the figures of a layer share: one token's activations, the rows to draw, and their sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from bertviz_core.analysis.layer_activations import LayerActivations
from bertviz_core.figures.base import categories, escaped
from bertviz_core.viewer.palette import Palette
from pages.layer.worksheet import PanelBox, RowLabels

# In pixels: a panel's title, an axis with its name, and one vector.
TITLE_HEIGHT, AXIS_HEIGHT, STRIP_HEIGHT = 24, 42, 24


@dataclass(frozen=True)
class LayerScene:
    """One token's activations in one layer, and how to draw them."""

    activations: LayerActivations
    labels: Sequence[str]
    shown: list[int]  # the positions that get a row
    target: int  # the token looked at
    palette: Palette

    @property
    def token_label(self) -> str:
        return self.labels[self.activations.token]

    @property
    def kv_group(self) -> str:
        """The heads that share this one's keys and values, as in "heads 4–6"."""
        return f"heads {self.activations.kv_group[0]}–{self.activations.kv_group[-1]}"

    @property
    def rows(self) -> RowLabels:
        names = categories(self.labels)
        ticks = []
        for position in self.shown:
            tick = escaped(self.labels[position], 14)
            if len(self.shown) < len(self.labels):
                tick += f"\u200e ({position})"  # the mark keeps the number after a right-to-left word
            if position == self.activations.token:
                tick = f'<span style="color:{self.palette.chosen_ink}"><b>{tick}</b></span>'
            ticks.append(f"<b>{tick}</b>" if position == self.target else tick)
        return RowLabels([names[position] for position in self.shown], ticks)

    @property
    def rows_height(self) -> int:
        return len(self.shown) * (30 if len(self.shown) < 9 else 16)

    def row_box(self, position: int, top: int, right: float = 1) -> PanelBox:
        step = self.rows_height // len(self.shown)
        return PanelBox(0, right, top + step * self.shown.index(position), step)

    def where_masked(self, text: str) -> list[str]:
        return ["" if self.activations.attn_mask[position] else text for position in self.shown]


def sparkline(vector: Tensor, max_bars: int = 24) -> list[float]:
    """Bars from −1 to 1, for the diagram. In a long vector each stands for a stretch, and shows its largest number."""
    numbers = vector.tolist()
    bars = min(max_bars, len(numbers))
    peaks = [max(numbers[len(numbers) * i // bars : len(numbers) * (i + 1) // bars], key=abs) for i in range(bars)]
    limit = max(map(abs, peaks)) or 1
    return [round(peak / limit, 2) for peak in peaks]
