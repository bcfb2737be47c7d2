"""The tasks that have a task head: its place in the model, its answer, and its scores over the tokens."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from torch import nn

from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.tasks import token_heads, windows
from bertviz_core.analysis.tasks.classification import label_table
from bertviz_core.analysis.tasks.token_heads import TokenScores
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.model.heads import ClassificationHead, Pooler
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.tags import OUTSIDE, has_bio_prefixes, split_tag
from bertviz_core.ui import predicting
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.scored_text import ColourScale, ScoredWord, scored_text, words_of
from bertviz_core.wording import counted, format_prob, joined
from pages.tasks import figures, readings

MIN_ENTITY_PROBABILITY = 0.05  # a kind of entity that is less likely gives a word no colour, and the legend no entry


class Readout(NamedTuple):
    """Where a view's answer is read from, for the links to other pages."""

    token: int  # in the whole text
    window: Encoded  # the window that it belongs to
    position: int  # in that window


def _count_parameters(*modules: nn.Module | None) -> int:
    return sum(weight.numel() for module in modules if module for weight in module.parameters())


def show_pipeline(view: View, model: Model, first: Chip, reads: str, last: Chip) -> None:
    """A row of chips from the text, through the encoder or decoder, to the answer."""
    config = model.config
    shape = f"{counted(config.layers, 'layer')} × {counted(config.heads, 'head')}"
    body = Chip(
        shape,
        "The decoder" if config.causal else "The encoder",
        f"{_count_parameters(*model.network.backbone):,} weights",
        view.palette.attention,
    )
    parts = [first, body, Chip(f"{config.width} numbers", "Hidden state", reads), last]
    arrows = [item for part in parts for item in (Chip("→", " ", colour="transparent"), part)]
    chips(view, arrows[1:], "stack", "From the text to the answer", height=220)


def _show_head_pipeline(
    view: View, model: Model, encoded: Encoded, reads: str, gives: str, *head: nn.Module | None
) -> None:
    network = model.network
    shared = network.pooler if model.config.shared_head else None
    own = (
        _count_parameters(*head, shared)
        if model.is_native
        else _count_parameters(network) - _count_parameters(*network.backbone)
    )
    last = Chip(gives, "The task's head", f"{own:,} weights", view.palette.chosen)
    show_pipeline(view, model, Chip(counted(len(encoded), "token"), "Input", "text as ids"), reads, last)


def show_classifier_pipeline(view: View, model: Model, encoded: Encoded, gives: str) -> None:
    config, network = model.config, model.network
    reads = "from the last token" if config.causal and not config.summary_first else "from the first token"
    if not model.pools_one_token:
        reads = "the mean of all tokens" if model.is_native else "for each token"
    _show_head_pipeline(
        view, model, encoded, reads, gives, None if config.shared_head else network.pooler, network.sequence_head
    )


def _python_call(name: str, texts: tuple[str, ...], *options: str) -> str:
    return f"table = model.{name}({', '.join([*map(repr, texts), *options])})"


def _window_of(view: View, scores: TokenScores, token: int) -> tuple[TokenScores, Readout]:
    """The scores of the window that a token belongs to. If there are several, the page says so."""
    found = [window for window, _ in scores.by_window]
    index = windows.window_of(found, token)
    for note in windows.window_notes(scores.encoded, found, index, "The chart shows"):
        view.notice(note)
    window, part = scores.by_window[index]
    return part, Readout(token, part.encoded, window.positions.index(token))


def _close_up(view: View, seen: Encoded, position: int) -> slice:
    """The tokens that a chart has room to name. If they are not all, the page says so."""
    tokens = figures.close_up(len(seen), position)
    if len(seen) > figures.MAX_TOKENS:
        near = quoted(seen.join_words(seen.labels)[seen.words[position]], 30)
        view.caption(f"Close up: {figures.MAX_TOKENS} tokens around {near}. Export has the scores of all.")
    return tokens


