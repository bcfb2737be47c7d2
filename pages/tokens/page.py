"""Lesson 1: from typed text to the vectors that enter the first layer."""

from bertviz_core.analysis.pieces import telling_token
from bertviz_core.text.example import Example
from bertviz_core.ui import selection
from bertviz_core.ui.page import Page
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.view import View
from pages.tokens import views
from pages.tokens.checks import CHECKS

BEES = Example("Bees", "Unflappable Zoë keeps bees.", "She isn't stung!")
VIEWS = {
    "pieces": "1. Text to ids",
    "cuts": "2. Why pieces?",
    "vectors": "3. Ids to vectors",
    "neighbours": "4. Neighbours",
    "vocabulary": "5. Train a vocabulary",
}
WHY = {  # the section of prose.md that stands under each view
    "pieces": "From your text to a row of ids",
    "cuts": "Why not whole words, and why not letters?",
    "vectors": "Why an id is not enough",
    "neighbours": "What a vector knows",
    "vocabulary": "Where the pieces come from",
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Three sentences, but only two [SEP]": {"text": "Owls hunt. Mice hide.", "pair": "Night falls.", "token": 7},
    "Scale by 1/√d, and the token fades away": {"view": "vectors", "scale": "inverse-sqrt"},
    "One row for both kinds of “bank”": {"view": "neighbours", "text": "The bank is by the river bank.", "token": 2},
}


def _with_the_model(view: View, which: str, text: str, pair: str) -> None:
    model = current_model(view)
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    if which == "cuts":
        return views.cuts(view, model, encoded)
    usual = telling_token(encoded, broken=which == "pieces")
    token = selection.position(view, "token", encoded.tokens, usual)
    shows = {"pieces": views.pieces, "vectors": views.vectors, "neighbours": views.nearest}
    return shows[which](view, model, encoded, usual if token is None else token)


def show(view: View) -> None:
    text, pair = sentence_pair(view, BEES)
    which = view.choices("View", "view", VIEWS)
    view.try_this(EXPERIMENTS)
    view.explain(view.prose[f"Above {which}"])
    refuse_if_too_long(text, pair)
    if which == "vocabulary":
        views.vocabulary(view, text, pair)
    else:
        _with_the_model(view, which, text, pair)
    view.heading(WHY[which])
    view.explain(view.prose[WHY[which]])


PAGE = Page(
    "How does text become numbers?",
    show,
    settings="view scale centred corpus size",
    model_settings="dimension",
    resumes="corpus",
    samples="view=cuts view=vectors view=neighbours view=vocabulary",
    place="tokens vectors",
    checks=CHECKS,
)
