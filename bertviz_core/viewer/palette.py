"""One colour means one thing, in the viewer, the charts and the exported files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Palette:
    paper: str
    panel: str
    ink: str
    faint: str  # secondary text
    rule: str
    attention: str
    chosen: str  # the pinned token, the chosen head
    chosen_ink: str  # the same, dark enough for text
    segment_a: str
    segment_b: str
    masked: str
    random: str
    kept: str
    weights: tuple[str, ...]  # from no attention to all of it
    signed: tuple[str, ...]  # negative, zero, positive
    series: tuple[str, ...]  # for lines and groups that have no meaning of their own


LIGHT = Palette(
    paper="#ffffff",
    panel="#f3f4f8",
    ink="#1b2033",
    faint="#5c6275",
    rule="#d9dce6",
    attention="#4f46d6",
    chosen="#e8710a",
    chosen_ink="#b34e00",
    segment_a="#0072b2",
    segment_b="#00805e",
    masked="#3b4256",
    random="#b8437f",
    kept="#8a7400",
    weights=("#f6f6fc", "#cbc8f0", "#9893e0", "#635cca", "#2f27a3"),
    signed=("#1f5fa8", "#8fb8dd", "#f6f6f8", "#eaa08c", "#b3261e"),
    series=("#4f46d6", "#c2570c", "#00805e", "#b8437f", "#0072b2", "#8a7400", "#5c6275"),
)

DARK = Palette(
    paper="#10131c",
    panel="#1c2130",
    ink="#e9ebf3",
    faint="#a3a9bd",
    rule="#333a4f",
    attention="#9d97ff",
    chosen="#ff9a3d",
    chosen_ink="#ffab5e",
    segment_a="#56b4e9",
    segment_b="#3ccf9f",
    masked="#c5cadb",
    random="#ee8fc0",
    kept="#e3cf4a",
    weights=("#191d2e", "#37367a", "#5f59c4", "#9d97f5", "#e6e4ff"),
    signed=("#7fbcff", "#2f5f96", "#1c2130", "#9c4638", "#ff9580"),
    series=("#9d97ff", "#ffab5e", "#3ccf9f", "#ee8fc0", "#56b4e9", "#e3cf4a", "#a3a9bd"),
)


def blend(stops: tuple[str, ...], fraction: float) -> str:
    """The colour that lies `fraction` of the way along evenly spaced stops."""
    place = min(max(fraction, 0.0), 1.0) * (len(stops) - 1)
    index = min(int(place), len(stops) - 2)
    low, high = (bytes.fromhex(stop[1:]) for stop in stops[index : index + 2])
    return "#" + bytes(round(a + (b - a) * (place - index)) for a, b in zip(low, high, strict=True)).hex()
