"""Where each head looks, over many sentences: ten maps, and a map of the heads that behave alike."""

from collections.abc import Sequence

import streamlit as st

from bertviz_core.analysis import atlas_readings as readings
from bertviz_core.analysis.atlas_samples import sample_passages
from bertviz_core.analysis.likeness import flat_map, nearest
from bertviz_core.analysis.patterns import MEASURES, SHARES, names
from bertviz_core.analysis.profile import Profile, profile
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures.atlas import alike_heads
from bertviz_core.figures.base import attention_map
from bertviz_core.text.files.opening import File
from bertviz_core.text.files.passages import Passage, Passages, passages_in, read_passages
from bertviz_core.text.typed import MAX_CHARACTERS, checked
from bertviz_core.ui import controls, selection, state
from bertviz_core.ui.cache import Bulky, remembered, traced
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.head_grid import Head, HeadMap, head_grid, head_thumbnails, top_head
from bertviz_core.ui.lesson import link_to
from bertviz_core.ui.page import show_notes
from bertviz_core.ui.safe import notice, say
from bertviz_core.ui.takeaway import csv_buttons, python_for
from bertviz_core.ui.uploads import file_names, uploaded
from bertviz_core.ui.work import with_progress

SOURCES = {"sample": "Built-in sample", "text": "My text", "file": "My file"}
LONGEST_DRAWN = 40  # tokens of an example


@remembered
def _read(files: Bulky[Sequence[File]]) -> Passages:
    return read_passages(files.value)


def chosen_passages(model: Model, source: str) -> Bulky[Sequence[Passage]]:
    if source == "sample":
        return Bulky(sample_passages(model), "the sample")
    if source == "text":
        opening = " ".join(sample_passages(model)[0])
        text = controls.text_box("Sentences", "text", opening, tall=True, height=68, label_visibility="collapsed")
        return Bulky(passages_in(checked(text)), f"typed: {text}")
    if not (files := uploaded("Text, JSON Lines, a table or a treebank", "atlas_files")):
        raise EmptyTextError("Upload a file of sentences, or choose the built-in sample.")
    found = _read(files)
    show_notes(found.notes)
    return Bulky(found.pairs, files.name)


def _profile(model: Model, passages: Bulky[Sequence[Passage]], progress: Progress) -> Profile:
    return profile(model, passages.value, progress)


def profiled(model: Model, passages: Bulky[Sequence[Passage]]) -> Profile:
    found = with_progress("Reading sentence pairs", _profile, model, passages)
    if found.cut:
        notice(f"Inputs that were too long for the model, and were cut: {found.cut:,} of {found.inputs:,}.", "warning")
    if found.unknown:
        notice(f"The vocabulary cannot spell {found.unknown:,} of the {found.tokens:,} tokens.")
    return found


def _example(model: Model, found: Profile, passages: Sequence[Passage], measure: str, at: Head, height: int) -> None:
    """The head on the input where it shows this measure most."""
    index = int(found.examples[at[0] - 1, at[1] - 1, MEASURES.index(measure)])
    text, pair = (part[:MAX_CHARACTERS] for part in passages[index])
    trace = traced(model, text, pair)
    weights = trace.attention[at[0] - 1, at[1] - 1, :LONGEST_DRAWN, :LONGEST_DRAWN]
    figure = attention_map(weights, trace.encoded.labels[:LONGEST_DRAWN], palette(), height)
    show(figure, "example", "The chosen head's attention on an example")
    cut = f" (above, the first {LONGEST_DRAWN} tokens)" * (len(trace.tokens) > LONGEST_DRAWN)
    link_to("", f"Open head {at[0]}-{at[1]} on this example{cut}", text=text, pair=pair, layer=at[0], head=at[1])


def _choose(layer: int, head: int) -> None:
    state.change(layer=layer, head=head)


def habits_view(model: Model, found: Profile, passages: Sequence[Passage]) -> None:
    named, measures = names(model.tokenizer.special), found.measures
    maps = {name: HeadMap(named[name], found.of(name), ".0%" if name in SHARES else ".1f") for name in measures}
    measure = state.choice("measure", measures, "next")
    head_thumbnails(maps, measure, lambda name: state.change(measure=name, layer=None, head=None))

    shown, unit = maps[measure], readings.UNITS.get(measure, "")
    title = f"{named[measure]} in {unit}" if unit else f"attention to {named[measure]}"
    layer, head = selection.one_head(model, top_head(shown.values))
    grid, example = st.columns([4, 5])
    with grid:
        head_grid(HeadMap(title, shown.values, shown.form), _choose, (layer, head), height=265)
        said = readings.habit(found, measure, named[measure], layer, head)
        say(said.template, **said.values)
    with example:
        _example(model, found, passages, measure, (layer, head), 400)


@remembered
def _places(model: Model, profile: Bulky[Profile]) -> tuple:
    found = flat_map(profile.value.unlikeness.numpy())
    return found.places, found.stress


def alike_view(model: Model, found: Profile, passages: Bulky[Sequence[Passage]]) -> None:
    def picked(point: dict) -> None:
        if "customdata" in point:
            _choose(point["customdata"][0], point["customdata"][1])

    (places, stress), heads = _places(model, Bulky(found, passages.name)), model.config.heads
    layer, head = selection.one_head(model, top_head(found.of("next")))
    chosen, table = (layer - 1) * heads + head - 1, found.table()
    scatter, example = st.columns([5, 4])
    with scatter:
        figure = alike_heads(table, places, names(model.tokenizer.special), chosen, palette())
        show(figure, "alike", "A dot for each head; heads that behave alike are close", picked)
        if readings.heads_differ(found.unlikeness.numpy()):
            with st.container(horizontal=True, gap="xsmall", vertical_alignment="center"):
                st.markdown("Most like it:", width="content")
                for other in nearest(found.unlikeness.numpy(), chosen):
                    place = (other // heads + 1, other % heads + 1)
                    st.button("Head {}-{}".format(*place), on_click=_choose, args=place)
    with example:
        pattern = table["pattern"][chosen]
        _example(model, found, passages.value, pattern if pattern in SHARES else "entropy", (layer, head), 460)
    label = found.labels(model.tokenizer.special)[layer - 1][head - 1]
    said = readings.alike(found.unlikeness.numpy(), stress, label, layer, head)
    say(said.template, **said.values)


def take_away(model: Model, found: Profile, passages: Sequence[Passage], source: str) -> None:
    csv_buttons({"Head profile": found.table()})
    paths = ", ".join(f"Path({name!r})" for name in file_names("atlas_files"))
    inputs = f"[{paths}]" if source == "file" else repr(list(passages))
    python_for(model, *["from pathlib import Path"] * (source == "file"), f"table = model.profile({inputs}).table()")