def label_view(view: View, model: Model, encoded: Encoded) -> Readout:
    table, output = view.compute(label_table, model, encoded), classifier_output(model.config)
    position, one_token = model.pooling_position(encoded), model.pools_one_token
    if output is not OutputKind.REGRESSION:
        view.prediction = predicting.of_label(
            predicting.LABEL_QUESTION, zip(table.label, table.probability, strict=True)
        )
    show_classifier_pipeline(view, model, encoded, f"{counted(len(table), 'score')} for the text")
    verdict = readings.classification(table, output)
    view.read(joined(verdict, readings.readout_token(encoded.labels[position])) if one_token else verdict)
    left, right = view.columns(1, 2) if one_token else view.columns(2, 1)
    with left:
        view.chart(
            figures.label_bars(table, output, view.palette), "labels", f"Each label's {output.resolve_measure()}"
        )
    empty = ["probability"] if output is OutputKind.REGRESSION else []
    view.data("Labels", table.drop(columns=empty))
    if one_token:
        scores = view.compute(token_heads.sentence_scores, model, encoded)
        with right:
            figure = figures.label_scores(scores, view.palette, _close_up(view, encoded, position))
            view.chart(figure, "scores", "The head's scores at every token")
        view.data("Scores", scores.table().drop(columns=empty))
    view.python(model, _python_call("classify", encoded.texts, "truncate=True"))
    view.code(Transformer.sequence_logits, Pooler, ClassificationHead)
    return Readout(position, encoded, position)


def _chosen_entity(view: View, table: pd.DataFrame, encoded: Encoded) -> int:
    """The first token of the entity that the links lead to. Without any entity, the first word."""
    number = view.settings.number("entity", 1, 1, max(1, len(table)))
    if table.empty:
        return next((at for at, special in enumerate(encoded.special) if not special), 0)
    if len(table) > 1:
        rows = enumerate(zip(table.text, table.label, strict=True), 1)
        names = {at: f"{at}. Follow {quoted(text, 30)} ({label})" for at, (text, label) in rows}
        view.menu("Entity to follow", "entity", names, label_visibility="collapsed", width=300)
    return int(table.first_token[number - 1])


def _mark_span(words: list[ScoredWord], encoded: Encoded, first: int, last: int, tag: str, chosen: bool) -> None:
    """Mark the words from one token to another as one span, with a tag after it."""
    start, end = encoded.words[first], encoded.words[last]
    for at in range(start, end + 1):
        words[at] = replace(words[at], chosen=chosen, continues=at > start, tag=tag if at == end else "")


def _tagged_words(view: View, scores: TokenScores, table: pd.DataFrame, token: int) -> list[ScoredWord]:
    """Each word has the colour of its entity's kind, or else of its likeliest, as strong as that kind is likely."""
    encoded, series = scores.encoded, view.palette.series
    firsts = [first for first, *_ in encoded.word_positions]
    tags = pd.DataFrame(scores.probabilities[firsts].numpy(), columns=list(scores.names))
    kinds = tags.T.groupby(lambda tag: split_tag(tag)[1], sort=False).sum().T
    kinds = kinds.drop(columns=OUTSIDE, errors="ignore")
    order = dict.fromkeys([*table.label, *kinds.columns])  # so that the kinds that were found differ in colour
    scales = {kind: ColourScale(f"probability of {kind}", 1, series[at % len(series)]) for at, kind in enumerate(order)}
    inside = {at: row["label"] for _, row in table.iterrows() for at in range(row.first_token, row.last_token + 1)}
    words = words_of(encoded)
    for at, (first, top, probs) in enumerate(zip(firsts, tags.to_numpy(), kinds.to_numpy(), strict=True)):
        words[at] = replace(words[at], details=[f"top label: {scores.names[top.argmax()]} ({format_prob(top.max())})"])
        if first in inside or (words[at].is_typed and probs.max(initial=0) > MIN_ENTITY_PROBABILITY):
            kind = inside.get(first, kinds.columns[int(probs.argmax())])
            words[at] = replace(words[at], score=float(kinds[kind].iloc[at]), scale=scales[kind])
    for kind, first, last in zip(table.label, table.first_token, table.last_token, strict=True):
        _mark_span(words, encoded, first, last, kind, chosen=first == token and len(table) > 1)
    return words


