"""Rotary position embedding (RoPE): a model's frequencies, and what the rotation does to one real score."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.pretokenization import longest_word_token
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError
from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure, Spec
from bertviz_core.model.config import Config
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.model.tap import Recorder
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import Reading, counted, format_pair, number, reading
from pages.positions.absolute import TOLERANCE, spread_indices

MAX_SHIFT = 100  # how many places two tokens are moved along
MIN_DISTANCE_SHOWN = 40  # how far apart they are put, at least
HEIGHT, SCORE_HEIGHT = 290, 220
MAX_CLOCKS = 4
ACROSS, DOWN = 2.6, 3.6  # from one clock's centre to the next; a hand is 1 long
LAST_POSITION = 511
ROTATION_FORMULA = (
    r"\begin{pmatrix} a' \\ b' \end{pmatrix} = \begin{pmatrix} \cos\omega_i p & -\sin\omega_i p \\ "
    r"\sin\omega_i p & \cos\omega_i p \end{pmatrix} \begin{pmatrix} a \\ b \end{pmatrix} \qquad "
    r"\omega_i = \text{base}^{-2i/d} \text{ before any scaling}"
)
SCORE_FORMULA = (
    r"(R_m\, q) \cdot (R_n\, k) = q \cdot (R_{n-m}\, k) \qquad R_p \text{ is RoPE's rotation at position } p"
)


@dataclass(frozen=True)
class RopeFrequencies:
    """Radians for each position, (pairs,)."""

    used: Tensor
    unscaled: Tensor  # before any scaling

    @property
    def n_scaled(self) -> int:
        """How many pairs a scaling has changed."""
        return int((~torch.isclose(self.used, self.unscaled, atol=0)).sum())


def rope_frequencies(config: Config) -> dict[str, RopeFrequencies]:
    """For "all" layers, or for the "global" and the "local" ones if their frequencies differ."""
    by_type = {
        "global" if config.sliding_window_in(layer) is None else "local": rotary
        for layer in range(config.layers)
        if (rotary := config.rope_in(layer))
    }
    if len(set(by_type.values())) == 1:
        by_type = {"all": by_type.popitem()[1]}
    return {
        kind: RopeFrequencies(
            rotary.inv_freq(config.head_width), replace(rotary, scaling="none").inv_freq(config.head_width)
        )
        for kind, rotary in by_type.items()
    }


def wavelengths(frequencies: Tensor) -> Tensor:
    """The wavelength of each pair: how many positions it takes for a full turn."""
    return math.tau / frequencies


def mean_cosine(frequencies: Tensor, distance: int) -> float:
    """The cosine similarity between all the hands at one position, and the same hands `distance` further on."""
    return float((frequencies * distance).cos().mean())


@dataclass(frozen=True)
class ShiftedScores:
    score: float  # as the model computed it
    distance: int  # how far to the right of the query its key stands
    by_shift: Tensor  # after both have moved 0, 1, 2… places along
    distances: Tensor
    by_distance: Tensor  # with the key at each of those distances
    visible: Tensor  # whether the layer lets a token look there

    @property
    def is_visible(self) -> bool:
        return bool(self.visible[self.distances == self.distance])


def shifted_scores(
    model: LoadedModel, encoded: Encoded, layer: int, head: int, token: int, target: int
) -> ShiftedScores:
    """One token's query and another's key, as the model made them, rotated for other positions. Indices from 0."""
    config = model.config
    if (rotary := config.rope_in(layer)) is None:
        raise ExplorerError(f"{model.name} has no rotary positions.")
    names = [f"layers.{layer}.{name}" for name in ("unturned_queries", "unturned_keys", "scores")]
    model.run([encoded], recorder := Recorder(*names))
    queries, keys, scores = (model.check_finite(recorder[name][0]).cpu() for name in names)
    query, key = queries[head, token], keys[head * len(keys) // config.heads, target]  # heads may share their keys
    divisor = math.sqrt(config.head_width) if config.scaled_scores else 1

    def rotated(vector: Tensor, start_pos: int, count: int) -> Tensor:
        return rotary.apply_rope(vector.expand(count, -1), start_pos)

    by_shift = (rotated(query, token, MAX_SHIFT + 1) * rotated(key, target, MAX_SHIFT + 1)).sum(dim=1) / divisor
    distance, sliding_window = target - token, config.sliding_window_in(layer)
    left = max(MIN_DISTANCE_SHOWN, abs(distance))
    distances = torch.arange(-left, (max(0, distance) if config.causal else left) + 1)
    by_distance = rotated(key, 0, len(distances)) @ rotated(query, left, 1)[0] / divisor
    visible = (distances.abs() <= (left if sliding_window is None else sliding_window)) & (
        (distances <= 0) | (not config.causal)
    )
    return ShiftedScores(float(scores[head, token, target]), distance, by_shift, distances, by_distance, visible)


# Figures


def _lines(by_type: Mapping[str, RopeFrequencies], palette: Palette) -> list[tuple[str, str, Tensor, Spec]]:
    """Each line's layer type, name, frequencies and style. Unscaled ones come first, so that they lie underneath."""
    lines: list[tuple[str, str, Tensor, Spec]] = []
    for (kind, frequencies), colour in zip(by_type.items(), (palette.series[0], palette.series[2]), strict=False):
        name = f"{kind} layers"
        if frequencies.n_scaled:
            lines.append(
                (kind, f"{name}, unscaled", frequencies.unscaled, {"color": palette.faint, "dash": "dot", "width": 2})
            )
        style = {"color": colour, "dash": "dash" if kind == "local" else "solid", "width": 3}
        lines.append((kind, f"{name}, scaled" if frequencies.n_scaled else name, frequencies.used, style))
    return lines


