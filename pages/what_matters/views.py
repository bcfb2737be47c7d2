"""Three views of one prediction: heads switched off by hand, heads pruned in order, and the words that it rests on."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
from torch import Tensor

from bertviz_core.analysis import ablation, attribution
from bertviz_core.analysis.head_sweep import Sweep, Trunk, sweep_heads
from bertviz_core.analysis.path_integral import PathIntegral
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import TOKEN_TASKS, Question, answer_name, intact_logits
from bertviz_core.analysis.windows import position_when_retyped
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.figures import what_matters as figures
from bertviz_core.server.cache import cached
from bertviz_core.ui.head_grid import Head, HeadMap, head_grid
from bertviz_core.ui.scored_text import Scale, Word, largest, scored_text, words_of
from bertviz_core.ui.settings import Settings, within
from bertviz_core.ui.view import View
from bertviz_core.wording import joined
from pages.what_matters import readings
from pages.what_matters.asking import Asking, as_python

BLANKS = {"mask": "the mask token", "zero": "zeros"}
MOST_WORDS_FIVE_TIMES = 32  # a longer text is shown for one method at a time


def _sweep(model: Model, question: Question, progress: Progress) -> tuple[Sweep, Tensor]:
    sweep = cached(sweep_heads)(model, question, progress=progress, remember=cached)
    return sweep, cached(intact_logits)(model, question)


def _prune(model: Model, question: Question, measure: str, progress: Progress) -> pd.DataFrame:
    return ablation.pruning(model, question, _sweep(model, question, progress)[0].falls(measure), progress)


def _weigh_words(
    model: Model, question: Question, measure: str, blank: str, progress: Progress
) -> tuple[pd.DataFrame, PathIntegral]:
    if not any(attribution.evidence(question, question.encode(model))):
        raise TextError("There is no other word for this answer to rest on. Type a longer sentence.")
    return attribution.word_importance(model, question, measure, blank, progress)


def _heads_off(settings: Settings, layers: int, heads: int) -> set[Head]:
    def parse(value: str) -> set[Head]:
        places = (place.split("-") for place in value.split(","))
        return {(within(1, layers)(layer), within(1, heads)(head)) for layer, head in places}

    return settings.parsed("off", set(), parse, "heads of this model, such as 1-2,2-1")


def _spelled(off: Collection[Head]) -> str | None:
    return ",".join(f"{layer}-{head}" for layer, head in sorted(off)) or None


def heads(view: View, model: Model, asking: Asking) -> None:
    settings, measure, shape = view.settings, asking.measure, (model.config.layers, model.config.heads)

    def toggle(layer: int, head: int) -> None:
        picked = {(layer, number) for number in ([head] if head else range(1, shape[1] + 1))}
        now = _heads_off(settings, *shape)
        settings.change(off=_spelled(now - picked if picked <= now else now | picked))

    off = _heads_off(settings, *shape)
    question, subject, (sweep, before) = asking.explain("Switching off each head", _sweep)
    ranking, indices = sweep.table(measure), tuple((layer - 1, head - 1) for layer, head in sorted(off))
    after = view.compute(ablation.logits_without, model, question, indices) if off else before
    answers = ablation.side_by_side(model, question, before, after)
    ranked = [(int(layer), int(head)) for layer, head in ranking[["layer", "head"]].to_numpy()]
    needed = ranked[: min(5, int((ranking.fall > 0).sum()))]

    grid, bars = view.columns(5, 4)
    with grid:
        head_grid(view, HeadMap(f"fall in {measure} without it", sweep.falls(measure), "+z.3g", True), toggle, off=off)
    with bars:
        figure = figures.before_and_after(answers, len(off), view.palette, sweep.output.measure())
        view.chart(figure, "answers", "The top answers, before and after")
        with view.row():
            if needed:
                view.button(f"Switch off the top {len(needed)}", {"off": _spelled(needed)})
            view.button("All back on", {"off": None}, "" if off else "disabled")
    intact = answers.intact[0]
    standing = readings.standing(subject, intact, answers.ablated[0], len(off), measure)
    view.read(joined(standing, readings.strongest_head(ranking, measure), readings.saturation(intact, measure)))
    seen, (layer, head) = question.encode(model), ranked[0 if needed else int(ranking.fall.argmin())]
    token = position_when_retyped(model.tokenizer, seen, question.position) if question.window else question.position
    where = {"text": seen.texts[0], "pair": "".join(seen.texts[1:]), "token": token}
    view.link(f"See where head {layer}-{head} looks", "", layer=layer, head=head, **where)
    with view.fold("Every head, ranked"):
        view.table("Head importance", ranking, height=215, formats=dict.fromkeys(ranking.columns, "%.6g"))
    view.data("Answers", answers)
    falls = f"falls = model.head_importance(question, measure={measure!r})  # (layers, heads), from 0"
    switched = f"answers = model.switch_off(question, {list(indices)})"
    view.python(model, as_python(model, question), falls, "print(falls)", switched)
    view.code(ablation.silencing, sweep_heads, Trunk)


def pruning(view: View, model: Model, asking: Asking) -> None:
    question, subject, table = asking.explain("Switching off heads", _prune, measure := asking.measure)
    figure = figures.pruning_lines(table, measure, answer_name(model, question), view.palette)
    view.chart(figure, "pruning", "The answer as more and more heads go")
    view.read(readings.pruned(subject, table, measure))
    view.data("Pruning", table)
    falls = f"model.head_importance(question, measure={measure!r})"
    lines = ["from bertviz_core.analysis.ablation import pruning", f"table = pruning(model, question, {falls})"]
    view.python(model, as_python(model, question), *lines)
    view.code(ablation.pruning)


def _scored_by_each(view: View, model: Model, question: Question, table: pd.DataFrame) -> dict[str, list[Word]]:
    """The text once for each method, by its name. The word that is asked about is marked."""
    encoded, scores = question.encode(model), table[list(figures.METHODS)].where(table.compared)
    plain, asked = words_of(encoded), encoded.words[question.position]
    if question.task in (*TOKEN_TASKS, "answer"):
        hidden = question.task == "word"
        plain[asked] = replace(plain[asked], text=plain[asked].label if hidden else plain[asked].text, chosen=True)
    scales = {
        method: Scale.signed(name, scores[method], view.palette)
        if method in attribution.MOVING
        else Scale(name, largest(scores[method]), view.palette.attention)
        for method, name in figures.METHODS.items()
    }
    hovers = [
        {name: f"{one.title}: {one.written(row[name])}" for name, one in scales.items() if pd.notna(row[name])}
        for _, row in scores.iterrows()
    ]
    return {
        scale.title: [
            replace(word, score=score, scale=scale, details=[line for by, line in hover.items() if by != method])
            for word, score, hover in zip(plain, scores[method], hovers, strict=True)
        ]
        for method, scale in scales.items()
    }


def words(view: View, model: Model, asking: Asking) -> None:
    measure, blanks = asking.measure, {name: BLANKS[name] for name in attribution.blanks_of(model)}
    with view.further_settings():
        blank = view.choices("A word that is taken away becomes", "blank", blanks, shown=True)
    question, subject, (table, path) = asking.explain("Taking the words away", _weigh_words, measure, blank)
    view.read(joined(readings.strongest_words(subject, table, measure), readings.completeness(path, measure)))
    texts, agreement = _scored_by_each(view, model, question, table), attribution.agreement(table)
    if len(table) > MOST_WORDS_FIVE_TIMES:
        name = figures.METHODS[view.choices("Method", "method", figures.METHODS, "occlusion")]
        scored_text(view, {"": texts[name]}, "words", f"Each word's score: {name}")
    else:
        scored_text(view, texts, "words", "Each word's score by five methods", numbered=0)
    with view.columns(3, 1)[0]:
        view.chart(figures.agreement_grid(agreement, view.palette), "agreement", "How far the methods agree")
    view.data("Word importance", table)
    view.data("Agreement", agreement.rename_axis("method").reset_index())
    view.python(model, as_python(model, question), f"table = model.word_importance(question, {measure!r}, {blank!r})")
    view.code(attribution.attention_scores, attribution.occlusion, attribution.integrated_gradients)
