"""Charts of the embedding table and of a growing vocabulary."""

from bertviz_core.figures import spec
from bertviz_core.figures.base import chart, escaped
from bertviz_core.figures.spec import Figure
from bertviz_core.viewer.palette import Palette
from pages.tokens.embeddings import Neighbours
from pages.tokens.tokenization import VocabularyGrowth


def similarity_histogram(neighbours: Neighbours, palette: Palette) -> Figure:
    """Where the nearest tokens stand among all the others."""
    filled = neighbours.counts > 0
    middles = ((neighbours.edges[:-1] + neighbours.edges[1:]) / 2)[filled]
    trace = spec.bar(
        x=middles.numpy(),
        y=neighbours.counts[filled].numpy(),
        width=0.9 * float(neighbours.edges[1] - neighbours.edges[0]),
        marker_color=palette.faint,
        hovertemplate="cosine near %{x:.2f}<br><b>%{y:,}</b> tokens<extra></extra>",
    )
    median = neighbours.median
    vertical_line = {"type": "line", "x0": median, "x1": median, "yref": "paper", "y0": 0, "y1": 1}
    return chart(
        trace,
        height=316,
        x_title="cosine similarity with the chosen token",
        y_title="tokens in the vocabulary (log scale)",
        margin_t=24,
        xaxis={"range": [min(-0.1, float(middles[0]) - 0.05), 1], "zeroline": False},
        yaxis={"type": "log", "dtick": 1, "tickformat": ",", "range": [-0.3, None]},
        shapes=[{**vertical_line, "line": {"color": palette.ink, "dash": "dash", "width": 1.5}}],
        annotations=[
            {"text": "median", "x": median, "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False},
            {"text": escaped(neighbours.tokens[0]), "x": neighbours.similarities[0], "y": 0, "ax": 0, "ay": -70}
            | {"arrowcolor": palette.ink, "arrowwidth": 1},
        ],
    )


def growth_curve(growth: VocabularyGrowth, size: int, tokens_per_word: float, palette: Palette) -> Figure:
    """The trade-off: more rows in the table, or more tokens in each text."""
    hover = "%{x} in the vocabulary<br><b>%{y:.2f}</b> tokens per word<extra></extra>"
    sizes, heights = zip(
        *sorted([*zip(growth.sizes, growth.tokens_per_word, strict=True), (size, tokens_per_word)]), strict=True
    )
    return chart(
        spec.scatter(x=sizes, y=heights, mode="lines", line_color=palette.faint, hovertemplate=hover),
        spec.scatter(
            x=[size],
            y=[tokens_per_word],
            mode="markers+text",
            marker={"color": palette.chosen, "size": 14},
            text=[f"{tokens_per_word:.2f}"],
            textposition="top right",
            cliponaxis=False,
            hovertemplate=hover,
        ),
        height=330,
        x_title="vocabulary size",
        y_title="tokens per word of the training text",
        margin={"t": 16, "r": 24},
        yaxis_rangemode="tozero",
        showlegend=False,
    )
