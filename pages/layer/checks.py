"""Check yourself, for “Inside a layer”."""

from bertviz_core.analysis.by_hand import START, WORDS, attend_by_hand
from bertviz_core.analysis.examples import THIRSTY, token_to_follow
from bertviz_core.server.traces import traced
from bertviz_core.ui.checks import Check, Verdict
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.view import View
from bertviz_core.wording import counted, leaders, listed, number, reading
from pages.layer.worked_example import pair, short

LIVELY_JUG = (START[0], (2, -1), START[2])


def lively_jug(view: View) -> Verdict:
    found, looker = view.compute(attend_by_hand, LIVELY_JUG), WORDS.index("it")
    top = leaders(found.weights[looker])
    reasons = [
        reading(
            "The query {query} and the key of {word}, {key}, give q · k = {dot}, and a weight of {weight}. "
            + ("No key matches better." if at in top else "The key of {top} gives more: {most}."),
            query=pair(found.queries[looker].tolist()),
            word=word,
            key=pair(found.keys[at].tolist()),
            dot=short(found.dots[looker, at].item()),
            weight=number(found.weights[looker, at].item()),
            top=WORDS[top[0]],
            most=short(found.dots[looker, top[0]].item()),
        )
        for at, word in enumerate(WORDS)
    ]
    return Verdict(top, reasons)


def heads_agree(view: View) -> Verdict:
    model = current_model(view)
    trace = view.compute(traced, model, THIRSTY.text, "")
    encoded = trace.encoded
    token, layer = token_to_follow(model, encoded), (model.config.layers + 1) // 2
    tops = [set(leaders(weights)) for weights in trace.attention[layer - 1, :, token]]
    shared = set.intersection(*tops)
    named = [f"“{encoded.labels[at]}” (position {at})" for at in sorted(shared or set.union(*tops))]
    found = "Layer {layer} has {heads}, and in " + ("each" if shared else "them") + " {word} looks most at {tops}. "
    if shared:
        endings = ["Here they agree, though nothing makes them.", "Heads can differ, but here none does."]
    else:
        own_keys = model.is_native and (model.config.n_kv_heads or len(tops)) == len(tops)
        endings = [
            f"They read the same vectors, but each makes its own queries{' and keys' * own_keys} from them.",
            "Each has its own matrices, so each asks its own question.",
        ]
    values = {"layer": layer, "heads": counted(len(tops), "head"), "word": encoded.labels[token], "tops": listed(named)}
    return Verdict([0 if shared else 1], [reading(found + ending, **values) for ending in endings])


CHECKS = (
    Check(
        f"By hand, leave crow at {pair(LIVELY_JUG[0])} and “it” at {pair(LIVELY_JUG[2])}, and move jug to "
        f"{pair(LIVELY_JUG[1])}. The query is (b, b) and each key is (a, −b). Who gets the largest weight from “it”?",
        WORDS,
        lively_jug,
    ),
    Check(
        f"After “The real model”: it reads “{THIRSTY.text}” In its middle layer, does “it” look most at the same "
        "token in every head?",
        ["Yes, the same token", "No, the heads differ"],
        heads_agree,
    ),
    Check(
        "“It” has found “crow”. Which of the crow's three vectors goes into the mix?",
        ["Its query", "Its key", "Its value"],
        Verdict(
            [2],
            [
                "The crow's query says what the crow itself seeks. It plays no part when another token looks.",
                "The key was compared with the query of “it”. That set the weight: how much is taken, and not what.",
                "Query and key set the weight, and that share of the value vector is handed over.",
            ],
        ),
    ),
)