def clock_chart(by_type: Mapping[str, RopeFrequencies], position: int, palette: Palette) -> Figure:
    """A row for each kind of layer. Every hand points right at position 0."""
    count = len(next(iter(by_type.values())).used)
    pairs = spread_indices(count, 0, MAX_CLOCKS)
    traces, faces, notes = [], [], []
    for kind, name, frequencies, style in _lines(by_type, palette):
        for column, pair in enumerate(pairs):
            x, y, angle = ACROSS * column, -DOWN * list(by_type).index(kind), position * float(frequencies[pair])
            tip, degrees = cmath.exp(1j * angle), number(math.degrees(angle), 0) + "°"
            hover = f"{name}, pair {pair}<br>rotated by <b>{degrees}</b><extra></extra>"
            marker = {"size": [0, 9], "color": style["color"], "opacity": 1, "line": {"width": 0}}
            hand = {"line": style | {"dash": "solid"}, "marker": marker, "hovertemplate": hover}
            traces.append(spec.scatter(x=[x, x + tip.real], y=[y, y + tip.imag], **hand))
            if frequencies is by_type[kind].used:
                rim = {"line": {"color": palette.faint, "width": 1}, "layer": "below"}
                faces.append({"type": "circle", "x0": x - 1, "x1": x + 1, "y0": y - 1, "y1": y + 1, **rim})
                faces.append({"type": "line", "x0": x, "x1": x + 1, "y0": y, "y1": y, **rim})
                notes.append({"text": f"pair {pair}<br>{degrees}", "x": x, "y": y - 1, "yanchor": "top"})
    rows = {
        "tickvals": [-DOWN * row for row in range(len(by_type))],
        "ticktext": [f"{kind}<br>layers" for kind in by_type],
    }
    bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
    return chart(
        *traces,
        height=HEIGHT,
        xaxis={**bare, "visible": False, "range": [-1.3, ACROSS * (len(pairs) - 1) + 1.3]},
        yaxis={**bare, **rows, "scaleanchor": "x", "range": [-DOWN * (len(by_type) - 1) - 2.4, 1.2]},
        shapes=faces,
        annotations=[note | {"showarrow": False, "font": {"size": 13}} for note in notes],
        showlegend=False,
    )


