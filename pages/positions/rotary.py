"""A model with rotary positions: its clocks, and what they do to a real score."""

import pandas as pd

from bertviz_core.analysis.pieces import telling_token
from bertviz_core.analysis.positions import ROUNDING
from bertviz_core.analysis.rotary import MovedScores, Speeds, laps, moved_scores, pair_speeds
from bertviz_core.api import Model
from bertviz_core.figures import rotary as figures
from bertviz_core.model.rope import RotaryEmbedding
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import selection
from bertviz_core.ui.lesson import teach
from bertviz_core.ui.parts import Box
from bertviz_core.ui.sentences import text_notices
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading, counted, number, reading, told_apart

LAST_POSITION = 511
TURN = (
    r"\begin{pmatrix} a' \\ b' \end{pmatrix} = \begin{pmatrix} \cos\omega_i p & -\sin\omega_i p \\ "
    r"\sin\omega_i p & \cos\omega_i p \end{pmatrix} \begin{pmatrix} a \\ b \end{pmatrix} \qquad "
    r"\omega_i = \text{base}^{-2i/d} \text{ before any scaling}"
)
SCORE = r"(R_m\, q) \cdot (R_n\, k) = q \cdot (R_{n-m}\, k) \qquad R_p \text{ turns every pair for position } p"


def read_speeds(kinds: dict[str, Speeds]) -> Reading:
    pairs = len(next(iter(kinds.values())).used)
    template, values = "A head's {width} numbers form {pairs}.", {"width": 2 * pairs, "pairs": counted(pairs, "pair")}
    for kind, speeds in kinds.items():
        lengths, where = laps(speeds.used), "A lap takes" if kind == "all" else f"In {kind} layers a lap takes"
        values |= {f"{kind}_fast": f"{lengths.min():,.1f}", f"{kind}_slow": f"{lengths.max():,.0f}"}
        span = f"{{{kind}_fast}}" if pairs == 1 else f"from {{{kind}_fast}} to {{{kind}_slow}}"
        template += f" {where} {span} positions."
        if speeds.slowed:
            stretch = (speeds.plain / speeds.used).log()
            factor = float(stretch[stretch.abs().argmax()].exp())
            values |= {f"{kind}_slowed": speeds.slowed, f"{kind}_factor": f"{factor:.3g}"}
            template += (
                f" Scaling changes {{{kind}_slowed}} of them, to as much as {{{kind}_factor}} times the plain lap."
            )
    return reading(template, **values)


def read_scores(found: MovedScores, token: str, target: str) -> Reading:
    low, high = float(found.apart.min()), float(found.apart.max())
    drift = float((found.together - found.score).abs().max())
    template = "{token} gives {target} the score {score}. Moved along together, they keep it"
    template += " (rounding moves it by {drift} at most). " if drift else ". "
    if high - low <= max(drift, ROUNDING * abs(found.score)):
        template += "For these two, the distance makes no difference either."
    else:
        template += "At the distances drawn, it runs from {low} to {high}."
    if not found.is_visible:
        template += " As typed, this layer hides the one from the other, so the score is not used."
    ends = dict(zip(("low", "high"), told_apart(low, high), strict=True))
    return reading(template, token=token, target=target, score=number(found.score), drift=number(drift), **ends)


def speeds(view: View, model: Model, control_row: Box) -> None:
    with control_row:
        position = view.number_box("Position", "position", 20, 0, LAST_POSITION, width=125)
    view.explain(view.prose["Rotary clocks"])
    kinds = pair_speeds(model.config)
    left, right = view.columns(1, 1)
    with left:
        title = f"How far some pairs have turned at position {position}"
        view.chart(figures.clocks(kinds, position, view.palette), "turns", title)
    with right:
        view.chart(figures.lap_lengths(kinds, view.palette), "laps", "How many positions each pair takes for a lap")
    view.read(read_speeds(kinds))
    rows = [
        (kind, pair, *values)
        for kind, found in kinds.items()
        for pair, values in enumerate(zip(found.used.tolist(), found.plain.tolist(), strict=True))
    ]
    view.data("Radians for each position", pd.DataFrame(rows, columns=["layers", "pair", "speed", "plain speed"]))
    view.code(RotaryEmbedding, formula=TURN)
    teach(view, "Why turn, and not add?")
    view.notes("More about rotary positions")


def _token_menu(view: View, label: str, name: str, encoded: Encoded, usual: int) -> int:
    chosen = selection.position(view, name, encoded.tokens, usual)
    choices = {at: f"{text} ({at})" for at, text in enumerate(encoded.labels)}
    value = usual if chosen is None else chosen
    return view.control("menu", label, name, value, selection.chooser(view, name), choices=choices, width=135)


def scores(view: View, model: Model, text: str, pair: str, control_row: Box) -> None:
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    layer, head = selection.one_head(view, model, default=(1, 1))
    usual = max(telling_token(encoded, broken=False), min(1, len(encoded) - 1))
    with control_row:
        token = _token_menu(view, "This token…", "token", encoded, usual)
        target = _token_menu(view, "…looks at", "target", encoded, max(0, usual - 1))
        for name, value, count in (("layer", layer, model.config.layers), ("head", head, model.config.heads)):
            view.control("menu", name.title(), name, value, choices={n: str(n) for n in range(1, count + 1)}, width=80)
    view.explain(view.prose["Rotary scores"])
    found = view.compute(moved_scores, model, encoded, layer - 1, head - 1, token, target)
    left, right = view.columns(1, 1)
    with left:
        view.chart(figures.moved_together(found, view.palette), "together", "The score as both tokens move along")
    with right:
        view.chart(figures.moved_apart(found, view.palette), "apart", "The score at each distance")
    view.read(read_scores(found, encoded.labels[token], encoded.labels[target]))
    view.data("Moved together", pd.DataFrame({"moved by": range(len(found.together)), "score": found.together.numpy()}))
    apart = {"distance": found.distances.numpy(), "score": found.apart.numpy(), "visible": found.visible.numpy()}
    view.data("Moved apart", pd.DataFrame(apart))
    view.code(moved_scores, RotaryEmbedding.apply_rope, formula=SCORE)
    teach(view, "Why only the distance counts")
    view.notes("More about rotary positions")
