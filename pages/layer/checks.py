"""Check yourself, for “Inside a layer”."""

from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.wording import argmax_ties, number, reading
from pages.layer.by_hand import DEFAULT_VECTORS, WORDS, format_short, format_vector, toy_attention

MOVED_JUG = (DEFAULT_VECTORS[0], (2, -1), DEFAULT_VECTORS[2])


def _judge_moved_jug(view: View) -> AnswerKey:
    attention, query_index = view.compute(toy_attention, MOVED_JUG), WORDS.index("it")
    top = argmax_ties(attention.weights[query_index])
    reasons = [
        reading(
            "The query {query} and the key of “{word}”, {key}, give q · k = {dot}, and a weight of {weight}. "
            + ("No key matches better." if at in top else "The key of “{top}” gives more: {most}."),
            query=format_vector(attention.queries[query_index].tolist()),
            word=word,
            key=format_vector(attention.keys[at].tolist()),
            dot=format_short(attention.dots[query_index, at].item()),
            weight=number(attention.weights[query_index, at].item()),
            top=WORDS[top[0]],
            most=format_short(attention.dots[query_index, top[0]].item()),
        )
        for at, word in enumerate(WORDS)
    ]
    return AnswerKey(top, reasons)


CHECKS = (
    Check(
        f"By hand, leave “crow” at {format_vector(MOVED_JUG[0])} and “it” at {format_vector(MOVED_JUG[2])}, and move "
        f"“jug” to {format_vector(MOVED_JUG[1])}. The query is (b, b) and each key is (a, −b). "
        "Who gets the largest weight from “it”?",
        WORDS,
        _judge_moved_jug,
    ),
    Check(
        "“It” has found “crow”. Which of the crow's three vectors goes into the weighted sum?",
        ["Its query", "Its key", "Its value"],
        AnswerKey(
            [2],
            [
                "The crow's query says what the crow itself seeks. It plays no part when another token looks.",
                "The key was compared with the query of “it”. That set the weight: how much is taken, and not what.",
                "Query and key set the weight, and that share of the value vector is handed over.",
            ],
        ),
    ),
    Check(
        "After “Attention masks”: your code pads a batch, and forgets the padding mask. What happens?",
        ["It stops with an error", "Nothing, since [PAD] is empty", "The shorter texts get other hidden states"],
        AnswerKey(
            [2],
            [
                "All the shapes fit, so it runs. That is what makes this mistake hard to find.",
                "[PAD] has an embedding, a key and a value like any token, so it gets a share of the attention.",
                "In an encoder their tokens look at the padding too, and mix its values in.",
            ],
        ),
    ),
)
