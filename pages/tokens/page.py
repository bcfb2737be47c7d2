"""Lesson 1: from typed text to the vectors that enter the first layer."""

from bertviz_core.analysis.pieces import telling_token
from bertviz_core.text.example import Example
from bertviz_core.ui import selection
from bertviz_core.ui.page import Page
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.view import View
from pages.tokens import views

BEES = Example("Bees", "Unflappable Zoë keeps bees.", "She isn't stung!")
VIEWS = {
    "pieces": "Text to ids",
    "vectors": "Ids to vectors",
    "neighbours": "Neighbours",
    "vocabulary": "Train a vocabulary",
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Three sentences, but only two [SEP]": {"text": "Owls hunt. Mice hide.", "pair": "Night falls.", "token": 7},
    "Scale by 1/√d, and the token fades away": {"view": "vectors", "scale": "inverse-sqrt"},
    "One row for both kinds of “bank”": {"view": "neighbours", "text": "The bank is by the river bank.", "token": 2},
}


def show(view: View) -> None:
    text, pair = sentence_pair(view, BEES)
    which = view.choices("View", "view", VIEWS)
    view.try_this(EXPERIMENTS)
    refuse_if_too_long(text, pair)
    if which == "vocabulary":
        return views.vocabulary(view, text, pair)

    model = current_model(view)
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    usual = telling_token(encoded, broken=which == "pieces")
    token = selection.position(view, "token", encoded.tokens, usual)
    shows = {"pieces": views.pieces, "vectors": views.vectors, "neighbours": views.nearest}
    return shows[which](view, model, encoded, usual if token is None else token)


PAGE = Page(
    "How does text become numbers?",
    show,
    settings="view scale centred corpus size",
    model_settings="dimension",
    resumes="corpus",
    samples="view=vectors view=neighbours view=vocabulary",
)
