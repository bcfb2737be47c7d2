"""Next-sentence prediction."""

from bertviz_core.api import Model
from bertviz_core.text.encoded import Encoded
from bertviz_core.ui.lesson import choose_view, mistakes_fold, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model, require_head
from bertviz_core.ui.widgets.sentences import example_buttons, refuse_if_too_long, sentence_pair, text_notices
from pages.next_sentence import views
from pages.next_sentence.checks import CHECKS
from pages.next_sentence.documents import split_documents
from pages.next_sentence.examples import CROW, FRIEND, NO_STOPS, PAIR_EXAMPLES, PENGUINS, TEA, TUTORIAL_EXAMPLES
from pages.next_sentence.prediction import complete_pair

EXPLANATIONS = {  # the section of prose.md that stands under each view
    "answer": "Why BERT is asked this, and how it answers",
    "pairs": "Questions for free, again",
    "loss": "Two tasks, learned together",
    "map": "What the task really teaches",
    "attention": "How one sentence attends to the other",
}
PAIR_VIEWS = {"answer": views.show_answer, "attention": views.show_attention, "loss": views.show_loss}
DOCUMENT_VIEWS = {"pairs": views.show_training_set, "map": views.show_pair_matrix}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Take the segment ids from a false pair": {"text": PENGUINS.text, "pair": PENGUINS.pair, "segments": False},
    "Can full stops change the answer?": {"text": NO_STOPS.text, "pair": NO_STOPS.pair},
    "Order, or only topic?": {"view": "map"},
}


def _document(view: View, number: int, default: str) -> str:
    text = view.private_text(f"Document {number}", f"document{number}", default, height=128)
    view.about[f"document {number}"] = text
    return text


def _pair(view: View, model: Model, first: str, second: str) -> Encoded:
    encoded, remark = complete_pair(model, first, second)
    view.about |= dict(zip(("text", "pair"), encoded.texts, strict=True))
    if remark:
        view.notice(remark)
    text_notices(view, model, encoded)
    return encoded


def show(view: View) -> None:
    if view.settings.choice("view", list(EXPLANATIONS)) in DOCUMENT_VIEWS:
        left, right = view.columns(1, 1, gap="xsmall")
        with left:
            first = _document(view, 1, CROW)
        with right:
            second = _document(view, 2, FRIEND)
    else:
        first, second = sentence_pair(view, TEA, "Second sentence")
        example_buttons(view, PAIR_EXAMPLES, first, second)
    with view.row():
        view_name = choose_view(view, "next-sentence")
        segments = view.switch("Segment ids", "segments", True, help="Off: every token gets segment A's embedding.")
    view.try_this(EXPERIMENTS)
    pairs = {one.label: {"view": None, "text": one.text, "pair": one.pair} for one in TUTORIAL_EXAMPLES}
    mistakes_fold(view, "What tutorials often get wrong", {} if view.has_small_vocabulary else pairs)

    refuse_if_too_long(first, second)
    model = current_model(view)
    require_head(view, model, "nsp_head")
    view.explain(view.prose[f"Above {view_name}"])
    if view_name in DOCUMENT_VIEWS:
        DOCUMENT_VIEWS[view_name](view, model, view.compute(split_documents, model, first, second), segments)
    else:
        PAIR_VIEWS[view_name](view, model, _pair(view, model, first, second), segments)
    show_prose(view, EXPLANATIONS[view_name])


PAGE = Page(
    "Does one sentence follow another?",
    show,
    settings="view segments label seed document1 document2 sentences colour",
    resumed_settings="document1 document2",
    sample_queries="view=attention view=pairs view=map view=loss",
    minimap="answer",
    checks=CHECKS,
)
