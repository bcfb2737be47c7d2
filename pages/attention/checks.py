"""Check yourself, for Attention."""

from bertviz_core.analysis.examples import THIRSTY, default_token
from bertviz_core.server.traces import trace_text
from bertviz_core.ui.checks import AnswerKey, Check
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.wording import argmax_ties, counted, listed, reading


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
        f"The model reads “{THIRSTY.text}” In its middle layer, does “it” look most at the same token in every head?",
        ["Yes, the same token", "No, the heads differ"],
        _judge_heads_agree,
    ),
    Check(
        "In one head's attention map, which weights always add up to 1?",
        ["Those of each row", "Those of each column", "All of them together"],
        AnswerKey(
            [0],
            [
                "A row is one token that looks, and softmax shares its attention out among all the tokens.",
                "A column is a token that is looked at. Every token may look at it, or none.",
                "Softmax runs once for each token, so together they add up to the number of tokens.",
            ],
        ),
    ),
)
