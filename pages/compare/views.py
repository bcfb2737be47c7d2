"""What changed between two passes: in the attention, and in one word's vector."""

import streamlit as st

from bertviz_core.analysis.compare import UNMOVED, Comparison, moved
from bertviz_core.analysis.word_path import word_path
from bertviz_core.errors import quoted
from bertviz_core.figures import compare as figures
from bertviz_core.figures.base import bars
from bertviz_core.ui import selection, state
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.compare import readings
from bertviz_core.ui.compare.sides import Sides
from bertviz_core.ui.head_grid import HeadMap, head_grid, top_head
from bertviz_core.ui.page import show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.takeaway import csv_buttons, python_for

MOST_DRAWN = 128  # slots; three maps of more would send megabytes


def attention_view(sides: Sides, found: Comparison) -> None:
    layer, head = selection.one_head(sides.models[0], top_head(found.change))
    places, slot = [(layer, head), found.partner(layer, head)], found.most_changed(layer, head)
    start = max(0, min(slot - MOST_DRAWN // 2, len(found.slots) - MOST_DRAWN))
    window = slice(start, start + MOST_DRAWN)
    labels = [[place.labels[side] for place in found.slots[window]] for side in (0, 1)]
    maps = figures.three_maps(found.maps(layer, head)[:, window, window], labels, palette())
    columns = st.columns(3, gap="xsmall", vertical_alignment="bottom")
    for side, name in enumerate("AB"):
        with columns[side]:
            say(name + ", head {head}: {what}", head="{}-{}".format(*places[side]), what=quoted(sides.names[side], 24))
            show(maps[side], name, f"The head's attention in {name}")
    with columns[2]:
        say("The difference, B − A")
        show(maps[2], "difference", "B's attention minus A's")

    change = found.change * (found.change >= UNMOVED)  # or the scale would stretch over rounding
    grid, ranking = st.columns([5, 9], gap="xsmall")
    with grid:
        changes = HeadMap("attention that moved", change, readings.change_format(change.max().item()))
        head_grid(changes, lambda layer, head: state.change(layer=layer, head=head), (layer, head), height=215)
    table = found.heads()
    with ranking:
        read_out(readings.attention_change(found, layer, head, MOST_DRAWN))
        top = table[:5]
        names = [f"head {row.layer}-{row.head}" for row in top.itertuples()]
        figure = bars(
            names, top["change"] * (top["change"] >= UNMOVED), palette().attention, "share of the attention that moved"
        )
        show(figure, "ranking", "The heads that changed most")
    csv_buttons({"Heads by change": table, "This head": found.links(layer, head)})
    python_for(sides.models[0], sides.as_python(), "heads = found.heads()", f"links = found.links({layer}, {head})")
    show_code(moved, formula=r"\text{moved} = \tfrac{1}{2} \sum_j \lvert B_{ij} - A_{ij} \rvert")


def _chosen_slot(found: Comparison) -> int:
    """Until a token is clicked, the longest word that both sides have."""
    shared = [slot for slot in found.slots if slot.paired]
    usual = max(shared, key=lambda slot: (not slot.special, slot.same, len(slot.label))).positions[0][0]
    token = selection.position("token", found.traces[0].encoded.labels, usual)
    chosen = found.slot_of(usual if token is None else token)
    chosen = chosen if found.slots[chosen].paired else found.slot_of(usual)
    items = [Chip(slot.label, chosen=at == chosen, clickable=slot.paired) for at, slot in enumerate(found.slots)]
    chips(items, "slots", "The word to follow", lambda at: state.change(token=found.slots[at].positions[0][0]), 70)
    return chosen


def path_view(sides: Sides, found: Comparison) -> None:
    slot = _chosen_slot(found)
    token, word = found.slots[slot].positions[0][0], found.labels[slot]
    table = found.path(token)
    if found.related:
        path, (left, right) = word_path(found, slot), st.columns(2)
        with left:
            figure = figures.parting(path, word, dict(enumerate(found.labels)), palette())
            show(figure, "parting", "How alike the word's two vectors are after each layer")
        with right:
            show(figures.two_paths(path, palette()), "paths", "The word's two paths through the layers")
        read_out(readings.parting(path, word))
    else:
        show(figures.drift(table, palette()), "drift", "How far the word moves from its embedding in each model")
        notice("These models share no weights, so their vectors cannot be compared. Each is set against its own start.")
    csv_buttons({"Word path": table})
    python_for(sides.models[0], sides.as_python(), f"path = found.path({token})")
    show_code(word_path)
