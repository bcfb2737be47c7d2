"""From typed text to the vectors that enter the first layer."""

from bertviz_core.analysis.pretokenization import longest_word_token
from bertviz_core.api import Model
from bertviz_core.server.permissions import get_model
from bertviz_core.text.example import Example
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import selection
from bertviz_core.ui.widgets.picker import chosen_name, current_model
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair, text_notices
from pages.tokens import views
from pages.tokens.checks import CHECKS
from pages.tokens.tokenization import algorithm

BEES = Example("Bees", "Unflappable Zoë keeps bees.", "She isn't stung!")
EXPLANATIONS = {  # the section of prose.md that stands under each view
    "pieces": "From your text to a row of ids",
    "cuts": "Why not whole words, and why not letters?",
    "vectors": "Why an id is not enough",
    "neighbours": "What an embedding knows",
    "vocabulary": "Where the subwords come from",
}
TWO_SEPARATORS = "Three sentences, but only two [SEP]"
EXPERIMENTS: dict[str, dict[str, object]] = {
    TWO_SEPARATORS: {"text": "Owls hunt. Mice hide.", "pair": "Night falls.", "token": 7},
    "Make up a word: how is it cut?": {"text": "The snorkelwright was unflummoxed."},
    "One row for both kinds of “bank”": {"view": "neighbours", "text": "The bank is by the river bank.", "token": 2},
}


def _try_this(view: View) -> None:
    """Leave out the experiments that do not apply to the model, if it is loaded already."""
    opening, applies = get_model(view.caller, chosen_name(view)), {}
    if opening and (model := opening.model):
        applies = {TWO_SEPARATORS: model.tokenizer.special.separator == "[SEP]"}
    view.try_this({label: changes for label, changes in EXPERIMENTS.items() if applies.get(label, True)})


def _differences_from_bert(model: Model, view_name: str) -> list[str]:
    """The sections of prose.md that say where this model departs from the BERT of the lesson."""
    tokenizer, config = model.tokenizer, model.config
    sections_by_view = {
        "pieces": {
            "Spaces in pieces": tokenizer.sentence_piece,
            "Spaces in bytes": tokenizer.byte_level,
            "Cut by merging": algorithm(tokenizer) in ("bytes", "pairs"),
            "Cut by likelihood": algorithm(tokenizer) == "unigram",
            "Marks": tokenizer.sentence_piece or tokenizer.byte_level,
        },
        "vectors": {
            "No position embeddings": config.positions != "learned",
            "Embedding projection": config.embedding_width != config.width,
        },
    }
    return [section for section, applies in sections_by_view.get(view_name, {}).items() if applies]


def _show_model_view(view: View, model: Model, view_name: str, text: str, pair: str) -> None:
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(view, model, encoded)
    if view_name == "cuts":
        return views.show_granularities(view, model, encoded)
    default = longest_word_token(encoded, split=view_name == "pieces")
    token = selection.selected_position(view, "token", encoded.tokens, default)
    shows = {"pieces": views.show_tokenization, "vectors": views.show_embeddings, "neighbours": views.show_neighbours}
    return shows[view_name](view, model, encoded, default if token is None else token)


def show(view: View) -> None:
    text, pair = sentence_pair(view, BEES)
    view_name = choose_view(view, "tokens")
    view.explain(view.prose[f"Above {view_name}"])
    refuse_if_too_long(text, pair)
    model = None if view_name == "vocabulary" else current_model(view)
    _try_this(view)
    if model is None:
        views.show_vocabulary(view, text, pair)
    else:
        _show_model_view(view, model, view_name, text, pair)
    if model and (sections := _differences_from_bert(model, view_name)):
        view.heading("How this model differs from BERT")
        view.explain("\n\n".join(view.prose[section] for section in sections))
    show_prose(view, EXPLANATIONS[view_name])


PAGE = Page(
    "How does text become numbers?",
    show,
    settings="view scale centred corpus size",
    model_settings="dimension",
    resumed_settings="corpus",
    sample_queries="view=cuts view=vectors view=neighbours view=vocabulary",
    minimap="tokens vectors",
    checks=CHECKS,
)
