"""The user's own sequence, decoded step by step with a run's latest weights."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bertviz_core.analysis.decoding import Decoding, decode, one_map, read_symbols, right_answer
from bertviz_core.errors import EmptyTextError
from bertviz_core.figures import decoding as figures
from bertviz_core.training.job import Job
from bertviz_core.training.tasks.sequences import EXAMPLE, SYMBOLS, read_network
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.lesson import teach
from bertviz_core.ui.parts import Button
from bertviz_core.ui.training.player import titles
from bertviz_core.ui.view import View
from pages.copy_task.readings import read_output, read_step

EXAMPLES = {
    "10 symbols": " ".join(map(str, EXAMPLE)),
    "Only 7": "3 1 4 1 5 9 2",
    "As many as 15": "3 1 4 1 5 9 2 6 5 3 5 8 9 7 9",
    "With a 42": "5 5 6 6 42 2 3 4 7 10",
}


def decoded(folder: Path, step: int, typed: tuple[str, ...]) -> Decoding:
    """`step` is there for the cache: the folder changes as the run goes on."""
    return decode(read_network(folder), typed)


def decoder(view: View, shown: Sequence[Job]) -> None:
    change = view.settings.change
    teach(view, "Give it a sequence of your own")
    with view.row(align="bottom"):
        text = view.settings.text("sequence", EXAMPLES["10 symbols"])
        options = {"width": 300, "label_visibility": "collapsed"}
        view.control("line", "Sequence", "sequence", text, lambda new: change(sequence=new, written=None), **options)
        for label, example in EXAMPLES.items():
            view.button(label, {"sequence": example, "written": None}, "pill" + " chosen" * (example == text))
        runs = dict(enumerate(titles(view, shown), 1))
        job = shown[view.menu("Decode with", "which", runs, width=220) - 1 if len(shown) > 1 else 0]
    typed = read_symbols(text)
    if job.active or not job.run.frames:
        raise EmptyTextError("It will be decoded as soon as the run is paused or finished.")
    found = view.compute(decoded, job.folder, job.run.step, typed)
    view.guess_first(typed, job.id)
    view.about["sequence"] = text

    wanted, count, row = right_answer(job.run.recipe.task, typed), len(found.written), []
    view.read(read_output(found, wanted, job.run))
    step = view.settings.number("written", count, 1, count)
    for index, symbol in enumerate(found.written):
        right = wanted[index : index + 1] == (symbol,)
        label, colour = f"{symbol} {'✓' if right else '✗'}", view.palette.signed[0 if right else -1]
        row.append(Chip(label, colour=colour, chosen=index + 1 == step) if index < step else Chip(" · "))
    with view.row():
        view.button("Back", {"written": step - 1}, "disabled" * (step == 1))
        label = "Next symbol" if step < count else "Step through it"
        view.add(Button("next_symbol", label, partial(change, written=step % count + 1)))
        chips(view, row, "written", "What it has written", lambda index: change(written=index + 1))
        layer, head = _chosen_maps(view, *found.cross.shape[:2])
    _pictures(view, found, step, layer, head)


def _chosen_maps(view: View, layers: int, heads: int) -> tuple[int, int | None]:
    """The URL has "2" for the mean of a layer's heads, and "2-5" for one of them."""
    if layers == heads == 1:
        return 1, None
    choices = {}
    for layer in range(1, layers + 1):
        choices[f"{layer}"] = f"Layer {layer}, mean of heads"
        choices |= {f"{layer}-{head}": f"Layer {layer}, head {head}" for head in range(1, heads + 1)}
    picked = view.menu("Maps", "maps", choices, f"{layers}", width=220, label_visibility="collapsed")
    number, _, one_head = picked.partition("-")
    return int(number), int(one_head) if one_head else None


def _pictures(view: View, found: Decoding, step: int, layer: int, head: int | None) -> None:
    encoder, own, cross = (one_map(weights, layer, head) for weights in (found.encoder, found.decoder, found.cross))
    colours, typed, written, writing = view.palette, found.typed, found.written, "to write this symbol…"
    panels = {
        "**1 Encoder** reads the input, once": figures.attention_map(
            encoder, typed, typed, ("this input…", "…looks at this input"), colours
        ),
        "**2 Decoder** looks only back": figures.attention_map(
            own, written, found.fed_back, (writing, "…it looks at this output"), colours, step, causal=True
        ),
        "**3 Cross-attention** looks at the input": figures.attention_map(
            cross, written, typed, (writing, "…it looks at this input"), colours, step, with_scale=True
        ),
        "**4 The likeliest** is written": figures.next_symbol(SYMBOLS, found.probabilities[step - 1], colours),
    }
    for index, (column, heading) in enumerate(zip(view.columns(1, 1, 1.25, 0.8, gap="xsmall"), panels, strict=True)):
        with column:
            view.markdown(heading)
            view.chart(panels[heading], f"decoding_{index}", f"{heading.replace('*', '')}, at decoding step {step}")
    view.read(read_step(found, cross, step))
    for title, values, rows, columns in (
        ("Encoder attention", encoder, typed, typed),
        ("Decoder attention", own, written, found.fed_back),
        ("Cross-attention", cross, written, typed),
        ("Each symbol's probability", found.probabilities, written, SYMBOLS),
    ):
        names = columns if columns is SYMBOLS else [f"{name} (place {at})" for at, name in enumerate(columns, 1)]
        view.data(title, pd.DataFrame(values.tolist(), pd.Index(rows, name="symbol"), names).reset_index())
