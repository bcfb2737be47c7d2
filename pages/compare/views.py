"""What changed between two passes: in the attention, and in one word's vector.

A comparison of 512 tokens on base takes 340 MB. So it never leaves the queue's worker: a job returns what is drawn.
"""

from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.compare import (
    MIN_DISTANCE,
    Comparison,
    align_or_refuse,
    compare,
    links_table,
    total_variation,
)
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.figures.base import bars
from bertviz_core.figures.sizing import min_width
from bertviz_core.server.cache import cached
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import export_menu
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.head_grid import Head, HeadScores, head_click_handler, head_grid, top_head
from bertviz_core.wording import Reading
from pages.compare import figures, readings
from pages.compare.word_path import WordPath, word_path

Sides = tuple[Model, Encoded, Model, Encoded]

MAX_DRAWN_SLOTS = 40
MAX_WIDTH_ABREAST = 335  # a third of the page, in pixels; maps that need more stand one under the other
MAX_CACHED_TOKENS = 64  # tokens; a comparison this short is kept whole, so that a click needs no new pass


class HeadComparison(NamedTuple):
    heads: tuple[Head, Head]  # in A and in B
    maps: Tensor
    slot: int  # the one that changed most
    change: Tensor  # of every head
    ranking: pd.DataFrame
    reading: Reading


def _comparison(first: Model, a: Encoded, second: Model, b: Encoded) -> Comparison:
    return (cached(compare) if max(len(a), len(b)) <= MAX_CACHED_TOKENS else compare)(first, a, second, b)


def _compare_head(first: Model, a: Encoded, second: Model, b: Encoded, layer: int, head: int) -> HeadComparison:
    """A layer or head of 0 is that of the head that changed most."""
    comparison = _comparison(first, a, second, b)
    top = top_head(comparison.change)
    at = (layer or top[0], head or top[1])
    summary = readings.attention_change(comparison, *at, MAX_DRAWN_SLOTS)
    return HeadComparison(
        (at, comparison.partner(*at)),
        comparison.maps(*at),
        comparison.most_changed(*at),
        comparison.change,
        comparison.heads(),
        summary,
    )


def _compare_token(
    first: Model, a: Encoded, second: Model, b: Encoded, token: int
) -> tuple[pd.DataFrame, WordPath | None]:
    comparison = _comparison(first, a, second, b)
    return comparison.path(token), word_path(comparison, comparison.slot_of(token)) if comparison.related else None


def show_attention(view: View, sides: Sides, names: tuple[str, str], python: str) -> None:
    slots, about = view.compute(align_or_refuse, *sides[1::2]), view.about
    result = view.compute(_compare_head, *sides, *selection.selected_head(view, sides[0], (0, 0)))
    start = max(0, min(result.slot - MAX_DRAWN_SLOTS // 2, len(slots) - MAX_DRAWN_SLOTS))
    window = slice(start, start + MAX_DRAWN_SLOTS)
    labels = [[slot.labels[side] for slot in slots[window]] for side in (0, 1)]
    maps = figures.attention_maps(result.maps[:, window, window], labels, view.palette)
    titles = [
        f"{side}, head {layer}-{head}: {quoted(name, 24)}"
        for side, (layer, head), name in zip("AB", result.heads, names, strict=True)
    ]
    if len(slots) > MAX_DRAWN_SLOTS:
        view.caption(
            f"The maps show {MAX_DRAWN_SLOTS} of {len(slots):,} tokens, from position {start}. Export has them all."
        )
    abreast = max(map(min_width, maps)) <= MAX_WIDTH_ABREAST
    columns = view.columns(1, 1, 1, gap="xsmall") if abreast else [view.group() for _ in maps]
    for index, title in enumerate([*titles, "The difference, B − A"]):
        with columns[index]:
            view.plain(title)
            view.chart(maps[index], f"map_{index}", title)

    grid, ranking = view.columns(5, 9, gap="xsmall")
    with grid:
        change = result.change * (result.change >= MIN_DISTANCE)  # or the scale would stretch over rounding
        changes = HeadScores("attention that moved", change, readings.change_format(change.max().item()))
        head_grid(view, changes, head_click_handler(view), result.heads[0], height=200)
    with ranking:
        view.read(result.reading)
        top = result.ranking[:5]
        heads, shares = (
            [f"head {row.layer}-{row.head}" for row in top.itertuples()],
            top.change * (top.change >= MIN_DISTANCE),
        )
        figure = bars(heads, shares, view.palette.attention, "share of the attention that moved")
        view.chart(figure, "ranking", "The heads that changed most")

    def links() -> bytes:  # up to 262,144 rows, so only on request
        return export_menu.as_csv(links_table(result.maps, [slot.label for slot in slots]), about)

    view.data("Heads by change", result.ranking)
    view.file("This head", f"{export_menu.file_name(view, 'This head')}.csv", "text/csv", links)
    view.python(
        sides[0],
        python,
        "print(found.heads())",
        f"_, a, b = found.biggest_shift{(*result.heads[0], result.slot)}",
        f"moved = found.change[{result.heads[0][0] - 1}, {result.heads[0][1] - 1}]  # indices count from 0",
        'print(f"moved {moved:.4f}, at random {found.baseline:.4f}; the link goes from {a:.4f} to {b:.4f}")',
        f"links = found.links{result.heads[0]}",
    )
    view.code(total_variation, formula=r"\text{moved} = \tfrac{1}{2} \sum_j \lvert B_{ij} - A_{ij} \rvert")


def show_word_path(view: View, sides: Sides, python: str) -> None:
    """Until a token is clicked, it follows the longest word that both sides have."""
    slots, choose = view.compute(align_or_refuse, *sides[1::2]), selection.token_click_handler(view)
    labels, firsts = [slot.label for slot in slots], [next(iter(slot.positions[0]), None) for slot in slots]
    shared = [at for at, slot in enumerate(slots) if slot.paired]
    default = max(shared, key=lambda at: (not slots[at].special, slots[at].same, len(labels[at])))
    token = selection.selected_position(view, "token", sides[1].labels, firsts[default])
    chosen = next((at for at in shared if token in slots[at].positions[0]), default)
    items = [Chip(slot.label, chosen=at == chosen, clickable=slot.paired) for at, slot in enumerate(slots)]
    chips(view, items, "slots", "The word to follow", lambda at: choose(firsts[at]), 70)

    table, trajectory = view.compute(_compare_token, *sides, firsts[chosen])
    if trajectory:
        left, right = view.columns(1, 1)
        with left:
            figure = figures.cosine_lines(trajectory, labels[chosen], dict(enumerate(labels)), view.palette)
            view.chart(figure, "parting", "How alike the word's two vectors are after each layer")
        with right:
            view.chart(figures.pca_paths(trajectory, view.palette), "paths", "The word's two paths through the layers")
        view.read(readings.cosine_by_layer(trajectory, labels[chosen]))
    else:
        view.chart(figures.drift_lines(table, view.palette), "drift", "How far the word moves from its embedding")
        view.read(readings.drift(table, labels[chosen]))
    view.data("Word path", table)
    view.python(sides[0], python, f"path = found.path({firsts[chosen]})")
    view.code(word_path)
