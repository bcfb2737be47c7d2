"""Three views of one prediction: heads switched off by hand, heads pruned in order, and the words that it rests on."""

from collections.abc import Collection

import pandas as pd
import streamlit as st

from bertviz_core.analysis import ablation, attribution, head_sweep
from bertviz_core.analysis.phrases import joined
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import Question, answer_name, intact_logits, output_of, whole_answer
from bertviz_core.analysis.windows import position_when_retyped
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.figures import what_matters as figures
from bertviz_core.ui import controls, state
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.head_grid import Head, HeadMap, head_grid
from bertviz_core.ui.lesson import link_to
from bertviz_core.ui.page import show_code
from bertviz_core.ui.read_out import read_out
from bertviz_core.ui.takeaway import csv_buttons, python_for
from bertviz_core.ui.what_matters import readings
from bertviz_core.ui.what_matters.asking import as_python
from bertviz_core.ui.work import with_progress
from bertviz_core.wording import Reading

BLANKS = {"mask": "the mask token", "zero": "zeros"}


def _sweep(model: Model, question: Question, progress: Progress) -> head_sweep.Sweep:
    return head_sweep.sweep_heads(model, question, progress, remembered)


def _swept(model: Model, question: Question) -> head_sweep.Sweep:
    return with_progress("Switching off each head", _sweep, model, question)


def _subject(model: Model, question: Question) -> Reading:
    token = question.encode(model).labels[question.position]
    about = remembered(whole_answer)(model, question) if question.task == "answer" else token
    return readings.subject(question.task, answer_name(model, question), about)


def _heads_off(model: Model) -> set[Head]:
    def parse(value: str) -> set[Head]:
        layer_of, head_of = state.within(1, model.config.layers), state.within(1, model.config.heads)
        return {(layer_of(layer), head_of(head)) for layer, head in (place.split("-") for place in value.split(","))}

    return state.parsed("off", set(), parse, "heads of this model, such as 1-2,2-1")


def _switch_off(off: Collection[Head]) -> None:
    state.change(off=",".join(f"{layer}-{head}" for layer, head in sorted(off)) or None)


def heads_view(model: Model, question: Question, measure: str) -> None:
    def toggle(layer: int, head: int) -> None:
        picked = {(layer, number) for number in ([head] if head else range(1, model.config.heads + 1))}
        now = _heads_off(model)
        _switch_off(now - picked if picked <= now else now | picked)

    off, sweep = _heads_off(model), _swept(model, question)
    ranking, indices = sweep.table(measure), tuple((layer - 1, head - 1) for layer, head in sorted(off))
    before = remembered(intact_logits)(model, question)
    after = remembered(ablation.logits_without)(model, question, indices) if off else before
    answers = ablation.side_by_side(model, question, before, after)
    heads = [(int(layer), int(head)) for layer, head in ranking[["layer", "head"]].to_numpy()]
    needed = heads[: min(5, int((ranking.fall > 0).sum()))]

    grid, bars = st.columns([5, 4])
    with grid:
        head_grid(HeadMap(f"fall in {measure} without it", sweep.falls(measure), "+z.3g", True), toggle, off=off)
    with bars:
        figure = figures.before_and_after(answers, len(off), palette(), output_of(model, question).measure())
        show(figure, "answers", "The top answers, before and after")
        with st.container(horizontal=True, gap="xsmall"):
            if needed:
                st.button(f"Switch off the top {len(needed)}", on_click=_switch_off, args=(needed,))
            st.button("All back on", on_click=_switch_off, args=([],), disabled=not off)
    standing = readings.standing(_subject(model, question), answers.intact[0], answers.ablated[0], len(off), measure)
    read_out(
        joined(standing, readings.strongest_head(ranking, measure), readings.saturation(answers.intact[0], measure))
    )
    seen, (layer, head) = question.encode(model), heads[0 if needed else int(ranking.fall.argmin())]
    token = position_when_retyped(model.tokenizer, seen, question.position) if question.window else question.position
    where = {"text": seen.texts[0], "pair": "".join(seen.texts[1:]), "token": token}
    link_to("", f"See where head {layer}-{head} looks", layer=layer, head=head, **where)
    columns = {name: st.column_config.NumberColumn(alignment="left", format="%.6g") for name in ranking.columns}
    st.dataframe(ranking, hide_index=True, height=215, column_config=columns)
    csv_buttons({"Head importance": ranking, "Answers": answers})
    python_for(
        model,
        as_python(model, question),
        f"falls = model.head_importance(question, measure={measure!r})  # (layers, heads), from 0",
        f"answers = model.switch_off(question, {list(indices)})",
    )
    show_code(ablation.silencing, head_sweep.sweep_heads)


def _prune(model: Model, question: Question, measure: str, progress: Progress) -> pd.DataFrame:
    return ablation.pruning(model, question, _sweep(model, question, progress).falls(measure), progress)


def pruning_view(model: Model, question: Question, measure: str) -> None:
    table, answer = with_progress("Switching off heads", _prune, model, question, measure), answer_name(model, question)
    show(figures.pruning_lines(table, measure, answer, palette()), "pruning", "The answer as more and more heads go")
    read_out(readings.pruned(_subject(model, question), table, measure))
    csv_buttons({"Pruning": table})
    falls = f"model.head_importance(question, measure={measure!r})"
    lines = ["from bertviz_core.analysis.ablation import pruning", f"table = pruning(model, question, {falls})"]
    python_for(model, as_python(model, question), *lines)
    show_code(ablation.pruning)


def words_view(model: Model, question: Question, measure: str) -> None:
    if not any(attribution.evidence(question, question.encode(model))):
        raise TextError("There is no other word for this answer to rest on. Type a longer sentence.")
    picture, lower = st.container(), st.columns([5, 4])
    with lower[1]:
        blanks = {name: BLANKS[name] for name in attribution.blanks_of(model)}
        reading, blank = st.container(), controls.buttons("A word that is taken away becomes", "blank", blanks)
    with picture:
        occluded = with_progress("Blanking each word", attribution.occlusion, model, question, measure, blank)
        path = with_progress("Integrating gradients", attribution.integrated_gradients, model, question, measure, blank)
        looks = remembered(attribution.attention_scores)(model, question)
        table = attribution.word_table(model, question, looks, occluded, path)
        show(figures.word_scores(table, palette()), "words", "Each word's score by five methods")
    agreement = attribution.agreement(table)
    with lower[0]:
        show(figures.agreement_grid(agreement, palette()), "agreement", "How far the methods rank the words alike")
    with reading:
        strongest = readings.strongest_words(_subject(model, question), table, measure)
        read_out(joined(strongest, readings.completeness(path, measure)))
    csv_buttons({"Word importance": table, "Agreement": agreement.rename_axis("method").reset_index()})
    python_for(model, as_python(model, question), f"table = model.word_importance(question, {measure!r}, {blank!r})")
    show_code(attribution.attention_scores, attribution.occlusion, attribution.integrated_gradients)
