"""The user's own sequence, decoded step by step with a run's latest weights."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from bertviz_core.analysis.decoding import Decoding, decode, one_map, read_symbols, right_answer
from bertviz_core.errors import EmptyTextError, ExplorerError
from bertviz_core.figures import decoding as figures
from bertviz_core.training.job import Job
from bertviz_core.training.tasks.sequences import EXAMPLE, SYMBOLS, read_network
from bertviz_core.ui import controls, presenter, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.copy_task.reading import read_output, read_step
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import notice

USUAL = " ".join(map(str, EXAMPLE))
EXAMPLES = {
    "10 symbols": USUAL,
    "Only 7": "3 1 4 1 5 9 2",
    "As many as 15": "3 1 4 1 5 9 2 6 5 3 5 8 9 7 9",
    "With a 42": "5 5 6 6 42 2 3 4 7 10",
}
SETTINGS = ("which", "written", "maps")  # those that depend on the run


@remembered
def _decoded(folder: Path, step: int, typed: tuple[str, ...]) -> Decoding:
    """`step` is there for the cache: the folder changes as the run goes on."""
    return decode(read_network(folder), typed)


def decoder(shown: Sequence[Job]) -> None:
    st.html("<style>.st-key-widget_sequence input { font-size: 17px; word-spacing: 0.3em; }</style>")
    st.subheader("Give it a sequence of your own", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        text = state.text("sequence", USUAL)
        st.text_input("Sequence", **controls.bound("sequence", text, _use), width=300, label_visibility="collapsed")
        for label, example in EXAMPLES.items():
            st.button(label, on_click=_use, args=(example,))
        titles = {number: job.run.recipe.title for number, job in enumerate(shown, 1)}
        job = shown[controls.menu("Decode with", "which", titles, width=220) - 1 if len(shown) > 1 else 0]
    try:
        typed = read_symbols(text)
        if job.active or not job.run.frames:
            raise EmptyTextError("It will be decoded as soon as the run is paused or finished.")
        found = _decoded(job.folder, job.run.step, typed)
    except ExplorerError as error:
        for name in SETTINGS:
            state.text(name)  # kept in the link for when there is something to decode
        notice(str(error), "info" if isinstance(error, EmptyTextError) else "error")
        return

    if presenter.is_hidden(typed, job):
        return
    wanted = right_answer(job.run.recipe.task, typed)
    read_out(read_output(found, wanted, job.run))
    count = len(found.written)
    step = state.number("written", count, 1, count)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.button("Back", on_click=state.change, kwargs={"written": step - 1}, disabled=step == 1)
        label = "Next symbol" if step < count else "Step through it"
        st.button(label, "next_symbol", on_click=state.change, kwargs={"written": step % count + 1}, width=140)
        _output(found, wanted, step)
        layer, head = _chosen_maps(*found.cross.shape[:2])
    _pictures(found, step, layer, head)


def _use(text: str) -> None:
    state.change(sequence=text, written=None)


def _output(found: Decoding, wanted: tuple[str, ...], step: int) -> None:
    colours, row = palette(), []
    for index, symbol in enumerate(found.written):
        right = wanted[index : index + 1] == (symbol,)
        label, colour = f"{symbol} {'✓' if right else '✗'}", colours.signed[0 if right else -1]
        row.append(Chip(label, colour=colour, chosen=index + 1 == step) if index < step else Chip(" · "))
    chips(row, "written", "What it has written", lambda index: state.change(written=index + 1))


def _chosen_maps(layers: int, heads: int) -> tuple[int, int | None]:
    """The URL has "2" for the mean of a layer's heads, and "2-5" for one of them."""
    choices = {}
    for layer in range(1, layers + 1):
        choices[f"{layer}"] = f"Layer {layer}, mean of heads"
        choices |= {f"{layer}-{head}": f"Layer {layer}, head {head}" for head in range(1, heads + 1)}
    if layers == heads == 1:
        state.choice("maps", list(choices))
        return 1, None
    picked = controls.menu("Maps", "maps", choices, f"{layers}", width=220, label_visibility="collapsed")
    number, _, one_head = picked.partition("-")
    return int(number), int(one_head) if one_head else None


def _pictures(found: Decoding, step: int, layer: int, head: int | None) -> None:
    encoder, own, cross = (one_map(weights, layer, head) for weights in (found.encoder, found.decoder, found.cross))
    colours, typed, written = palette(), found.typed, found.written
    writing = "to write this symbol…"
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
    columns = st.columns([1, 1, 1.25, 0.8], gap="xsmall")
    for index, (heading, figure) in enumerate(panels.items()):
        with columns[index]:
            st.markdown(heading)
            show(figure, f"decoding_{index}", f"{heading.replace('*', '')}, at decoding step {step}")
    read_out(read_step(found, cross, step))
