"""The user's own sequence, decoded step by step with a run's latest weights."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bertviz_core.errors import EmptyTextError
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.tasks.sequences import EXAMPLE, SYMBOLS, read_network
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.parts import Button
from bertviz_core.ui.training.player import run_titles
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from pages.copy_task import figures
from pages.copy_task.decoding import GreedyDecoding, greedy_decode, parse_symbols, select_head, target_sequence
from pages.copy_task.readings import read_output, read_step

EXAMPLES = {
    "10 symbols": " ".join(map(str, EXAMPLE)),
    "Only 7": "3 1 4 1 5 9 2",
    "As many as 15": "3 1 4 1 5 9 2 6 5 3 5 8 9 7 9",
    "With a 42": "5 5 6 6 42 2 3 4 7 10",
}


def decode_with_run(folder: Path, step: int, typed: tuple[str, ...]) -> GreedyDecoding:
    """`step` is there for the cache: the folder changes as the run goes on."""
    return greedy_decode(read_network(folder), typed)


def show_decoding(view: View, shown: Sequence[TrainingJob]) -> None:
    change = view.settings.change
    show_prose(view, "Give it a sequence of your own")
    with view.row(align="bottom"):
        text = view.settings.text("sequence", EXAMPLES["10 symbols"])
        options = {"width": 300, "label_visibility": "collapsed"}
        view.control("line", "Sequence", "sequence", text, lambda new: change(sequence=new, written=None), **options)
        for label, example in EXAMPLES.items():
            view.button(label, {"sequence": example, "written": None}, "pill chosen" if example == text else "pill")
        runs = dict(enumerate(run_titles(view, shown), 1))
        job = shown[view.menu("Decode with", "which", runs, width=220) - 1 if len(shown) > 1 else 0]
    typed = parse_symbols(text)
    if job.active or not job.run.frames:
        raise EmptyTextError("It will be decoded as soon as the run is paused or finished.")
    decoding = view.compute(decode_with_run, job.folder, job.run.step, typed)
    view.guess_first(typed, job.id)
    view.about["sequence"] = text

    target, count, row = target_sequence(job.run.recipe.task, typed), len(decoding.output), []
    view.read(read_output(decoding, target, job.run))
    step = view.settings.number("written", count, 1, count)
    for index, symbol in enumerate(decoding.output):
        right = target[index : index + 1] == (symbol,)
        label, colour = f"{symbol} {'✓' if right else '✗'}", view.palette.signed[0 if right else -1]
        row.append(Chip(label, colour=colour, chosen=index + 1 == step) if index < step else Chip(" · "))
    with view.row():
        view.button("Back", {"written": step - 1}, "disabled" if step == 1 else "")
        label = "Next symbol" if step < count else "Step through it"
        view.add(Button("next_symbol", label, partial(change, written=step % count + 1)))
        chips(view, row, "written", "What it has written", lambda index: change(written=index + 1))
        layer, head = _chosen_maps(view, *decoding.cross.shape[:2])
    _show_maps(view, decoding, step, layer, head)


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


def _show_maps(view: View, decoding: GreedyDecoding, step: int, layer: int, head: int | None) -> None:
    encoder, own, cross = (
        select_head(weights, layer, head) for weights in (decoding.encoder, decoding.decoder, decoding.cross)
    )
    colours, typed, written, writing = view.palette, decoding.source, decoding.output, "to write this symbol…"
    panels = {
        "**1 Encoder** reads the input, once": figures.attention_map(
            encoder, typed, typed, ("this input…", "…looks at this input"), colours
        ),
        "**2 Decoder** looks only back": figures.attention_map(
            own, written, decoding.decoder_input, (writing, "…it looks at this output"), colours, step, causal=True
        ),
        "**3 Cross-attention** looks at the input": figures.attention_map(
            cross, written, typed, (writing, "…it looks at this input"), colours, step, with_scale=True
        ),
        "**4 The likeliest** is written": figures.next_symbol_bars(SYMBOLS, decoding.probabilities[step - 1], colours),
    }
    for index, (column, heading) in enumerate(zip(view.columns(1, 1, 1.25, 0.8, gap="xsmall"), panels, strict=True)):
        with column:
            view.markdown(heading)
            view.chart(panels[heading], f"decoding_{index}", f"{heading.replace('*', '')}, at decoding step {step}")
    view.read(read_step(decoding, cross, step))
    for title, values, rows, columns in (
        ("Encoder attention", encoder, typed, typed),
        ("Decoder attention", own, written, decoding.decoder_input),
        ("Cross-attention", cross, written, typed),
        ("Each symbol's probability", decoding.probabilities, written, SYMBOLS),
    ):
        names = columns if columns is SYMBOLS else [f"{name} (place {at})" for at, name in enumerate(columns, 1)]
        view.data(title, pd.DataFrame(values.tolist(), pd.Index(rows, name="symbol"), names).reset_index())
