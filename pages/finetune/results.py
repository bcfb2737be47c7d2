"""What a finished or paused run shows: its mistakes, how far its weights moved, and its answer to a new sentence."""

from collections.abc import Iterator, Sequence
from typing import Any

import streamlit as st

from bertviz_core.analysis.classify import MOST_WORDS, Marks, Verdict, classify
from bertviz_core.api import Model
from bertviz_core.errors import ExplorerError, RunError
from bertviz_core.figures import finetune as figures
from bertviz_core.figures.worksheet import signed
from bertviz_core.text.typed import checked
from bertviz_core.training.job import Job
from bertviz_core.ui import controls, presenter, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.finetune.readings import read_marks, read_moved, read_verdict
from bertviz_core.ui.picker import may_use
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.safe import literal, notice
from bertviz_core.ui.store import STORE
from bertviz_core.ui.takeaway import csv_buttons
from bertviz_core.ui.training.service import access

SENTENCES = {
    "Plain": "The pasta was wonderful and the staff were kind.",
    "Negation": "The pasta was not wonderful.",
    "Double negative": "The pasta was not bad at all.",
    "Contrast": "The room was ugly, but the food was superb.",
    "Sarcasm": "Oh great, another cold dinner.",
}
FAINT_PULL = 0.05  # the least change of probability that gets the full tint


def _side_by_side(runs: Sequence[Job]) -> Iterator[tuple[int, Job]]:
    """What the caller draws for each run lands in that run's column."""
    for index, (column, job) in enumerate(zip(st.columns(len(runs)), runs, strict=True)):
        with column:
            if len(runs) > 1:
                st.caption(literal(job.run.recipe.title))
            yield index, job


def mistakes_view(runs: Sequence[Job]) -> None:
    for index, job in _side_by_side(runs):
        marks = Marks(*(job.run.report[name] for name in ("labels", "texts", "truth", "probabilities")))
        read_out(read_marks(marks, job.run.legend["scores"][0]["baseline"]))
        table, worst = st.columns([1, 2]) if len(runs) == 1 else (st.container(), st.container())
        with table:
            show(figures.confusion_table(marks, palette()), f"confusion_{index}", "True labels against the answers")
        with worst:
            if access().reads_rows(job):
                _worst(marks, narrow=len(runs) > 1)
            else:
                st.caption("The rows that it got wrong are private to whoever trained it.")


def _worst(marks: Marks, narrow: bool) -> None:
    mistakes = marks.mistakes()
    if mistakes.empty:
        st.caption("It made no mistakes on these rows.")
        return
    columns: dict[str, Any] = {
        "text": st.column_config.TextColumn("Mistakes, worst first", width=195 if narrow else 400),
        "truth": None if narrow and len(marks.labels) == 2 else "Truth",
        "answer": st.column_config.TextColumn("It says", width=70),
        "probability": st.column_config.NumberColumn(
            "P" if narrow else "Probability", format="%.2f", width=45 if narrow else None
        ),
    }
    st.dataframe(mistakes, hide_index=True, height=250, row_height=52 if narrow else None, column_config=columns)
    if not narrow:
        csv_buttons({"Mistakes": mistakes})


def moved_view(runs: Sequence[Job]) -> None:
    for _, job in _side_by_side(runs):
        run = job.run
        read_out(read_moved(run.report["moved"], run.legend["parameters"], frozen=run.recipe.weights == "frozen"))
    moved = [(job.run.recipe.title, job.run.report["moved"]) for job in runs]
    show(figures.moved_bars(moved, palette()), "moved", "How far each part's weights moved from their start")


def sentence_view(runs: Sequence[Job]) -> None:
    text = controls.text_box(
        "Sentence", "text", SENTENCES["Negation"], label_visibility="collapsed", autocomplete="off"
    )
    showing = next((label for label, example in SENTENCES.items() if example == text), None)
    pick = controls.bound("example", showing, lambda label: state.change(text=SENTENCES.get(label, text), pair=None))
    st.pills("Examples", list(SENTENCES), label_visibility="collapsed", wrap=True, **pick)
    try:
        checked(text)
        verdicts = [remembered(classify)(_model(job), text) for job in runs]
    except ExplorerError as error:
        notice(str(error))
        return
    if presenter.is_hidden(text, *runs):
        return
    for cut in dict.fromkeys(found.encoded.cut_notice for found in verdicts if found.encoded.dropped):
        notice(cut, "warning")
    for index, _ in _side_by_side(runs):
        _verdict(verdicts[index], index, narrow=len(runs) > 1)
    if any(verdict.without for verdict in verdicts):
        st.caption("Under each word is how much it adds to the answer's probability: with it, minus without it.")
    elif len(text.split()) > 1:
        st.caption(f"With up to {MOST_WORDS} plain words, you also see how much each word counts.")


def _model(job: Job) -> Model:
    if job.model_name and not may_use(job.model_name):
        raise RunError("This model is private to whoever trained it, because it began from their own text.")
    opening = STORE.get(job.model_name) if job.model_name else None
    if opening is None:
        raise RunError("This run has no trained weights to ask. Press Train, above, and then try your sentence.")
    with st.spinner("Opening the trained model…"):
        opening.done.wait()
    if opening.model is None:
        raise RunError(opening.error)
    return opening.model


def _verdict(verdict: Verdict, index: int, narrow: bool) -> None:
    colours = palette()
    pulls = [(word, verdict.probability - after) for word, after in verdict.without]
    read_out(read_verdict(verdict))
    left, right = (st.container(), st.container()) if narrow else st.columns([1, 2], vertical_alignment="center")
    with left:
        show(figures.probability_bars(verdict.probabilities, colours), f"verdict_{index}", "Each label's probability")
    with right:
        if pulls:
            strongest = max(FAINT_PULL, *(abs(pull) for _, pull in pulls))
            row = [
                Chip(
                    word[:40],
                    below=signed(pull),
                    colour=colours.signed[-1 if pull > 0 else 0],
                    tint=0.5 * abs(pull) / strongest,
                )
                for word, pull in pulls
            ]
            chips(row, f"pulls_{index}", "How much each word adds to the answer's probability", height=200)
        if unknown := verdict.encoded.unknown:
            st.caption(literal(f"Its vocabulary cannot spell: {' '.join(dict.fromkeys(unknown))[:200]}"))
