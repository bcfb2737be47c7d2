"""Check yourself, for The whole model."""

from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, reading
from pages.model.architecture import describe


def _judge_parameters(view: View) -> AnswerKey:
    (model := current_model(view)).require_native()
    counts = {part.kind: part.parameters for part in describe(model, 1).block}
    attention, mlp = counts["attention"], counts["feed-forward"]
    result = reading(
        "In each layer of this model, attention has {attention} parameters and the feed-forward step {mlp}.",
        attention=f"{attention:,}",
        mlp=f"{mlp:,}",
    )
    return AnswerKey(argmax_ties([attention, mlp]), [result] * 2)


CHECKS = (
    Check(
        "The clue “Lisbon” stands far from the word to guess. Which step can carry it from one token to another?",
        ("Picking a vector from the table", "Attention", "The feed-forward step"),
        AnswerKey(
            [1],
            (
                "A token picks the same vector in every sentence, so that brings in nothing of the other words.",
                "It is the only step in which one token takes from another. Each curve in the picture is such a link.",
                "It works on each vector alone, so it can use a clue only after attention has brought it.",
            ),
        ),
    ),
    Check(
        "After “The architecture”: the vectors of 10 tokens go into a layer. What comes out?",
        ("One vector for the whole text", "10 vectors of the same size", "A word"),
        AnswerKey(
            [1],
            (
                "Nothing is merged: every token keeps its own vector, from the first layer to the last.",
                "A layer changes the numbers and keeps the shape. That is why layers can be stacked.",
                "Layers hand on only vectors. The answer is read from them once, after the last layer.",
            ),
        ),
    ),
    Check(
        "After “The architecture”: which of a layer's two steps has more parameters?",
        ("Attention", "The feed-forward step"),
        _judge_parameters,
    ),
)