def wavelength_chart(by_type: Mapping[str, RopeFrequencies], palette: Palette) -> Figure:
    hover = "pair %{x}<br>wavelength <b>%{y:,.1f}</b> positions"
    traces = [
        spec.scatter(y=wavelengths(frequencies).numpy(), mode="lines", name=name, line=style, hovertemplate=hover)
        for _, name, frequencies, style in _lines(by_type, palette)
    ]
    steps = {"type": "log", "dtick": 1, "tickformat": ","}
    return chart(*traces, height=HEIGHT, x_title="pair", y_title="wavelength in positions (log scale)", yaxis=steps)


def _score_chart(
    scores: ShiftedScores, x: Tensor, y: Tensor, typed: int, name: str, title: str, palette: Palette
) -> Figure:
    """Both charts have the same scale, so that rounding does not look like a change."""
    low, high = float(scores.by_distance.min()), float(scores.by_distance.max())
    room = max(0.1 * (high - low), 0.01 * abs(scores.score), 0.001)
    hover = f"{name} %{{x}}<br>score <b>%{{y:.4f}}</b><extra></extra>"
    line, marker = {"color": palette.ink, "width": 2}, {"color": palette.chosen, "size": 12, "symbol": "diamond"}
    own = {"mode": "markers", "marker": marker, "name": "as typed", "cliponaxis": False}
    return chart(
        spec.scatter(x=x.numpy(), y=y.numpy(), mode="lines", line=line, showlegend=False, hovertemplate=hover),
        spec.scatter(x=[typed], y=[scores.score], hovertemplate=hover, **own),
        height=SCORE_HEIGHT,
        x_title=title,
        y_title="score",
        xaxis_zeroline=False,
        yaxis={"range": [low - room, high + room], "zeroline": False},
        legend={"x": 1, "xanchor": "right"},
        showlegend=True,
    )


def shift_chart(scores: ShiftedScores, palette: Palette) -> Figure:
    moves = scores.distances.new_tensor(range(len(scores.by_shift)))
    return _score_chart(
        scores, moves, scores.by_shift, 0, "moved by", "both tokens moved along by this many places", palette
    )


def distance_chart(scores: ShiftedScores, palette: Palette) -> Figure:
    """Shaded where the layer lets no token look."""
    title = "the key's distance from the query (− is to the left)"
    figure = _score_chart(scores, scores.distances, scores.by_distance, scores.distance, "distance", title, palette)
    for side in (scores.distances < 0, scores.distances > 0):
        if len(hidden := scores.distances[side & ~scores.visible]):
            across = {"x0": int(hidden[0]) - 0.5, "x1": int(hidden[-1]) + 0.5, "yref": "paper", "y0": 0, "y1": 1}
            label = {"text": "masked" if len(hidden) > 8 else "", "textposition": "top center", "font": {"size": 13}}
            figure.add_shape(type="rect", fillcolor=palette.rule, line_width=0, layer="below", label=label, **across)
    return figure


# Readings


def read_frequencies(by_type: dict[str, RopeFrequencies]) -> Reading:
    pairs = len(next(iter(by_type.values())).used)
    template, values = "A head's {width} numbers form {pairs}.", {"width": 2 * pairs, "pairs": counted(pairs, "pair")}
    for kind, frequencies in by_type.items():
        lengths = wavelengths(frequencies.used)
        where = "A full turn takes" if kind == "all" else f"In {kind} layers a full turn takes"
        values |= {f"{kind}_fast": f"{lengths.min():,.1f}", f"{kind}_slow": f"{lengths.max():,.0f}"}
        span = f"{{{kind}_fast}}" if pairs == 1 else f"from {{{kind}_fast}} to {{{kind}_slow}}"
        template += f" {where} {span} positions."
        if frequencies.n_scaled:
            stretch = (frequencies.unscaled / frequencies.used).log()
            factor = float(stretch[stretch.abs().argmax()].exp())
            values |= {f"{kind}_slowed": frequencies.n_scaled, f"{kind}_factor": f"{factor:.3g}"}
            template += f" Scaling changes {{{kind}_slowed}} of them, to as much as {{{kind}_factor}} times as long."
    return reading(template, **values)


