"""Each head's attention patterns over many sentences, and a map on which similar heads lie close together."""

from collections.abc import Sequence

import pandas as pd

from bertviz_core.analysis.atlas_samples import sample_passages
from bertviz_core.analysis.heads.mds import MdsLayout, mds, nearest
from bertviz_core.analysis.heads.patterns import MEASURES, SHARES, link_features, measure_heads, pattern_names
from bertviz_core.analysis.heads.profile import HeadProfile, profile_heads
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.figures.base import attention_map
from bertviz_core.server.traces import trace_text
from bertviz_core.text.files.passages import Passage
from bertviz_core.text.user_input import MAX_CHARACTERS
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.head_grid import Head, HeadScores, head_click_handler, head_grid, head_thumbnails, top_head
from bertviz_core.ui.widgets.own_texts import OWN_SOURCES, TextSource, own_texts, read_source, source_in_python
from bertviz_core.ui.widgets.uploads import show_notes
from pages.atlas import readings
from pages.atlas.figures import mds_scatter

Examples = dict[int, Passage]  # the inputs on which some head shows a pattern most, by their index

SOURCES = {"sample": "Built-in sample", **OWN_SOURCES}
MAX_DRAWN_TOKENS = 40  # tokens of an example


def _choose_source(view: View, model: Model) -> TextSource:
    kind = view.choices("Text", "source", SOURCES)
    if kind == "sample":
        return sample_passages(model)
    return own_texts(view, kind, view.settings.text("text", " ".join(sample_passages(model)[0])))


def _compute_profile(
    model: Model, source: TextSource, progress: Progress
) -> tuple[HeadProfile, Examples, MdsLayout, Sequence[str]]:
    read = read_source(source)
    result = profile_heads(model, read.pairs, progress)
    examples = {at: read.pairs[at] for at in map(int, result.examples.unique())}
    return result, examples, mds(result.distances.numpy()), read.notes


def show(view: View, model: Model, inputs: Box, similar: bool) -> None:
    with inputs:
        source = _choose_source(view, model)
    result, examples, layout, notes = view.compute_long("Reading sentence pairs", _compute_profile, model, source)
    show_notes(view, notes)
    if result.cut:
        cut = f"{result.cut:,} of {result.inputs:,}"
        view.notice(f"Inputs that were too long for the model, and were cut: {cut}.", "warning")
    if result.unknown:
        view.notice(f"The vocabulary cannot spell {result.unknown:,} of the {result.tokens:,} tokens.")
    view.data("Head profile", result.table())
    if similar:
        lines = _show_similar_heads(view, model, result, examples, layout)
    else:
        lines = _show_patterns(view, model, result, examples)
    imports, texts = source_in_python(source)
    view.python(model, *imports, f"profile = model.profile({texts})", *lines, "table = profile.table()")
    view.code(link_features, measure_heads)


def _show_example(
    view: View, model: Model, result: HeadProfile, examples: Examples, pattern_name: str, at: Head
) -> None:
    """The head on the input where it shows this pattern most."""
    layer, head = at
    passage = examples[int(result.examples[layer - 1, head - 1, MEASURES.index(pattern_name)])]
    text, pair = (part[:MAX_CHARACTERS] for part in passage)
    trace = view.compute(trace_text, model, text, pair)
    weights, labels = (
        trace.attention[layer - 1, head - 1, :MAX_DRAWN_TOKENS, :MAX_DRAWN_TOKENS],
        trace.encoded.labels[:MAX_DRAWN_TOKENS],
    )
    view.chart(attention_map(weights, labels, view.palette, 365), "example", f"Head {layer}-{head} on an example")
    links = pd.MultiIndex.from_product([labels, labels], names=["token", "looks_at"]).to_frame(index=False)
    view.data("The example's attention", links.assign(weight=weights.flatten().tolist()))
    cut = f" (above, the first {MAX_DRAWN_TOKENS} tokens)" if len(trace.tokens) > MAX_DRAWN_TOKENS else ""
    view.examples |= {text, pair}
    view.link(f"Open head {layer}-{head} on this example{cut}", "", text=text, pair=pair, layer=layer, head=head)


def _show_patterns(view: View, model: Model, result: HeadProfile, examples: Examples) -> list[str]:
    """Like the other view, it returns the lines of Python that print its reading's figures."""
    named, settings = pattern_names(model.tokenizer.special), view.settings
    maps = {
        name: HeadScores(named[name], result.of(name), ".0%" if name in SHARES else ".1f") for name in result.measures
    }
    pattern_name = settings.choice("measure", result.measures, "next")
    head_thumbnails(view, maps, pattern_name, lambda name: settings.change(measure=name, layer=None, head=None))

    shown, unit = maps[pattern_name], readings.UNITS.get(pattern_name, "")
    title = f"{named[pattern_name]} in {unit}" if unit else f"attention to {named[pattern_name]}"
    at = selection.selected_head(view, model, top_head(shown.values))
    grid, example = view.columns(4, 5)
    with grid:
        head_grid(view, HeadScores(title, shown.values, shown.number_format), head_click_handler(view), at, height=235)
        view.read(readings.head_pattern(result, pattern_name, named[pattern_name], *at))
    with example:
        _show_example(view, model, result, examples, pattern_name, at)
    return [
        f"value = profile.of({pattern_name!r})[{at[0] - 1}, {at[1] - 1}]  # indices count from 0",
        f"even = profile.uniform[{MEASURES.index(pattern_name)}]",
        'print(f"this head {value:.3f}, even attention {even:.3f}")',
    ]


def _show_similar_heads(
    view: View, model: Model, result: HeadProfile, examples: Examples, layout: MdsLayout
) -> list[str]:
    choose, table, distances = head_click_handler(view), result.table(), result.distances.numpy()
    heads = table[["layer", "head"]].to_numpy().tolist()

    def picked(point: dict) -> None:
        if point.get("customdata") in heads:
            choose(*point["customdata"])

    layer, head = selection.selected_head(view, model, top_head(result.of("next")))
    chosen, (scatter, example) = heads.index([layer, head]), view.columns(5, 4)
    with scatter:
        figure = mds_scatter(table, layout.points, pattern_names(model.tokenizer.special), chosen, view.palette)
        view.chart(figure, "alike", "A dot for each head; heads that behave alike are close", picked)
        x, y = layout.points.T
        view.data("Places on the map", table[["layer", "head", "pattern"]].assign(x=x, y=y))
        if readings.heads_differ(distances):
            with view.row():
                view.plain("Most like it:")
                for its_layer, its_head in (heads[other] for other in nearest(distances, chosen)):
                    view.button(f"Head {its_layer}-{its_head}", {"layer": its_layer, "head": its_head})
    with example:
        pattern = table["pattern"][chosen]
        _show_example(view, model, result, examples, pattern if pattern in SHARES else "entropy", (layer, head))
    label = result.labels(model.tokenizer.special)[layer - 1][head - 1]
    view.read(readings.similar_heads(distances, layout.stress, label, layer, head))
    return [
        "from bertviz_core.analysis.heads.mds import mds",
        f"print(profile.labels(model.tokenizer.special)[{layer - 1}][{head - 1}])  # indices count from 0",
        'print(f"the map\'s typical error {mds(profile.distances.numpy()).stress:.3f}")',
    ]
