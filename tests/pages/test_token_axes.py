"""An axis names every token that its chart draws, and has the room to, however long the text is."""

import re
from itertools import cycle, islice

import pytest

from bertviz_core.figures.sizing import min_width
from bertviz_core.figures.theme import themed
from bertviz_core.ui.parts import Chart
from bertviz_core.ui.registry import ROUTES
from tests import views

STORY = "the old crow dropped small stones into a tall jug until the water rose and she could drink at last"
SMALLEST_TYPE, PAPER_WIDTH = 13, 1040  # pixels
REGIONS = ["first time", "repeat"]  # the atlas's overview names its halves, and a close-up beside it names the tokens
MUST_DRAW = {"atlas", "compare", "copy-task", "fill-mask", "layer", "masking", "next-sentence", "what-matters"}


def long_inputs(path, sample, words):
    """The settings that put a text of this many words into each of the page's boxes."""
    story = list(islice(cycle(STORY.split()), words))
    text, masked = " ".join(story), " ".join([*story[:7], "[MASK]", *story[8:]])
    corrupt = masked.replace("crow", "dog", 1)
    inputs = {
        "atlas": {"sentences": text, "text": text},
        "compare": {"text": text, "other": text.replace("crow", "dog", 1)},
        "copy-task": {"sequence": " ".join("1234567890" * 2)},
        "fill-mask": {"text": masked},
        "next-sentence": {"text": text, "pair": text},
        "what-matters": {"text": masked, "clean": masked, "corrupt": corrupt, "wanted": "a", "rival": "the"},
    }
    return {"model": "bert-tiny", **inputs.get(path, {"text": text}), **sample}


def category_axes(figure):
    """Each one's name, its labels, and the categories that are drawn along it."""
    for name, axis in figure.layout.items():
        if (found := re.fullmatch(r"([xy])axis(\d*)", name)) and axis.get("type") == "category":
            side, number = found.groups()
            traces = [trace for trace in figure.data if trace.get(f"{side}axis", side) == side + number]
            drawn = {place for trace in traces for place in trace.get(side, ()) if isinstance(place, str)}
            yield name, axis["ticktext"], drawn.union(axis.get("categoryarray", ()))


@pytest.mark.parametrize("words", [25, 120])
@pytest.mark.parametrize("path", [path for path in ROUTES if path not in ("deck", "glossary")])
def test_every_token_that_is_drawn_is_named(path, words, tiny):
    checked = 0
    for sample in views.samples(path):
        view = views.run(path, **long_inputs(path, sample, words))
        for chart in view.all(Chart):
            height, width = themed(chart.figure, view.palette)["layout"]["height"], min_width(chart.figure)
            assert width <= PAPER_WIDTH, (sample, chart.key)
            for name, labels, drawn in category_axes(chart.figure):
                if labels == REGIONS:
                    continue
                assert len(labels) >= len(drawn), (sample, chart.key, name)
                if "domain" not in chart.figure.layout[name]:
                    assert (width if name[0] == "x" else height) > SMALLEST_TYPE * len(labels), (sample, chart.key)
                checked += 1
    assert checked or path not in MUST_DRAW
