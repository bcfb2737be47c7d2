"""A model with rotary positions: its clocks, and what they do to a real score."""

import pandas as pd

from bertviz_core.analysis.pieces import longest_word_token
from bertviz_core.analysis.positions import TOLERANCE
from bertviz_core.analysis.rotary import ShiftedScores, RopeFrequencies, wavelengths, shifted_scores, rope_frequencies
from bertviz_core.api import Model
from bertviz_core.figures import rotary as figures
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import selection
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Box
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, counted, number, reading, format_pair

LAST_POSITION = 511
ROTATION_FORMULA = (
    r"\begin{pmatrix} a' \\ b' \end{pmatrix} = \begin{pmatrix} \cos\omega_i p & -\sin\omega_i p \\ "
    r"\sin\omega_i p & \cos\omega_i p \end{pmatrix} \begin{pmatrix} a \\ b \end{pmatrix} \qquad "
    r"\omega_i = \text{base}^{-2i/d} \text{ before any scaling}"
)
SCORE_FORMULA = r"(R_m\, q) \cdot (R_n\, k) = q \cdot (R_{n-m}\, k) \qquad R_p \text{ turns every pair for position } p"


def read_frequencies(by_layer_type: dict[str, RopeFrequencies]) -> Reading:
    pairs = len(next(iter(by_layer_type.values())).used)
    template, values = "A head's {width} numbers form {pairs}.", {"width": 2 * pairs, "pairs": counted(pairs, "pair")}
    for kind, frequencies in by_layer_type.items():
        lengths, where = wavelengths(frequencies.used), "A lap takes" if kind == "all" else f"In {kind} layers a lap takes"
        values |= {f"{kind}_fast": f"{lengths.min():,.1f}", f"{kind}_slow": f"{lengths.max():,.0f}"}
        span = f"{{{kind}_fast}}" if pairs == 1 else f"from {{{kind}_fast}} to {{{kind}_slow}}"
        template += f" {where} {span} positions."
        if frequencies.n_scaled:
            stretch = (frequencies.unscaled / frequencies.used).log()
            factor = float(stretch[stretch.abs().argmax()].exp())
            values |= {f"{kind}_slowed": frequencies.n_scaled, f"{kind}_factor": f"{factor:.3g}"}
            template += (
                f" Scaling changes {{{kind}_slowed}} of them, to as much as {{{kind}_factor}} times the plain lap."
            )
    return reading(template, **values)


def read_scores(scores: ShiftedScores, token: str, target: str) -> Reading:
    low, high = float(scores.by_distance.min()), float(scores.by_distance.max())
    drift = float((scores.by_shift - scores.score).abs().max())
    template = "{token} gives {target} the score {score}. Moved along together, they keep it"
    template += " (rounding moves it by {drift} at most). " if drift else ". "
    if high - low <= max(drift, TOLERANCE * abs(scores.score)):
        template += "For these two, the distance makes no difference either."
    else:
        template += "At the distances drawn, it runs from {low} to {high}."
    if not scores.is_visible:
        template += " As typed, this layer hides the one from the other, so the score is not used."
    ends = dict(zip(("low", "high"), format_pair(low, high), strict=True))
    return reading(template, token=token, target=target, score=number(scores.score), drift=number(drift), **ends)


def show_frequencies(view: View, model: Model, control_row: Box) -> None:
    with control_row:
        position = view.number_box("Position", "position", 20, 0, LAST_POSITION, width=125)
    view.explain(view.prose["Rotary clocks"])
    by_layer_type = rope_frequencies(model.config)
    left, right = view.columns(1, 1)
    with left:
        title = f"How far some pairs have turned at position {position}"
        view.chart(figures.clock_chart(by_layer_type, position, view.palette), "turns", title)
    with right:
        view.chart(figures.wavelength_chart(by_layer_type, view.palette), "laps", "How many positions each pair takes for a lap")
    view.read(read_frequencies(by_layer_type))
    rows = [
        (kind, pair, *values)
        for kind, frequencies in by_layer_type.items()
        for pair, values in enumerate(zip(frequencies.used.tolist(), frequencies.unscaled.tolist(), strict=True))
    ]
    view.data("Radians for each position", pd.DataFrame(rows, columns=["layers", "pair", "speed", "plain speed"]))
    view.code(RotaryEmbedding, formula=ROTATION_FORMULA)
    show_prose(view, "Why turn, and not add?")
    view.notes("More about rotary positions")


def _token_menu(view: View, label: str, name: str, encoded: Encoded, default: int) -> int:
    chosen = selection.selected_position(view, name, encoded.tokens, default)
    choices = {at: f"{text} ({at})" for at, text in enumerate(encoded.labels)}
    value = default if chosen is None else chosen
    return view.control("menu", label, name, value, selection.token_click_handler(view, name), choices=choices, width=135)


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
        view.chart(figures.shift_chart(scores, view.palette), "together", "The score as both tokens move along")
    with right:
        view.chart(figures.distance_chart(scores, view.palette), "apart", "The score at each distance")
    view.read(read_scores(scores, encoded.labels[token], encoded.labels[target]))
    view.data("Moved together", pd.DataFrame({"moved by": range(len(scores.by_shift)), "score": scores.by_shift.numpy()}))
    apart = {"distance": scores.distances.numpy(), "score": scores.by_distance.numpy(), "visible": scores.visible.numpy()}
    view.data("Moved apart", pd.DataFrame(apart))
    view.code(shifted_scores, RotaryEmbedding.apply_rope, formula=SCORE_FORMULA)
    show_prose(view, "Why only the distance counts")
    view.notes("More about rotary positions")
