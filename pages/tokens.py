"""Lesson 1: from typed text to the vectors that enter the first layer."""

from bertviz_core.analysis.examples import Example
from bertviz_core.analysis.pieces import telling_token
from bertviz_core.ui import controls, state
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import title
from bertviz_core.ui.picker import current_model
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair, text_notices
from bertviz_core.ui.tokens.choosing import chosen_token
from bertviz_core.ui.tokens.pieces import show_pieces
from bertviz_core.ui.tokens.vectors import show_neighbours, show_vectors
from bertviz_core.ui.tokens.vocabulary import show_vocabulary

BEES = Example("Bees", "Unflappable Zoë keeps bees.", "She isn't stung!")
VIEWS = {
    "pieces": "Text to ids",
    "vectors": "Ids to vectors",
    "neighbours": "Neighbours",
    "vocabulary": "Train a vocabulary",
}

title("How does text become numbers?")
view = controls.buttons("Part", "view", VIEWS, label_visibility="collapsed")
if state.text("pair") == BEES.pair and set(state.text("text", BEES.text).split()).isdisjoint(BEES.text.split()):
    state.put(pair=None)  # or half of our example would follow the user's own sentence through every lesson
text, pair = sentence_pair(BEES)
refuse_if_too_long(text, pair)

if view == "vocabulary":
    show_vocabulary(text, pair)
else:
    model = current_model()
    encoded = model.tokenizer.encode(text, pair, truncate=True)
    text_notices(model, encoded)
    token = chosen_token(encoded, telling_token(encoded, broken=view == "pieces"))
    {"pieces": show_pieces, "vectors": show_vectors, "neighbours": show_neighbours}[view](model, encoded, token)

try_this(
    {
        "Three sentences, but only two [SEP]": {"text": "Owls hunt. Mice hide.", "pair": "Night falls.", "token": 7},
        "Scale by 1/√d, and the token fades away": {"view": "vectors", "scale": "inverse-sqrt"},
        "One row for both kinds of “bank”": {
            "view": "neighbours",
            "text": "The bank is by the river bank.",
            "token": 2,
        },
    }
)
