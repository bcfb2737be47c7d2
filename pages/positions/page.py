"""Why a Transformer must be told the order of words, and the ways to tell it.

Each subject has one file, with its arithmetic, figures, readings and views. `shuffle` and `clocks` serve every model.
The later views come from `absolute`, `rotary` or `relative`, by the model's kind of positions.
"""

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, ROPE_MODEL, TRANSLATION_MODEL
from bertviz_core.server.permissions import get_model
from bertviz_core.text.example import Example
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.lesson import choose_view, show_prose
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.view import RerunPage, View
from bertviz_core.ui.widgets.picker import chosen_name, current_model, offer_model
from bertviz_core.ui.widgets.sentences import refuse_if_too_long, sentence_pair
from pages.positions import absolute, relative, rotary
from pages.positions.checks import CHECKS, DOG_BITES_MAN, REVERSING_SEED
from pages.positions.clocks import show_clocks
from pages.positions.shuffle import show_shuffle

CHASE = Example("The chase", "The dog chased the cat up a tree.")
COMMON_VIEWS = {"shuffle": "Shuffle", "clocks": "Why sinusoids"}
VIEWS = {  # by the model's kind of positions
    "learned": LESSONS["positions"].views,
    "rotary": COMMON_VIEWS | {"table": "RoPE", "similarity": "Distance"},
    "relative": COMMON_VIEWS | {"table": "Buckets", "similarity": "Position bias"},
}
FALLBACK_VIEWS = {"waves": "table", "rotation": "similarity"}  # for the views that only a learned table has
SWITCH_LABELS = {"learned": "Position embeddings", "rotary": "Apply RoPE", "relative": "Add the position bias"}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Let the man bite the dog": {"text": DOG_BITES_MAN, "seed": REVERSING_SEED},
    "Switch positions on, and order matters": {"positions": True},
}
EXPERIMENTS_BY_KIND: dict[str, dict[str, dict[str, object]]] = {
    "learned": {
        "Compare all 512 positions": {"view": "similarity", "length": 512},
    },
    "rotary": {"Go to position 500, and watch the slow hands": {"view": "table", "position": 500}},
    "relative": {},
}
EXAMPLE_MODELS = {
    "learned": (DEFAULT_MODEL, "See a learned table in BERT"),
    "rotary": (ROPE_MODEL, "See RoPE in ModernBERT"),
    "relative": (TRANSLATION_MODEL, "See relative positions in T5"),
}


def _position_kind(view: View) -> str:
    """The model's kind of positions, without waiting: until it is open, the page is laid out for BERT's."""
    opening = get_model(view.caller, chosen_name(view))
    return opening.model.config.positions if opening and opening.model else "learned"


def _offer_other_kinds(view: View, kind: str) -> None:
    show_prose(view, "Three ways to tell a model the order")
    with view.row():
        for other, (name, label) in EXAMPLE_MODELS.items():
            if other != kind:
                offer_model(view, name, label)


def _show_model_view(view: View, kind: str, view_name: str, above: Box, row: Box) -> None:
    text = pair = ""
    if view_name == "shuffle" or (kind, view_name) == ("rotary", "similarity"):
        with above:
            text, pair = sentence_pair(view, CHASE)
        refuse_if_too_long(text, pair)
    model = current_model(view)
    if model.config.positions != kind:
        raise RerunPage
    match kind, view_name:
        case _, "shuffle":
            return show_shuffle(
                view, model, text, pair, SWITCH_LABELS[kind] if model.is_native else "Use positions", row
            )
        case "learned", _:
            absolute.show_tables(view, model, view_name, row)
        case "rotary", "table":
            rotary.show_frequencies(view, model, row)
        case "rotary", _:
            rotary.show_scores(view, model, text, pair, row)
        case "relative", "table":
            relative.show_buckets(view, model)
        case _:
            relative.show_biases(view, model, row)
    return _offer_other_kinds(view, kind)


def show(view: View) -> None:
    kind = _position_kind(view)
    view.try_this(EXPERIMENTS | EXPERIMENTS_BY_KIND[kind])
    above, view_name = view.group(), view.settings.choice("view", list(VIEWS["learned"]))
    if view_name not in VIEWS[kind]:
        view.settings.put(view=(view_name := FALLBACK_VIEWS[view_name]))
    with (row := view.row(align="center" if view_name == "shuffle" else "bottom")):
        choose_view(view, "positions", VIEWS[kind])
        view.spacer()
    if view_name == "clocks":
        show_clocks(view, row)
    else:
        _show_model_view(view, kind, view_name, above, row)


PAGE = Page(
    "How does the model know word order?",
    show,
    settings="view positions seed length width base position dimension shift unpaired target",
    sample_queries="view=clocks view=table view=waves view=similarity view=rotation",
    minimap="vectors",
    checks=CHECKS,
)
