"""Two ways to score a pair of texts: a bi-encoder's cosine, and a cross-encoder's relevance."""

import pandas as pd

from bertviz_core.analysis.tasks import classification, relevance, similarity
from bertviz_core.api import Model
from bertviz_core.api.provenance import arguments_of
from bertviz_core.checkpoints.pooling import MODES, Pooling
from bertviz_core.server import host
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip
from bertviz_core.ui.widgets.scored_text import ColourScale, scored_text, words_of
from bertviz_core.ui.widgets.sentences import text_notices
from bertviz_core.wording import counted, joined, listed
from pages.tasks import figures, readings
from pages.tasks.head_views import show_classifier_pipeline, show_pipeline

TOTALS_CAPTION = "A word's colour is its total over its pairs. Each text's totals add up to the cosine."


def _fetch_pooling_config(view: View, model: Model) -> None:
    """This may wait for the hub, so it runs outside the queue. Only the owner's page may download."""
    similarity.sentence_config(model, fetch=view.caller.is_owner and not host.is_class())


def _show_baseline(view: View, other: str, score: float, unrelated: pd.DataFrame, measure: str) -> None:
    figure = figures.baseline_bars(other, score, unrelated, measure, view.palette)
    view.chart(figure, "baseline", f"The {measure}, beside that of unrelated sentences")
    view.data("Unrelated sentences", unrelated)


def similarity_view(view: View, model: Model, a: str, b: str) -> None:
    similarity.require_two_texts(a, b)
    _fetch_pooling_config(view, model)
    view.guess_first(model, a, b)
    result, pooling = view.compute(similarity.similarity, model, a, b), similarity.pooling_for(model)
    unrelated = view.compute(similarity.unrelated_cosines, model, a, b)
    with view.group():
        for note in result.notes:
            view.notice(note, "warning")
    pooled = listed([MODES[mode] for mode in pooling.modes], 6) + (", then a dense layer" if pooling.dense else "")
    tokens = f"{len(result.texts[0]):,} and {counted(len(result.texts[1]), 'token')}"
    last = Chip(f"{result.vectors.shape[1]} numbers a text", "Pooling", pooled, view.palette.chosen)
    show_pipeline(view, model, Chip(tokens, "Input", "each text alone"), "for each token", last)
    view.data("Token pairs", result.table())
    view.data("Similarity", pd.DataFrame({"cosine": [result.score], result.measure: [result.own_score]}))
    view.data("Words", words := result.words)
    view.read(joined(readings.cosine(result, unrelated.cosine), readings.largest_pair(result)))
    texts = {}
    for name, side, text in zip(("First text", "Second text"), "ab", result.texts, strict=True):
        totals = words.total[words.text == side]  # on a scale of its own, as a long text's words share the same sum
        texts[name] = words_of(text, totals, ColourScale.signed("adds to the cosine", totals, view.palette))
    scored_text(view, texts, "words", "Each word's part of the cosine", caption=TOTALS_CAPTION)
    left, right = view.columns(1, 1)
    with left:
        view.chart(figures.token_pairs(result, view.palette), "pairs", "Each pair of tokens' part of the cosine")
        if any(len(text) > most for text, most in zip(result.texts, figures.MAX_PAIR_SHAPE, strict=True)):
            view.caption("The map shows the tokens that are in the largest pairs. Export has every pair.")
    with right:
        _show_baseline(view, b, result.score, unrelated, "cosine")
    view.notes("What the pairs can and cannot say")
    view.python(
        model,
        "from bertviz_core.analysis.tasks.similarity import unrelated_cosines",
        f"a, b = {a!r}, {b!r}",
        "alike = model.similarity(a, b)",
        "print(alike.score)",
        "print(alike.words)",
        "print(alike.table().sort_values('part', ascending=False, ignore_index=True))",
        "baseline = unrelated_cosines(model, a, b)",
    )
    formula = r"\cos(a, b) = \sum_i \sum_j \frac{a_i \cdot b_j}{\lVert a \rVert \, \lVert b \rVert}"
    view.code(
        Pooling.parts, similarity.pair_contributions, formula=formula + r", \quad a = \sum_i a_i, \quad b = \sum_j b_j"
    )
    with view.row():
        view.link("The two, layer by layer", "compare", model=model.name, text=a, other=b, pair="")


def show_similarity_result(view: View, result: similarity.Similarity) -> None:
    model, a, b = arguments_of(result)
    view.about |= {"model": model.name, "text": a, "pair": b}
    similarity_view(view, model, a, b)


def relevance_view(view: View, model: Model, query: str, passage: str) -> None:
    similarity.require_two_texts(query, passage)
    _fetch_pooling_config(view, model)
    view.guess_first(model, query, passage)
    result = view.compute_long("Leaving out each word", relevance.relevance, model, query, passage)
    unrelated = view.compute(relevance.unrelated_scores, model, query, passage)
    text_notices(view, model, result.encoded)
    show_classifier_pipeline(view, model, result.encoded, "1 score for the pair")
    view.data("Words", result.words)
    view.data("Score", pd.DataFrame({"logit": [result.logit], "score": [result.score]}))
    view.read(joined(readings.relevance(result, unrelated.score), readings.occlusion(result.words)))
    falls = result.words.set_index("position").fall.reindex([first for first, *_ in result.encoded.word_positions])
    words = words_of(result.encoded, falls, ColourScale.signed("without it, the logit falls by", falls, view.palette))
    texts = {"Query": [word for word in words if not word.segment], "Passage": [word for word in words if word.segment]}
    scored_text(view, texts, "words", "How far the logit falls without each word")
    with view.columns(2, 1)[0]:
        _show_baseline(view, passage, result.score, unrelated, "score")
    view.python(
        model,
        "from bertviz_core.analysis.tasks.relevance import unrelated_scores",
        f"query, passage = {query!r}, {passage!r}",
        "found = model.relevance(query, passage)",
        "print(found.score, found.logit)",
        "print(found.words)",
        "baseline = unrelated_scores(model, query, passage)",
    )
    view.code(relevance.relevance, classification.label_logits)
    with view.row():
        for label, path in (("Its attention", ""), ("What the answer rests on", "what-matters")):
            view.link(label, path, model=model.name, text=query, pair=passage, token=0)
