"""Every head's attention on the user's sentence."""

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, THIRSTY, featured_head, word_position
from bertviz_core.model.attention import MultiHeadAttention, attend
from bertviz_core.server.traces import trace_text
from bertviz_core.ui import predicting
from bertviz_core.ui.lesson import go_deeper
from bertviz_core.ui.lesson_code import readable_code
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from bertviz_core.ui.widgets.selection import selected_head_or_mean
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.widgets.viewer import ViewerInput, read_choice, viewer, viewer_files
from bertviz_core.viewer.maps import MEAN
from pages.attention.checks import CHECKS
from pages.attention.formula import formula

EXPERIMENTS: dict[str, dict[str, object]] = {
    "Average all heads of the first layer": {"layer": 1, "head": MEAN},
    "Join the pieces into words": {"text": ATTENTION_EXAMPLES[3].text, "unit": "words"},
}


def show(view: View) -> None:
    text, pair = sentence_pair(view, THIRSTY)
    example = example_buttons(view, ATTENTION_EXAMPLES, text, pair, resets=["target"])
    view.try_this(EXPERIMENTS)
    go_deeper(view, "", {})
    refuse_if_too_long(text, pair)
    model = current_model(view)
    trace = view.compute(trace_text, model, text, pair)
    text_notices(view, model, trace.encoded)
    with view.row():  # always there, so that the viewer keeps its place and its state
        if model.network.decoder:
            view.caption(f"This is the encoder of {model.name}, which reads. Its decoder writes, and looks back here.")
            view.link("Its cross-attention", "write", view="heads", layer=None, head=None)
    view.guess_first(model, text, pair)

    maps, pinned = trace.maps(), word_position(trace.encoded, example.word) if example else None
    choice, featured = (
        read_choice(view, maps, *selected_head_or_mean(view, model), pinned),
        view.compute(featured_head, model),
    )
    note = {"text": featured.remark, "layer": featured.layer, "head": featured.head}
    view.prediction = predicting.of_attention(maps, choice)
    subject = ViewerInput(model, (text, pair), trace)
    viewer(view, subject, maps, choice, pinned is not None, note=example in (THIRSTY, FULL) and note)

    in_words = choice.unit == "words"
    label = f"Open {'head 1' if choice.head == MEAN else 'this head'} step by step" + (
        ", in pieces" if in_words else ""
    )
    place = {name: getattr(choice, name) for name in ("layer", "head", "token", "target")}
    if not view.screen.offline:  # the link follows the viewer, which only a server can answer
        with view.group("step_by_step"):
            view.link(label, "layer", text=text, pair=pair, **place, unit="words" if in_words else "")
    viewer_files(view, maps, choice, f"{text} {pair}")
    view.heading("What you are looking at")
    view.explain(view.prose["What you are looking at"])
    view.formula(formula(model.config, choice.layer, model.is_native))
    view.code(*readable_code(model, attend, MultiHeadAttention))
    head = ".mean(dim=0)" if choice.head == MEAN else f"[{int(choice.head) - 1}]"
    view.python(
        model,
        f"trace = model.trace({text!r}, {pair or None!r}, truncate=True)",
        "print(trace.tokens)",
        f"weights = trace.attention[{choice.layer - 1}]{head}  # each row looks at each column; indices count from 0",
    )
    view.notes("Keys and gestures", "What attention does not tell you")


PAGE = Page("Where does each word look?", show, settings="target unit hide_special part zoom", checks=CHECKS)
