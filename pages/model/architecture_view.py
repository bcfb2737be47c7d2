"""The architecture in one diagram, with the shapes of the user's text in the user's model."""

from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.api import Model
from bertviz_core.model.block import MLP, Block, PreNormBlock
from bertviz_core.model.config import Config
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import LIGHT, Palette
from bertviz_core.wording import Reading, counted, percent, reading
from pages.model.architecture import Architecture, Part, Shape, describe

SCRIPT = Path(__file__).with_name("architecture.js")
HISTORY = "What Transformers replaced"


def _spelled(shape: Shape) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def _colours(palette: Palette) -> dict[str, str]:
    kinds = {"embeddings": palette.series[4], "feed-forward": palette.series[2], "head": palette.series[3]}
    others = {name: getattr(palette, name) for name in ("attention", "ink", "faint", "paper", "rule")}
    return kinds | others | {"data": palette.faint, "norm": palette.faint}


def _formula(config: Config) -> str:
    sublayers = [
        rf"x \gets x + \mathrm{{{name}}}(\mathrm{{norm}}(x))"
        if config.pre_norm
        else rf"x \gets \mathrm{{norm}}(x + \mathrm{{{name}}}(x))"
        for name in ("attention", "MLP")
    ]
    return r"\begin{aligned}" + r" \\ ".join(f"&{line}" for line in sublayers) + r"\end{aligned}"


def summary(found: Architecture, config: Config, tokens: int) -> Reading:
    stack = "Each of the {layers}" if config.layers > 1 else "Its {layers}"
    template = stack + " takes {shape} numbers, a vector for each token, and gives back as many."
    values = {"layers": counted(config.layers, "layer"), "shape": _spelled((tokens, config.width))}
    if total := sum(part.parameters for part in found.block):
        template += " Of a layer's parameters, attention holds {attention} and the feed-forward step {mlp}."
        shares = {part.kind: percent(part.parameters / total) for part in found.block}
        values |= {"attention": shares["attention"], "mlp": shares["feed-forward"]}
    return reading(template, **values)


def show_architecture(view: View, model: Model, encoded: Encoded) -> None:
    config, found = model.config, describe(model, len(encoded))
    texts = dict(zip(("text", "pair"), (*encoded.texts, ""), strict=False))

    def drawn(part: Part) -> dict[str, Any]:
        return {
            "title": part.title,
            "kind": part.kind,
            "steps": [[name, _spelled(shape)] for name, shape in part.steps.items()],
            "parameters": f"{part.parameters:,}" if part.parameters else "",
            "residual": part.residual,
            "link": view.screen.link(part.lesson, **part.link_settings),
        }

    data = {name: [*map(drawn, parts)] for name, parts in vars(found).items()} | {
        "model": view.about["model"],
        "tokens": " ".join(encoded.tokens[:40]),
        "layers": config.layers,
        "hidden": _spelled((len(encoded), config.width)),
        "history": view.prose[HISTORY],
        "colours": _colours(view.palette),
        "paperColours": _colours(LIGHT),
        "offline": view.screen.offline,
    }
    view.picture(SCRIPT, data, "The architecture")
    view.read(summary(found, config, len(encoded)))
    rows = [
        (stage, part.title, name, _spelled(shape), part.parameters if at == 0 and part.parameters else None)
        for stage, parts in vars(found).items()
        for part in parts
        for at, (name, shape) in enumerate(part.steps.items() or [("", ())])
    ]
    table = pd.DataFrame(rows, columns=["stage", "part", "step", "shape", "parameters"])
    view.data("Parts and shapes", table.astype({"parameters": "Int64"}))
    if model.is_native:
        view.heading("One layer in two lines")
        view.formula(_formula(config))
        view.explain(view.prose["One layer in two lines"])
    view.heading(HISTORY)
    view.explain(view.prose[HISTORY])
    view.code(Transformer.forward, Transformer.run_layers, PreNormBlock if config.pre_norm else Block, MLP)
    shares = [
        "layer = model.network.layers[-1]",
        "sizes = {name: sum(p.numel() for p in part.parameters()) for name, part in layer.named_children()}",
        "print({name: size / sum(sizes.values()) for name, size in sizes.items()})",
    ]
    view.python(
        model,
        *(shares if model.is_native else []),
        f"trace = model.trace({texts['text']!r}, {texts['pair'] or None!r}, truncate=True)",
        "shapes = trace.hidden.shape, trace.attention.shape",
    )