def read_scores(scores: ShiftedScores, token: str, target: str) -> Reading:
    low, high = float(scores.by_distance.min()), float(scores.by_distance.max())
    drift = float((scores.by_shift - scores.score).abs().max())
    template = "“{token}” gives “{target}” the score {score}. Moved along together, they keep it"
    template += " (rounding moves it by {drift} at most). " if drift else ". "
    if high - low <= max(drift, TOLERANCE * abs(scores.score)):
        template += "For these two, the distance makes no difference either."
    else:
        template += "At the distances drawn, it runs from {low} to {high}."
    if not scores.is_visible:
        template += " As typed, this layer hides the one from the other, so the score is not used."
    ends = dict(zip(("low", "high"), format_pair(low, high), strict=True))
    return reading(template, token=token, target=target, score=number(scores.score), drift=number(drift), **ends)


# Views


def show_frequencies(view: View, model: Model, control_row: Box) -> None:
    with control_row:
        position = view.number_box("Position", "position", 20, 0, LAST_POSITION, width=125)
    view.explain(view.prose["Rotary clocks"])
    by_type = rope_frequencies(model.config)
    left, right = view.columns(1, 1)
    with left:
        title = f"How far some pairs are rotated at position {position}"
        view.chart(clock_chart(by_type, position, view.palette), "turns", title)
    with right:
        view.chart(wavelength_chart(by_type, view.palette), "laps", "The wavelength of each pair")
    view.read(read_frequencies(by_type))
    rows = [
        (kind, pair, *values)
        for kind, frequencies in by_type.items()
        for pair, values in enumerate(zip(frequencies.used.tolist(), frequencies.unscaled.tolist(), strict=True))
    ]
    view.data("Radians for each position", pd.DataFrame(rows, columns=["layers", "pair", "frequency", "unscaled"]))
    view.code(RotaryEmbedding, formula=ROTATION_FORMULA)
    show_prose(view, "Why rotate, and not add?")
    view.notes("More about RoPE")


def _token_menu(view: View, label: str, name: str, encoded: Encoded, default: int) -> int:
    chosen = selection.selected_position(view, name, encoded.tokens, default)
    choices = {at: f"{text} ({at})" for at, text in enumerate(encoded.labels)}
    value = default if chosen is None else chosen
    return view.control(
        "menu", label, name, value, selection.token_click_handler(view, name), choices=choices, width=135
    )


def show_scores(view: View, model: Model, text: str, pair: str, control_row: Box) -> None:
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    layer, head = selection.selected_head(view, model, default=(1, 1))
    default = max(longest_word_token(encoded, split=False), min(1, len(encoded) - 1))
    with control_row:
        token = _token_menu(view, "This token…", "token", encoded, default)
        target = _token_menu(view, "…looks at", "target", encoded, max(0, default - 1))
        for name, value, count in (("layer", layer, model.config.layers), ("head", head, model.config.heads)):
            view.control("menu", name.title(), name, value, choices={n: str(n) for n in range(1, count + 1)}, width=80)
    view.explain(view.prose["Rotary scores"])
    scores = view.compute(shifted_scores, model, encoded, layer - 1, head - 1, token, target)
    left, right = view.columns(1, 1)
    with left:
        view.chart(shift_chart(scores, view.palette), "together", "The score as both tokens move along")
    with right:
        view.chart(distance_chart(scores, view.palette), "apart", "The score at each distance")
    view.read(read_scores(scores, encoded.labels[token], encoded.labels[target]))
    view.data(
        "Moved together", pd.DataFrame({"moved by": range(len(scores.by_shift)), "score": scores.by_shift.numpy()})
    )
    apart = {
        "distance": scores.distances.numpy(),
        "score": scores.by_distance.numpy(),
        "visible": scores.visible.numpy(),
    }
    view.data("Moved apart", pd.DataFrame(apart))
    view.code(shifted_scores, RotaryEmbedding.apply_rope, formula=SCORE_FORMULA)
    show_prose(view, "Why only the distance counts")
    view.notes("More about RoPE")