def tag_view(view: View, model: Model, encoded: Encoded) -> Readout:
    scores = view.compute_long("Reading each window", token_heads.token_scores, model, encoded)
    table = token_heads.entities(scores)
    gives = f"{counted(len(scores.names), 'score')} a token"
    _show_head_pipeline(view, model, encoded, "for each token", gives, model.network.token_head)
    picture, token = view.group(), _chosen_entity(view, table, encoded)
    view.data("Entities", table)
    view.data("Scores", scores.table())
    with picture:
        view.read(readings.entities_found(table, has_bio_prefixes(scores.names)))
        words = _tagged_words(view, scores, table, token)
        scored_text(view, {"": words}, "entities", "The text, with its entities", numbered=0)
        part, readout = _window_of(view, scores, token)
        figure = figures.label_scores(part, view.palette, _close_up(view, readout.window, readout.position))
        view.chart(figure, "scores", "Each label's probability at every token")
    view.python(model, _python_call("entities", encoded.texts))
    view.code(Transformer.token_logits, ClassificationHead, token_heads.entities)
    return readout


def _passage_words(view: View, scores: TokenScores, first: int, last: int) -> list[ScoredWord]:
    """Each has the colour of the answer's start or of its end, whichever is likelier there."""
    encoded, series = scores.encoded, view.palette.series
    scales = (
        ColourScale("probability of starting here", 1, series[0]),
        ColourScale("probability of ending here", 1, series[1]),
    )
    words = words_of(encoded)
    for at, both in enumerate(zip(*map(encoded.word_totals, scores.probabilities.T), strict=True)):
        side = int(both[1] > both[0])
        other = f"{scales[1 - side].title}: {format_prob(both[1 - side])}"
        words[at] = replace(words[at], score=both[side], scale=scales[side], details=[other])
    _mark_span(words, encoded, first, last, "ANSWER", chosen=True)
    return [word for word in words if word.segment and word.is_typed]


def answer_view(view: View, model: Model, encoded: Encoded) -> Readout:
    scores = view.compute_long("Reading each window", token_heads.answer_scores, model, encoded)
    table = token_heads.answer_spans(scores)
    _show_head_pipeline(view, model, encoded, "for each token", "2 scores a token", model.network.qa_head)
    first, last, picture = int(table.first_token[0]), int(table.last_token[0]), view.group()
    part, readout = _window_of(view, scores, first)
    start, end = part.probabilities[readout.position, 0], part.probabilities[readout.position + last - first, 1]
    no_answer = token_heads.no_answer_probability(scores) if encoded.special[0] else None
    with picture:
        view.read(readings.best_answer(table, float(start), float(end), no_answer))
        words = _passage_words(view, scores, first, last)
        scored_text(view, {"": words}, "passage", "The passage, with the answer marked", numbered=0)
    figure = figures.start_and_end(part, view.palette, _close_up(view, readout.window, readout.position))
    view.chart(figure, "scores", "Where the answer starts and ends")
    view.data("Answers", table)
    view.data("Scores", scores.table())
    view.python(
        model,
        "from bertviz_core.analysis.question import encode_for_task",
        "from bertviz_core.analysis.tasks.token_heads import answer_scores, no_answer_probability",
        f"question, passage = {encoded.texts[0]!r}, {encoded.texts[1]!r}",
        "scores = answer_scores(model, encode_for_task(model, 'answer', question, passage))",
        f"start, end = scores.probabilities[{first}, 0], scores.probabilities[{last}, 1]",
        'print(f"start {start:.6f}, end {end:.6f}")',
        *(['print(f"no answer {no_answer_probability(scores):.6f}")'] if no_answer is not None else []),
        "table = model.answer(question, passage, truncate=True)[['text', 'probability']]",
    )
    view.code(Transformer.qa_logits, ClassificationHead, token_heads.answer_spans)
    return readout
