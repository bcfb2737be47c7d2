"""What changed between two passes: in the attention, and in one word's vector.

A comparison of 512 tokens on base takes 340 MB. So it never leaves the queue's worker: a job returns what is drawn.
"""

from typing import NamedTuple

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.compare import UNMOVED, Comparison, compare, links_table, moved, shared_slots
from bertviz_core.analysis.word_path import WordPath, word_path
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.figures import compare as figures
from bertviz_core.figures.base import bars
from bertviz_core.server.cache import cached
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import exports, selection
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.head_grid import Head, HeadMap, head_chooser, head_grid, top_head
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading
from pages.compare import readings

Sides = tuple[Model, Encoded, Model, Encoded]

MAX_DRAWN = 128  # slots; three maps of more would send megabytes
MAX_CACHED = 64  # tokens; a comparison this short is kept whole, so that a click needs no new pass


class OneHead(NamedTuple):
    places: tuple[Head, Head]  # in A and in B
    maps: Tensor
    slot: int  # the one that changed most
    change: Tensor  # of every head
    ranking: pd.DataFrame
    reading: Reading


def _compared(first: Model, a: Encoded, second: Model, b: Encoded) -> Comparison:
    return (cached(compare) if max(len(a), len(b)) <= MAX_CACHED else compare)(first, a, second, b)


def _one_head(first: Model, a: Encoded, second: Model, b: Encoded, layer: int, head: int) -> OneHead:
    """A layer or head of 0 is that of the head that changed most."""
    found = _compared(first, a, second, b)
    top = top_head(found.change)
    at = (layer or top[0], head or top[1])
    said = readings.attention_change(found, *at, MAX_DRAWN)
    return OneHead(
        (at, found.partner(*at)), found.maps(*at), found.most_changed(*at), found.change, found.heads(), said
    )


def _one_path(first: Model, a: Encoded, second: Model, b: Encoded, token: int) -> tuple[pd.DataFrame, WordPath | None]:
    found = _compared(first, a, second, b)
    return found.path(token), word_path(found, found.slot_of(token)) if found.related else None


def attention(view: View, sides: Sides, names: tuple[str, str], python: str) -> None:
    slots, about = view.compute(shared_slots, *sides[1::2]), view.about
    found = view.compute(_one_head, *sides, *selection.one_head(view, sides[0], (0, 0)))
    start = max(0, min(found.slot - MAX_DRAWN // 2, len(slots) - MAX_DRAWN))
    window = slice(start, start + MAX_DRAWN)
    labels = [[slot.labels[side] for slot in slots[window]] for side in (0, 1)]
    maps = figures.three_maps(found.maps[:, window, window], labels, view.palette)
    titles = [
        f"{side}, head {layer}-{head}: {quoted(name, 24)}"
        for side, (layer, head), name in zip("AB", found.places, names, strict=True)
    ]
    columns = view.columns(1, 1, 1, gap="xsmall")
    for index, title in enumerate([*titles, "The difference, B − A"]):
        with columns[index]:
            view.plain(title)
            view.chart(maps[index], f"map_{index}", title)

    grid, ranking = view.columns(5, 9, gap="xsmall")
    with grid:
        change = found.change * (found.change >= UNMOVED)  # or the scale would stretch over rounding
        changes = HeadMap("attention that moved", change, readings.change_format(change.max().item()))
        head_grid(view, changes, head_chooser(view), found.places[0], height=200)
    with ranking:
        view.read(found.reading)
        top = found.ranking[:5]
        heads, shares = (
            [f"head {row.layer}-{row.head}" for row in top.itertuples()],
            top.change * (top.change >= UNMOVED),
        )
        figure = bars(heads, shares, view.palette.attention, "share of the attention that moved")
        view.chart(figure, "ranking", "The heads that changed most")

    def links() -> bytes:  # up to 262,144 rows, so only on request
        return exports.as_csv(links_table(found.maps, [slot.label for slot in slots]), about)

    view.data("Heads by change", found.ranking)
    view.file("This head", f"{exports.file_name(view, 'This head')}.csv", "text/csv", links)
    view.python(sides[0], python, "print(found.heads())", f"links = found.links{found.places[0]}")
    view.code(moved, formula=r"\text{moved} = \tfrac{1}{2} \sum_j \lvert B_{ij} - A_{ij} \rvert")


def path(view: View, sides: Sides, python: str) -> None:
    """Until a token is clicked, it follows the longest word that both sides have."""
    slots, choose = view.compute(shared_slots, *sides[1::2]), selection.chooser(view)
    labels, firsts = [slot.label for slot in slots], [next(iter(slot.positions[0]), None) for slot in slots]
    shared = [at for at, slot in enumerate(slots) if slot.paired]
    usual = max(shared, key=lambda at: (not slots[at].special, slots[at].same, len(labels[at])))
    token = selection.position(view, "token", sides[1].labels, firsts[usual])
    chosen = next((at for at in shared if token in slots[at].positions[0]), usual)
    items = [Chip(slot.label, chosen=at == chosen, clickable=slot.paired) for at, slot in enumerate(slots)]
    chips(view, items, "slots", "The word to follow", lambda at: choose(firsts[at]), 70)

    table, found = view.compute(_one_path, *sides, firsts[chosen])
    if found:
        left, right = view.columns(1, 1)
        with left:
            figure = figures.parting(found, labels[chosen], dict(enumerate(labels)), view.palette)
            view.chart(figure, "parting", "How alike the word's two vectors are after each layer")
        with right:
            view.chart(figures.two_paths(found, view.palette), "paths", "The word's two paths through the layers")
        view.read(readings.parting(found, labels[chosen]))
    else:
        view.chart(figures.drift(table, view.palette), "drift", "How far the word moves from its embedding")
        view.read(readings.drift(table, labels[chosen]))
    view.data("Word path", table)
    view.python(sides[0], python, f"path = found.path({firsts[chosen]})")
    view.code(word_path)
