"""Three views of one prediction: head ablation, pruning, and word attribution."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
from torch import Tensor

from bertviz_core.analysis.interventions import ablation, word_attribution
from bertviz_core.analysis.interventions.ablation import HeadImportance, ablate_each_head
from bertviz_core.analysis.interventions.cached_forward import CachedForward
from bertviz_core.analysis.interventions.path_integral import PathIntegral
from bertviz_core.analysis.interventions.token_occlusion import token_baseline, token_occlusion
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.question import TOKEN_TASKS, Question, answer_name, intact_logits
from bertviz_core.analysis.tasks.windows import position_when_retyped
from bertviz_core.api import Model
from bertviz_core.errors import TextError
from bertviz_core.server.cache import cached
from bertviz_core.ui.settings import Settings, range_parser
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.head_grid import Head, HeadScores, head_grid
from bertviz_core.ui.widgets.question_controls import QuestionControls, as_python
from bertviz_core.ui.widgets.scored_text import ColourScale, ScoredWord, max_magnitude, scored_text, words_of
from bertviz_core.wording import joined
from pages.what_matters import figures, readings

BASELINES = {"mask": "the mask token", "zero": "zeros"}
MAX_WORDS_ALL_METHODS = 32  # a longer text is shown for one method at a time


def _sweep(model: Model, question: Question, progress: Progress) -> tuple[HeadImportance, Tensor]:
    sweep = cached(ablate_each_head)(model, question, progress=progress, cached=cached)
    return sweep, cached(intact_logits)(model, question)


def _prune(model: Model, question: Question, measure: str, progress: Progress) -> pd.DataFrame:
    return ablation.pruning_curves(model, question, _sweep(model, question, progress)[0].importance(measure), progress)


def _require_words(model: Model, question: Question) -> None:
    if not any(word_attribution.occludable_tokens(question, question.encode(model))):
        raise TextError("There is no other word for this answer to rest on. Type a longer sentence.")


def _occlude_words(model: Model, question: Question, measure: str, progress: Progress) -> pd.DataFrame:
    _require_words(model, question)
    return token_occlusion(model, question, measure, None, progress)


def _attribute_words(
    model: Model, question: Question, measure: str, blank: str, progress: Progress
) -> tuple[pd.DataFrame, PathIntegral]:
    _require_words(model, question)
    return word_attribution.word_importance(model, question, measure, blank, progress)


def _ablated_heads(settings: Settings, layers: int, heads: int) -> set[Head]:
    def parse(value: str) -> set[Head]:
        places = (place.split("-") for place in value.split(","))
        return {(range_parser(1, layers)(layer), range_parser(1, heads)(head)) for layer, head in places}

    return settings.parsed("off", set(), parse, "heads of this model, such as 1-2,2-1")


def _format_heads(off: Collection[Head]) -> str | None:
    return ",".join(f"{layer}-{head}" for layer, head in sorted(off)) or None


def show_ablation(view: View, model: Model, controls: QuestionControls) -> None:
    settings, measure, shape = view.settings, controls.measure, (model.config.layers, model.config.heads)

    def toggle(layer: int, head: int) -> None:
        picked = {(layer, number) for number in ([head] if head else range(1, shape[1] + 1))}
        now = _ablated_heads(settings, *shape)
        settings.change(off=_format_heads(now - picked if picked <= now else now | picked))

    off = _ablated_heads(settings, *shape)
    question, subject, (sweep, before) = controls.explain("Switching off each head", _sweep)
    ranking, indices = sweep.table(measure), tuple((layer - 1, head - 1) for layer, head in sorted(off))
    after = view.compute(ablation.ablated_logits, model, question, indices) if off else before
    answers = ablation.intact_vs_ablated(model, question, before, after)
    ranked = [(int(layer), int(head)) for layer, head in ranking[["layer", "head"]].to_numpy()]
    needed = ranked[: min(5, int((ranking.fall > 0).sum()))]

    grid, bars = view.columns(5, 4)
    with grid:
        head_grid(
            view,
            HeadScores(f"fall in {measure} without it", sweep.importance(measure), "+z.3g", True),
            toggle,
            ablated=off,
        )
    with bars:
        figure = figures.ablation_bars(answers, len(off), view.palette, sweep.output.resolve_measure())
        view.chart(figure, "answers", "The top answers, before and after")
        with view.row():
            if needed:
                view.button(f"Switch off the top {len(needed)}", {"off": _format_heads(needed)})
            view.button("All back on", {"off": None}, "" if off else "disabled")
    intact = answers.intact[0]
    result = readings.ablation_result(subject, intact, answers.ablated[0], len(off), measure)
    view.read(joined(result, readings.strongest_head(ranking, measure), readings.saturation(intact, measure)))
    seen, (layer, head) = question.encode(model), ranked[0 if needed else int(ranking.fall.argmin())]
    token = position_when_retyped(model.tokenizer, seen, question.position) if question.window else question.position
    where = {"text": seen.texts[0], "pair": "".join(seen.texts[1:]), "token": token}
    if not question.written:  # typed again, an output need not give the same tokens
        view.link(f"See where head {layer}-{head} looks", "", layer=layer, head=head, **where)
    with view.fold("Every head, ranked"):
        view.table("Head importance", ranking, height=215, formats=dict.fromkeys(ranking.columns, "%.6g"))
    view.data("Answers", answers)
    falls = f"falls = model.head_importance(question, measure={measure!r})  # (layers, heads), from 0"
    switched = f"answers = model.switch_off(question, {list(indices)})"
    view.python(model, as_python(model, question), falls, "print(falls)", switched)
    view.code(ablation.head_mask_tap, ablate_each_head, CachedForward)


def show_pruning(view: View, model: Model, controls: QuestionControls) -> None:
    question, subject, table = controls.explain("Switching off heads", _prune, measure := controls.measure)
    figure = figures.pruning_lines(table, measure, answer_name(model, question), view.palette)
    view.chart(figure, "pruning", "The answer as more and more heads go")
    view.read(readings.pruning_result(subject, table, measure))
    view.data("Pruning", table)
    falls = f"model.head_importance(question, measure={measure!r})"
    lines = [
        "from bertviz_core.analysis.interventions.ablation import pruning_curves",
        f"table = pruning_curves(model, question, {falls})",
    ]
    view.python(model, as_python(model, question), *lines)
    view.code(ablation.pruning_curves)


def _marked_words(model: Model, question: Question) -> list[ScoredWord]:
    """The word that is asked about is marked."""
    encoded = question.encode(model)
    plain, asked = words_of(encoded), encoded.words[question.position]
    if question.task in (*TOKEN_TASKS, "answer"):
        hidden = question.task == "word"
        plain[asked] = replace(plain[asked], text=plain[asked].label if hidden else plain[asked].text, chosen=True)
    return plain


def _words_by_method(view: View, model: Model, question: Question, table: pd.DataFrame) -> dict[str, list[ScoredWord]]:
    """The text once for each method, by its name."""
    plain, scores = _marked_words(model, question), table[list(figures.METHOD_NAMES)].where(table.compared)
    scales = {
        method: ColourScale.signed(name, scores[method], view.palette)
        if method in word_attribution.PERTURBATION_METHODS
        else ColourScale(name, max_magnitude(scores[method]), view.palette.attention)
        for method, name in figures.METHOD_NAMES.items()
    }
    hovers = [
        {name: f"{one.title}: {one.format(row[name])}" for name, one in scales.items() if pd.notna(row[name])}
        for _, row in scores.iterrows()
    ]
    return {
        scale.title: [
            replace(word, score=score, scale=scale, details=[line for by, line in hover.items() if by != method])
            for word, score, hover in zip(plain, scores[method], hovers, strict=True)
        ]
        for method, scale in scales.items()
    }


def show_attribution(view: View, model: Model, controls: QuestionControls) -> None:
    measure, blanks = controls.measure, {name: BASELINES[name] for name in word_attribution.available_baselines(model)}
    with view.further_settings():
        blank = view.choices("Baseline: a word that is taken away becomes", "blank", blanks, label_visible=True)
    question, subject, (table, path) = controls.explain("Taking the words away", _attribute_words, measure, blank)
    view.read(joined(readings.strongest_words(subject, table, measure), readings.completeness(path, measure)))
    texts, agreement = _words_by_method(view, model, question, table), word_attribution.rank_correlations(table)
    if len(table) > MAX_WORDS_ALL_METHODS:
        name = figures.METHOD_NAMES[view.choices("Method", "method", figures.METHOD_NAMES, "occlusion")]
        scored_text(view, {"": texts[name]}, "words", f"Each word's score: {name}")
    else:
        scored_text(view, texts, "words", "Each word's score by five methods", numbered=0)
    with view.columns(3, 1)[0]:
        view.chart(figures.correlation_grid(agreement, view.palette), "agreement", "How far the methods agree")
    view.data("Word importance", table)
    view.data("Agreement", agreement.rename_axis("method").reset_index())
    view.python(
        model,
        "from bertviz_core.analysis.interventions.word_attribution import word_importance",
        as_python(model, question),
        f"words, path = word_importance(model, question, {measure!r}, {blank!r})  # or model.word_importance",
        'print(f"the gradients sum to {path.total:.6f}, and the answer moves by {path.end - path.start:.6f}")',
        'print(words.set_index("position")[["word", "occlusion", "integrated_gradients"]].dropna().to_string())',
        "table = words",
    )
    view.code(
        word_attribution.attention_attributions, word_attribution.occlusion, word_attribution.integrated_gradients
    )


def show_occlusion(view: View, model: Model, controls: QuestionControls) -> None:
    """For a bridged model, which allows no other method."""
    question, subject, table = controls.explain("Taking the words away", _occlude_words, measure := controls.measure)
    view.read(readings.strongest_occluded(subject, table, measure))
    scale = ColourScale.signed(f"fall in {measure} without it", table.occlusion, view.palette)
    scored = zip(_marked_words(model, question), table.occlusion, strict=True)
    words = [replace(word, score=score, scale=scale) for word, score in scored]
    scored_text(view, {"": words}, "words", "Each word's score: Occlusion")
    taken = "becomes the mask token" if token_baseline(model) == "mask" else "is deleted"
    view.caption(
        f"Each word in turn {taken}. This model runs through transformers, so the other methods are not offered."
    )
    view.data("Word importance", table)
    view.python(model, as_python(model, question), f"table = model.word_importance(question, {measure!r})")
    view.code(token_occlusion)
