"""What the pictures of a layer share: the journey, its rows and their sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from bertviz_core.analysis.journey import Journey
from bertviz_core.figures.base import categories, escaped
from bertviz_core.figures.worksheet import Box, Rows
from bertviz_core.viewer.palette import Palette

TITLE, AXIS, STRIP = 24, 42, 24  # pixels for a panel's title, for an axis with its name, and for one vector


@dataclass(frozen=True)
class Scene:
    """A journey, and how it is to be shown."""

    journey: Journey
    labels: Sequence[str]
    shown: list[int]  # the positions that get a row
    target: int  # the token looked at
    palette: Palette

    @property
    def word(self) -> str:
        return self.labels[self.journey.token]

    @property
    def sharers(self) -> str:
        """The heads that share this one's keys and values, as in "heads 4–6"."""
        return f"heads {self.journey.sharers[0]}–{self.journey.sharers[-1]}"

    @property
    def rows(self) -> Rows:
        names = categories(self.labels)
        ticks = []
        for position in self.shown:
            tick = escaped(self.labels[position], 14)
            if len(self.shown) < len(self.labels):
                tick += f"\u200e ({position})"  # the mark keeps the number after a right-to-left word
            if position == self.journey.token:
                tick = f'<span style="color:{self.palette.chosen_ink}"><b>{tick}</b></span>'
            ticks.append(f"<b>{tick}</b>" if position == self.target else tick)
        return Rows([names[position] for position in self.shown], ticks)

    @property
    def tall(self) -> int:
        return len(self.shown) * (30 if len(self.shown) < 9 else 16)

    def row(self, position: int, top: int, right: float = 1) -> Box:
        step = self.tall // len(self.shown)
        return Box(0, right, top + step * self.shown.index(position), step)

    def if_hidden(self, text: str) -> list[str]:
        return ["" if self.journey.visible[position] else text for position in self.shown]


def sketch(vector: Tensor, max_bars: int = 24) -> list[float]:
    """Bars from −1 to 1, for the diagram. In a long vector each stands for a stretch, and shows its largest number."""
    numbers = vector.tolist()
    bars = min(max_bars, len(numbers))
    peaks = [max(numbers[len(numbers) * i // bars : len(numbers) * (i + 1) // bars], key=abs) for i in range(bars)]
    limit = max(map(abs, peaks)) or 1
    return [round(peak / limit, 2) for peak in peaks]
