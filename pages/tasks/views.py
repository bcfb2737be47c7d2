"""Each task: the head on the core, its answer, and its scores over the tokens."""

from typing import NamedTuple

import pandas as pd
from torch import nn

from bertviz_core.analysis import task_heads, windows
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.task_heads import Scores
from bertviz_core.api import Model
from bertviz_core.errors import quoted
from bertviz_core.figures import tasks as figures
from bertviz_core.model.bert import Bert
from bertviz_core.model.heads import LabelHead, Pooler
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui import predicting
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, joined
from pages.tasks import readings


class Source(NamedTuple):
    """Where a view's answer is read from, for the links to other pages."""

    token: int  # in the whole text
    seen: Encoded  # the window that it belongs to
    position: int  # in that window


def _size(*modules: nn.Module | None) -> int:
    return sum(weight.numel() for module in modules if module for weight in module.parameters())


def stack(view: View, model: Model, first: Chip, reads: str, last: Chip) -> None:
    """The way from the text to the answer, through the core."""
    config = model.config
    shape = f"{counted(config.layers, 'layer')} × {counted(config.heads, 'head')}"
    core = Chip(shape, "The core", f"{_size(*model.network.core):,} weights", view.palette.attention)
    parts = [first, core, Chip(f"{config.width} numbers", "It hands on", reads), last]
    arrows = [item for part in parts for item in (Chip("→", " ", colour="transparent"), part)]
    chips(view, arrows[1:], "stack", "From the text to the answer", height=220)


def _stack(view: View, model: Model, encoded: Encoded, reads: str, gives: str, *head: nn.Module | None) -> None:
    network = model.network
    shared = network.pooler if model.config.shared_head else None
    own = _size(*head, shared) if model.is_native else _size(network) - _size(*network.core)
    last = Chip(gives, "The task's head", f"{own:,} weights", view.palette.chosen)
    stack(view, model, Chip(counted(len(encoded), "token"), "Input", "text as ids"), reads, last)


def label_stack(view: View, model: Model, encoded: Encoded, gives: str) -> None:
    config, network = model.config, model.network
    reads = "from the last token" if config.causal and not config.summary_first else "from the first token"
    if not model.reads_one_token:
        reads = "the mean of all tokens" if model.is_native else "for each token"
    _stack(view, model, encoded, reads, gives, None if config.shared_head else network.pooler, network.sentence_head)


def _call(name: str, texts: tuple[str, ...]) -> str:
    return f"table = model.{name}({', '.join(map(repr, texts))}, truncate=True)"


def _window_of(view: View, scores: Scores, token: int) -> tuple[Scores, Source]:
    """The scores of the window that a token belongs to. If there are several, the page says so."""
    found = [window for window, _ in scores.parts]
    index = windows.owner(found, token)
    for note in windows.notes(scores.encoded, found, index, "The chart shows"):
        view.notice(note)
    window, part = scores.parts[index]
    return part, Source(token, part.encoded, window.positions.index(token))


def label_view(view: View, model: Model, encoded: Encoded) -> Source:
    scores = view.compute(task_heads.sentence_scores, model, encoded)
    position, one_token = task_heads.summary_position(model, encoded), model.reads_one_token
    table = task_heads.ranked_labels(scores, position)
    if scores.output is not Output.REGRESSION:
        view.prediction = predicting.label(predicting.LABEL, zip(table.label, table.probability, strict=True))
    label_stack(view, model, encoded, f"{counted(len(table), 'score')} for the text")
    verdict = readings.verdict(table, scores.output)
    view.read(joined(verdict, readings.read_from(encoded.labels[position])) if one_token else verdict)
    left, right = view.columns(1, 2) if one_token else view.columns(2, 1)
    with left:
        view.chart(
            figures.label_bars(table, scores.output, view.palette), "labels", f"Each label's {scores.output.measure()}"
        )
    empty = ["probability"] * (scores.output is Output.REGRESSION)
    view.data("Labels", table.drop(columns=empty))
    if one_token:
        with right:
            view.chart(figures.label_scores(scores, view.palette), "scores", "The head's scores at every token")
        view.data("Scores", scores.table().drop(columns=empty))
    view.python(model, _call("classify", encoded.texts))
    view.code(Bert.sentence_logits, Pooler, LabelHead)
    return Source(position, encoded, position)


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


def tag_view(view: View, model: Model, encoded: Encoded) -> Source:
    scores = view.work("Reading each window", task_heads.token_scores, model, encoded)
    table, series = task_heads.entities(scores), view.palette.series
    gives = f"{counted(len(scores.names), 'score')} a token"
    _stack(view, model, encoded, "for each token", gives, model.network.token_head)
    picture, token = view.group(), _chosen_entity(view, table, encoded)
    view.data("Entities", table)
    view.data("Scores", scores.table())
    colours = {kind: series[index % len(series)] for index, kind in enumerate(dict.fromkeys(table.label))}
    inside = {at: row["label"] for _, row in table.iterrows() for at in range(row.first_token, row.last_token + 1)}
    items = [
        Chip(word, below=inside[first], colour=colours[inside[first]], chosen=first == token)
        if first in inside
        else Chip(word)
        for word, (first, *_) in zip(encoded.join_words(encoded.labels), encoded.word_positions, strict=True)
    ]
    with picture:
        chips(view, items, "entities", "The text, with its entities", height=110)
        part, source = _window_of(view, scores, token)
        view.chart(figures.label_scores(part, view.palette), "scores", "Each label's probability at every token")
        view.read(readings.entities_found(table, task_heads.has_marks(scores.names)))
    view.python(model, _call("entities", encoded.texts))
    view.code(Bert.token_logits, LabelHead, task_heads.entities)
    return source


def answer_view(view: View, model: Model, encoded: Encoded) -> Source:
    scores = view.work("Reading each window", task_heads.answer_scores, model, encoded)
    table = task_heads.answers(scores)
    _stack(view, model, encoded, "for each token", "2 scores a token", model.network.answer_head)
    first, last, colour = int(table.first_token[0]), int(table.last_token[0]), view.palette.chosen
    passage = [at for at, segment in enumerate(encoded.segments) if segment and not encoded.special[at]]
    items = [Chip(encoded.labels[at], colour=colour * (first <= at <= last), chosen=at == first) for at in passage]
    chips(view, items, "passage", "The passage, with the answer marked", height=104)
    part, source = _window_of(view, scores, first)
    view.chart(figures.start_and_end(part, view.palette), "scores", "Where the answer starts and ends")
    start, end = part.probabilities[source.position, 0], part.probabilities[source.position + last - first, 1]
    none = task_heads.no_answer(scores) if encoded.special[0] else None
    view.read(readings.best_answer(table, float(start), float(end), none))
    view.data("Answers", table)
    view.data("Scores", scores.table())
    view.python(model, _call("answer", encoded.texts))
    view.code(Bert.answer_logits, LabelHead, task_heads.answers)
    return source
