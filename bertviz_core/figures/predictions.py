"""The bar chart of a model's top predictions for a mask."""

from collections.abc import Sequence

from bertviz_core.analysis.tasks.fill_mask import TokenPrediction
from bertviz_core.figures.base import bars, escaped
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import format_prob

HOVER = "%{customdata}<extra></extra>"


def hover_text(guess: TokenPrediction) -> str:
    return f"{escaped(guess.token)}<br>rank <b>{guess.rank:,}</b>, probability <b>{format_prob(guess.probability)}</b>"


def prediction_bars(
    top: Sequence[TokenPrediction], tracked: TokenPrediction | None, palette: Palette, max_probability: float = 0
) -> Figure:
    """The top predictions, and the tracked token if it is not among them. `max_probability` sets a shared scale."""
    tracked_id = tracked and tracked.token_id
    if tracked and tracked_id not in [guess.token_id for guess in top]:
        top = [*top[:-1], tracked]
    figure = bars(
        [guess.token for guess in top],
        [guess.probability for guess in top],
        [palette.chosen if guess.token_id == tracked_id else palette.masked for guess in top],
        "probability",
        xaxis_range=[0, 1.4 * max(max_probability, top[0].probability, top[-1].probability)],
        xaxis_nticks=4,
        yaxis_ticklabelstandoff=4,
    )
    texts = [
        f"<b>{format_prob(guess.probability)}, rank {guess.rank:,}</b>"
        if guess.token_id == tracked_id and guess.rank >= len(top)
        else format_prob(guess.probability)
        for guess in top
    ]
    names = [f"<b>{escaped(g.token, 16)}</b>" if g.token_id == tracked_id else escaped(g.token, 16) for g in top]
    figure.update_traces(text=texts, customdata=list(map(hover_text, top)), hovertemplate=HOVER, constraintext="none")
    return figure.update_layout(yaxis_ticktext=names)
