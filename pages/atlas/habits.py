"""Where each head looks, over many sentences: ten maps, and a map of the heads that behave alike."""

from collections.abc import Sequence
from typing import cast

import pandas as pd

from bertviz_core.analysis import atlas_readings as readings
from bertviz_core.analysis.atlas_samples import sample_passages
from bertviz_core.analysis.likeness import FlatMap, flat_map, nearest
from bertviz_core.analysis.patterns import MEASURES, SHARES, link_values, measure, names
from bertviz_core.analysis.profile import Profile, profile
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures.atlas import alike_heads
from bertviz_core.figures.base import attention_map
from bertviz_core.server.cache import Keyed
from bertviz_core.server.traces import traced
from bertviz_core.text.files.opening import File
from bertviz_core.text.files.passages import Passage, passages_in, read_passages
from bertviz_core.text.typed import MAX_CHARACTERS, checked
from bertviz_core.ui import selection
from bertviz_core.ui.head_grid import Head, HeadMap, head_chooser, head_grid, head_thumbnails, top_head
from bertviz_core.ui.parts import Box
from bertviz_core.ui.uploads import show_notes, uploaded
from bertviz_core.ui.view import View

Source = tuple[Passage, ...] | Keyed[Sequence[File]]
Examples = dict[int, Passage]  # the inputs on which some head shows a habit most, by their index

SOURCES = {"sample": "Built-in sample", "text": "My text", "file": "My file"}
MAX_DRAWN = 40  # tokens of an example


def _source(view: View, model: Model) -> Source:
    kind = view.choices("Text", "source", SOURCES)
    if kind == "sample":
        return sample_passages(model)
    if kind == "text":
        usual = view.settings.text("text", " ".join(sample_passages(model)[0]))
        view.about["text"] = text = view.private_text(
            "Sentences", "sentences", usual, height=68, label_visibility="collapsed"
        )
        return tuple(passages_in(checked(text)))
    if not (files := uploaded(view, "Text, JSON Lines, a table or a treebank", "files")):
        raise EmptyTextError("Upload a file of sentences, or choose the built-in sample.")
    view.about["files"] = ", ".join(name for name, _ in files.value)
    return files


def _profiled(model: Model, source: Source, progress: Progress) -> tuple[Profile, Examples, FlatMap, Sequence[str]]:
    read = read_passages(source.value) if isinstance(source, Keyed) else None
    passages = read.pairs if read else cast(tuple[Passage, ...], source)
    found = profile(model, passages, progress)
    examples = {at: passages[at] for at in map(int, found.examples.unique())}
    return found, examples, flat_map(found.unlikeness.numpy()), read.notes if read else ()


def show(view: View, model: Model, inputs: Box, alike: bool) -> None:
    with inputs:
        source = _source(view, model)
    found, examples, flat, notes = view.work("Reading sentence pairs", _profiled, model, source)
    show_notes(view, notes)
    if found.cut:
        cut = f"{found.cut:,} of {found.inputs:,}"
        view.notice(f"Inputs that were too long for the model, and were cut: {cut}.", "warning")
    if found.unknown:
        view.notice(f"The vocabulary cannot spell {found.unknown:,} of the {found.tokens:,} tokens.")
    view.data("Head profile", found.table())
    if alike:
        _alike(view, model, found, examples, flat)
    else:
        _habits(view, model, found, examples)
    if isinstance(source, Keyed):
        paths = ", ".join(f"Path({name!r})" for name, _ in source.value)
        view.python(model, "from pathlib import Path", f"table = model.profile([{paths}]).table()")
    else:
        view.python(model, f"table = model.profile({list(source)!r}).table()")
    view.code(link_values, measure)


def _example(view: View, model: Model, found: Profile, examples: Examples, habit: str, at: Head) -> None:
    """The head on the input where it shows this habit most."""
    layer, head = at
    passage = examples[int(found.examples[layer - 1, head - 1, MEASURES.index(habit)])]
    text, pair = (part[:MAX_CHARACTERS] for part in passage)
    trace = view.compute(traced, model, text, pair)
    weights, labels = trace.attention[layer - 1, head - 1, :MAX_DRAWN, :MAX_DRAWN], trace.encoded.labels[:MAX_DRAWN]
    view.chart(attention_map(weights, labels, view.palette, 365), "example", f"Head {layer}-{head} on an example")
    links = pd.MultiIndex.from_product([labels, labels], names=["token", "looks_at"]).to_frame(index=False)
    view.data("The example's attention", links.assign(weight=weights.flatten().tolist()))
    cut = f" (above, the first {MAX_DRAWN} tokens)" * (len(trace.tokens) > MAX_DRAWN)
    view.examples |= {text, pair}
    view.link(f"Open head {layer}-{head} on this example{cut}", "", text=text, pair=pair, layer=layer, head=head)


def _habits(view: View, model: Model, found: Profile, examples: Examples) -> None:
    named, settings = names(model.tokenizer.special), view.settings
    maps = {name: HeadMap(named[name], found.of(name), ".0%" if name in SHARES else ".1f") for name in found.measures}
    habit = settings.choice("measure", found.measures, "next")
    head_thumbnails(view, maps, habit, lambda name: settings.change(measure=name, layer=None, head=None))

    shown, unit = maps[habit], readings.UNITS.get(habit, "")
    title = f"{named[habit]} in {unit}" if unit else f"attention to {named[habit]}"
    at = selection.one_head(view, model, top_head(shown.values))
    grid, example = view.columns(4, 5)
    with grid:
        head_grid(view, HeadMap(title, shown.values, shown.form), head_chooser(view), at, height=235)
        view.read(readings.habit(found, habit, named[habit], *at))
    with example:
        _example(view, model, found, examples, habit, at)


def _alike(view: View, model: Model, found: Profile, examples: Examples, flat: FlatMap) -> None:
    choose, table, unlikeness = head_chooser(view), found.table(), found.unlikeness.numpy()
    heads = table[["layer", "head"]].to_numpy().tolist()

    def picked(point: dict) -> None:
        if point.get("customdata") in heads:
            choose(*point["customdata"])

    layer, head = selection.one_head(view, model, top_head(found.of("next")))
    chosen, (scatter, example) = heads.index([layer, head]), view.columns(5, 4)
    with scatter:
        figure = alike_heads(table, flat.places, names(model.tokenizer.special), chosen, view.palette)
        view.chart(figure, "alike", "A dot for each head; heads that behave alike are close", picked)
        x, y = flat.places.T
        view.data("Places on the map", table[["layer", "head", "pattern"]].assign(x=x, y=y))
        if readings.heads_differ(unlikeness):
            with view.row():
                view.plain("Most like it:")
                for its_layer, its_head in (heads[other] for other in nearest(unlikeness, chosen)):
                    view.button(f"Head {its_layer}-{its_head}", {"layer": its_layer, "head": its_head})
    with example:
        pattern = table["pattern"][chosen]
        _example(view, model, found, examples, pattern if pattern in SHARES else "entropy", (layer, head))
    label = found.labels(model.tokenizer.special)[layer - 1][head - 1]
    view.read(readings.alike(unlikeness, flat.stress, label, layer, head))
