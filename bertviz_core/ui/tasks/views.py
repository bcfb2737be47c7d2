"""Each task: the head on the core, its answer, and its scores over the tokens."""

import streamlit as st
from torch import nn

from bertviz_core.analysis import task_heads
from bertviz_core.api import Model
from bertviz_core.figures import tasks as figures
from bertviz_core.figures.base import bars, probability
from bertviz_core.model.bert import Bert
from bertviz_core.model.heads import LabelHead, Pooler
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.cache import remembered
from bertviz_core.ui.charts import palette, show
from bertviz_core.ui.chips import Chip, chips
from bertviz_core.ui.page import show_code
from bertviz_core.ui.safe import say
from bertviz_core.ui.takeaway import csv_buttons, python_for


def _stack(model: Model, encoded: Encoded, reads: str, gives: str, *head: nn.Module | None) -> None:
    """The way from the text to the answer, with the size of the core and of the head."""
    config, network, colours = model.config, model.network, palette()

    def size(*modules: nn.Module | None) -> str:
        return f"{sum(weight.numel() for module in modules if module for weight in module.parameters()):,} weights"

    core = size(network.embeddings, network.layers, network.final_norm)
    parts = [
        Chip(f"{len(encoded)} tokens", "Input", "text as ids"),
        Chip(f"{config.layers} layers × {config.heads} heads", "The core", core, colours.attention),
        Chip(f"{config.width} numbers", "It hands on", reads),
        Chip(gives, "The task's head", size(*head), colours.chosen),
    ]
    arrows = [item for part in parts for item in (Chip("→", " ", colour="transparent"), part)]
    chips(arrows[1:], "stack", "From the text to the answer", height=220)


def _call(name: str, encoded: Encoded) -> str:
    return f"table = model.{name}({', '.join(map(repr, encoded.texts))}, truncate=True)"


def label_view(model: Model, encoded: Encoded) -> int:
    """Each view returns the token that its answer is read from."""
    scores, position = (
        remembered(task_heads.sentence_scores)(model, encoded),
        task_heads.summary_position(model, encoded),
    )
    table, network = task_heads.ranked_labels(scores, position), model.network
    reads = "from the last token" if model.config.causal else "from the first token"
    _stack(model, encoded, reads, f"{len(table)} scores for the text", network.pooler, network.sentence_head)
    say(
        "The model says {label}, with probability {probability}. It reads {token} alone; on the right, the same head "
        "is tried on every token, which it was never trained for.",
        label=table.label[0],
        probability=probability(table.probability[0]),
        token=encoded.labels[position],
    )
    left, right = st.columns([1, 2])
    with left:
        top = table[:8]
        figure = bars(top.label.tolist(), top.probability, palette().chosen, "probability")
        figure.update_traces(text=list(map(probability, top.probability))).update_layout(xaxis_range=[0, 1.4])
        figure.update_layout(xaxis_tickvals=[0, 0.5, 1])
        show(figure.update_layout(height=max(200, figure.layout["height"])), "labels", "The probability of each label")
    with right:
        show(figures.label_scores(scores, palette()), "scores", "The head's scores at every token")
    csv_buttons({"Labels": table, "Scores": scores.table()})
    python_for(model, _call("classify", encoded))
    show_code(Bert.sentence_logits, Pooler, LabelHead)
    return position


def tag_view(model: Model, encoded: Encoded) -> int:
    scores = remembered(task_heads.token_scores)(model, encoded)
    table, series = task_heads.entities(scores), palette().series
    _stack(model, encoded, "for each token", f"{len(scores.names)} scores a token", model.network.token_head)
    kinds = list(dict.fromkeys(table.label))
    inside = {at: row["label"] for _, row in table.iterrows() for at in range(row.first_token, row.last_token + 1)}
    items = [
        Chip(word, below=inside[first], colour=series[kinds.index(inside[first]) % len(series)])
        if first in inside
        else Chip(word)
        for word, (first, *_) in zip(encoded.join_words(encoded.labels), encoded.word_positions, strict=True)
    ]
    chips(items, "entities", "The text, with its entities", height=110)
    show(figures.label_scores(scores, palette()), "scores", "Each label's probability at every token")
    found = ", ".join(f"{row.text} ({row.label}, {row.probability:.2f})" for row in table[:6].itertuples())
    more = " and more" * (len(table) > 6)
    say("The model finds {found}. B marks where an entity begins, and I its inside.", found=found + more or "no entity")
    csv_buttons({"Entities": table, "Scores": scores.table()})
    python_for(model, _call("entities", encoded))
    show_code(Bert.token_logits, LabelHead, task_heads.entities)
    return int(table.first_token[0]) if len(table) else 0


def answer_view(model: Model, encoded: Encoded) -> int:
    scores = remembered(task_heads.answer_scores)(model, encoded)
    table = task_heads.answers(scores)
    _stack(model, encoded, "for each token", "2 scores a token", model.network.answer_head)
    first, last, colour = int(table.first_token[0]), int(table.last_token[0]), palette().chosen
    passage = [at for at, segment in enumerate(encoded.segments) if segment and not encoded.special[at]]
    items = [Chip(encoded.labels[at], colour=colour * (first <= at <= last), chosen=at == first) for at in passage]
    chips(items, "passage", "The passage, with the answer marked", height=104)
    show(figures.start_and_end(scores, palette()), "scores", "Where the answer starts and ends")
    say(
        "The model answers “{answer}”, with probability {probability}. "
        + ("Next comes “{second}”, with {its}. " if len(table) > 1 else "")
        + "It always points at the passage; its probability for no answer is {none}.",
        answer=table.text[0],
        probability=f"{table.probability[0]:.3f}",
        second=table.text[:2].iloc[-1],
        its=f"{table.probability[:2].iloc[-1]:.3f}",
        none=f"{task_heads.no_answer(scores):.1g}",
    )
    csv_buttons({"Answers": table, "Scores": scores.table()})
    python_for(model, _call("answer", encoded))
    show_code(Bert.answer_logits, LabelHead, task_heads.answers)
    return first
