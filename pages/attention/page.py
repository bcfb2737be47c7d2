"""Every head's attention on the user's sentence."""

import re
from functools import partial

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY, featured_head, position_of
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.server.traces import traced
from bertviz_core.ui.exports import file_name
from bertviz_core.ui.page import Page
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.view import View
from bertviz_core.viewer.export import FORMATS
from bertviz_core.viewer.maps import MEAN
from pages.attention.viewer import read_choice, viewer

EXPERIMENTS: dict[str, dict[str, object]] = {
    "Average all heads of the first layer": {"layer": 1, "head": MEAN},
    "Join the pieces into words": {"text": ATTENTION_EXAMPLES[3].text, "unit": "words"},
}


def _formula(causal: bool) -> str:
    scores = r"\frac{QK^\top}{\sqrt{d}}" + " + M" * causal
    mask = r" \qquad M_{ij} = \begin{cases} -\infty & j > i \\ 0 & j \le i \end{cases}" * causal
    return rf"\mathrm{{Attention}}(Q, K, V) = \mathrm{{softmax}}\!\left({scores}\right) V{mask}"


def show(view: View) -> None:
    text, pair = sentence_pair(view, THIRSTY)
    example = example_buttons(view, ATTENTION_EXAMPLES, text, pair, ending=["target"])
    view.try_this(EXPERIMENTS)
    refuse_if_too_long(text, pair)
    model = current_model(view)
    trace = view.compute(traced, model, text, pair)
    text_notices(view, model, trace.encoded)
    view.guess_first(model, text, pair)

    maps, pinned = trace.maps(), position_of(trace.encoded, example.word) if example else None
    choice, featured = read_choice(view, model, maps, pinned), view.compute(featured_head, model)
    note = {"text": featured.remark, "layer": featured.layer, "head": featured.head}
    viewer(view, model, (text, pair), maps, choice, pinned is not None, note=example in (THIRSTY, FULL) and note)

    in_words = choice.unit == "words"
    label = f"Open {'head 1' if choice.head == MEAN else 'this head'} step by step" + ", in pieces" * in_words
    place = {name: getattr(choice, name) for name in ("layer", "head", "token", "target")}
    with view.group("step_by_step"):
        view.link(label, "layer", text=text, pair=pair, **place, unit="words" * in_words)
    start = re.findall(r"\w+", f"{text} {pair}"[:40].lower())
    name = "-".join([file_name(view, f"attention layer{choice.layer} head{choice.head}"), *start])
    for kind, form in FORMATS.items():
        title = form.purpose[0].upper() + form.purpose[1:]
        view.file(title, f"{name}.{kind}", form.mime, partial(form.write, maps, choice))
    view.heading("What you are looking at")
    view.explain(view.prose["What you are looking at"])
    view.code(attend, MultiHeadAttention, formula=_formula(model.config.causal))
    view.notes("Keys and gestures", "What attention does not tell you")


PAGE = Page("Where does each word look?", show, settings="target unit hide_special part zoom")
