"""Check yourself, for “Inside a layer”."""

from bertviz_core.analysis.examples import THIRSTY, default_token
from bertviz_core.server.traces import trace_text
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, counted, listed, number, reading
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


def _judge_heads_agree(view: View) -> AnswerKey:
    model = current_model(view)
    trace = view.compute(trace_text, model, THIRSTY.text, "")
    encoded = trace.encoded
    token, layer = default_token(model, encoded), (model.config.layers + 1) // 2
    tops = [set(argmax_ties(weights)) for weights in trace.attention[layer - 1, :, token]]
    shared = set.intersection(*tops)
    named = [f"“{encoded.labels[at]}” (position {at})" for at in sorted(shared or set.union(*tops))]
    result = "Layer {layer} has {heads}, and in " + ("each" if shared else "them") + " “{word}” looks most at {tops}. "
    if shared:
        endings = ["Here they agree, though nothing makes them.", "Heads can differ, but here none does."]
    else:
        own_keys = model.is_native and (model.config.n_kv_heads or len(tops)) == len(tops)
        endings = [
            f"They read the same vectors, but each makes its own queries{' and keys' if own_keys else ''} from them.",
            "Each has its own matrices, so each asks its own question.",
        ]
    values = {"layer": layer, "heads": counted(len(tops), "head"), "word": encoded.labels[token], "tops": listed(named)}
    return AnswerKey([0 if shared else 1], [reading(result + ending, **values) for ending in endings])


CHECKS = (
    Check(
        f"By hand, leave “crow” at {format_vector(MOVED_JUG[0])} and “it” at {format_vector(MOVED_JUG[2])}, and move "
        f"“jug” to {format_vector(MOVED_JUG[1])}. The query is (b, b) and each key is (a, −b). "
        "Who gets the largest weight from “it”?",
        WORDS,
        _judge_moved_jug,
    ),
    Check(
        f"After “The real model”: it reads “{THIRSTY.text}” In its middle layer, does “it” look most at the same "
        "token in every head?",
        ["Yes, the same token", "No, the heads differ"],
        _judge_heads_agree,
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
)
