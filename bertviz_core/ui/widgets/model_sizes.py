"""The published sizes of language models, from the first Transformer to today's, each with its paper."""

import math
from typing import NamedTuple

import pandas as pd

from bertviz_core.figures import spec
from bertviz_core.figures.base import chart
from bertviz_core.figures.spec import Figure
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import Palette
from bertviz_core.wording import reading

MILLION, BILLION, TRILLION = 10**6, 10**9, 10**12
KINDS = {"Encoder": "", "Decoder": "/", "Encoder-decoder": "x"}  # and the pattern of their bars


class Published(NamedTuple):
    model: str
    year: int  # of its paper
    kind: str
    parameters: int  # rounded, as the paper gives them
    source: str


MODELS = (
    Published("Transformer", 2017, "Encoder-decoder", 65 * MILLION, "Vaswani et al., arXiv:1706.03762"),
    Published("BERT-Base", 2018, "Encoder", 110 * MILLION, "Devlin et al., arXiv:1810.04805"),
    Published("BERT-Large", 2018, "Encoder", 340 * MILLION, "Devlin et al., arXiv:1810.04805"),
    Published(
        "GPT-2", 2019, "Decoder", 1500 * MILLION, "Radford et al., Language Models are Unsupervised Multitask Learners"
    ),
    Published("T5-11B", 2019, "Encoder-decoder", 11 * BILLION, "Raffel et al., arXiv:1910.10683"),
    Published("GPT-3", 2020, "Decoder", 175 * BILLION, "Brown et al., arXiv:2005.14165"),
    Published("Llama 3 405B", 2024, "Decoder", 405 * BILLION, "Grattafiori et al., arXiv:2407.21783"),
    Published("ModernBERT-large", 2024, "Encoder", 395 * MILLION, "Warner et al., arXiv:2412.13663"),
    Published("DeepSeek-V3", 2024, "Decoder", 671 * BILLION, "DeepSeek-AI, arXiv:2412.19437"),
    Published("SmolLM2-135M", 2025, "Decoder", 135 * MILLION, "Allal et al., arXiv:2502.02737"),
    Published("Kimi K2", 2025, "Decoder", TRILLION, "Kimi Team, arXiv:2507.20534"),
)
BERT = MODELS[1]


def in_words(count: int) -> str:
    units = ((TRILLION, "trillion"), (BILLION, "billion"), (MILLION, "million"))
    return next(f"{count / unit:g} {name}" for unit, name in units if count >= unit)


def size_chart(palette: Palette) -> Figure:
    names = [f"{one.model}, {one.year}" for one in MODELS]
    traces = []
    for (kind, pattern), colour in zip(KINDS.items(), palette.series, strict=False):
        own = {name: one for name, one in zip(names, MODELS, strict=True) if one.kind == kind}
        traces.append(
            spec.bar(
                name=kind,
                y=list(own),
                x=[one.parameters for one in own.values()],
                orientation="h",
                marker={"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay", "size": 6}},
                text=[in_words(one.parameters) for one in own.values()],
                textposition="outside",
                cliponaxis=False,
                customdata=[one.source for one in own.values()],
                hovertemplate="%{y}: <b>%{text}</b><br>%{customdata}<extra></extra>",
            )
        )
    ticks = {10**power: label for power, label in enumerate(("100M", "1B", "10B", "100B", "1T"), 8)}
    return chart(
        *traces,
        height=380,
        x_title="Parameters, on a log scale",
        barmode="overlay",
        margin_r=60,
        xaxis={"type": "log", "range": [7, 12.3], "tickvals": list(ticks), "ticktext": list(ticks.values())},
        yaxis={"autorange": "reversed", "categoryorder": "array", "categoryarray": names},
    )


def show_model_sizes(view: View) -> None:
    view.chart(size_chart(view.palette), "published_sizes", "Published sizes of language models")
    largest = max(MODELS, key=lambda one: one.parameters)
    encoder = max((one for one in MODELS if one.kind == "Encoder"), key=lambda one: one.year)
    ratios = [one.parameters / BERT.parameters for one in (largest, encoder)]
    times = [f"{round(ratio, 1 - int(math.log10(ratio))):,g}" for ratio in ratios]  # two significant digits
    view.read(
        reading(
            "Each line of the grid is ten times the last. {largest} has about {times} times BERT-Base's parameters. "
            "The newest encoder here, {encoder}, has {few} times as many.",
            **{"largest": largest.model, "times": times[0], "encoder": encoder.model, "few": times[1]},
        )
    )
    with view.fold("The sources of the sizes"):
        view.table("Published sizes", pd.DataFrame(MODELS), formats={"parameters": "%,d", "year": "%d"})
