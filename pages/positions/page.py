"""Lesson 2: why a Transformer must be told the order of words, and the ways to tell it."""

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL, ROTARY_MODEL, TRANSLATING_MODEL
from bertviz_core.server.rights import opening_for
from bertviz_core.text.example import Example
from bertviz_core.ui.lesson import lead_on, numbered, teach
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box
from bertviz_core.ui.picker import chosen_name, current_model, offer
from bertviz_core.ui.sentences import refuse_if_too_long, sentence_pair
from bertviz_core.ui.view import Restart, View
from pages.positions import relative, rotary, tables
from pages.positions.checks import BITES, CHECKS, REVERSING_SEED
from pages.positions.clocks import clocks
from pages.positions.shuffle import shuffle

CHASE = Example("The chase", "The dog chased the cat up a tree.")
FIRST = {"shuffle": "Shuffle", "clocks": "Why waves"}
VIEWS = {  # by the model's kind of positions
    "learned": FIRST | {"table": "The table", "waves": "Its waves", "similarity": "Similarity", "rotation": "Rotation"},
    "rotary": FIRST | {"table": "Its clocks", "similarity": "Distance"},
    "relative": FIRST | {"table": "Buckets", "similarity": "Distance"},
}
STAND_INS = {"waves": "table", "rotation": "similarity"}  # for the views that only a learned table has
SWITCHES = {"learned": "Add position vectors", "rotary": "Turn by position", "relative": "Add the distance bias"}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Let the man bite the dog": {"text": BITES, "seed": REVERSING_SEED},
    "Switch positions on, and order matters": {"positions": True},
}
OWN_EXPERIMENTS: dict[str, dict[str, dict[str, object]]] = {
    "learned": {
        "Get the waves wrong, as some tutorials do": {"view": "rotation", "unpaired": True},
        "Compare all 512 positions": {"view": "similarity", "length": 512},
    },
    "rotary": {"Go to position 500, and watch the slow hands": {"view": "table", "position": 500}},
    "relative": {},
}
OFFERS = {
    "learned": (DEFAULT_MODEL, "See a learned table in BERT"),
    "rotary": (ROTARY_MODEL, "See rotary positions in ModernBERT"),
    "relative": (TRANSLATING_MODEL, "See relative positions in T5"),
}


def _kind_so_far(view: View) -> str:
    """The model's kind of positions, without waiting: until it is open, the page is laid out for BERT's."""
    opening = opening_for(view.caller, chosen_name(view))
    return opening.model.config.positions if opening and opening.model else "learned"


def _other_kinds(view: View, kind: str) -> None:
    teach(view, "Three ways to tell a model the order")
    with view.row():
        for other, (name, label) in OFFERS.items():
            if other != kind:
                offer(view, name, label)


def _with_the_model(view: View, kind: str, which: str, above: Box, row: Box) -> None:
    text = pair = ""
    if which == "shuffle" or (kind, which) == ("rotary", "similarity"):
        with above:
            text, pair = sentence_pair(view, CHASE)
        refuse_if_too_long(text, pair)
    model = current_model(view)
    if model.config.positions != kind:
        raise Restart
    match kind, which:
        case _, "shuffle":
            return shuffle(view, model, text, pair, SWITCHES[kind] if model.is_native else "Use positions", row)
        case "learned", _:
            tables.show(view, model, which, row)
        case "rotary", "table":
            rotary.speeds(view, model, row)
        case "rotary", _:
            rotary.scores(view, model, text, pair, row)
        case "relative", "table":
            relative.buckets(view, model)
        case _:
            relative.biases(view, model, row)
    return _other_kinds(view, kind)


def show(view: View) -> None:
    kind = _kind_so_far(view)
    view.try_this(EXPERIMENTS | OWN_EXPERIMENTS[kind])
    above, which = view.group(), view.settings.choice("view", list(VIEWS["learned"]))
    if which not in VIEWS[kind]:
        view.settings.put(view=(which := STAND_INS[which]))
    with (row := view.row(align="center" if which == "shuffle" else "bottom")):
        view.choices("View", "view", numbered(VIEWS[kind]))
        view.spacer()
    if which == "clocks":
        clocks(view, row)
    else:
        _with_the_model(view, kind, which, above, row)
    lead_on(view, VIEWS[kind], which)


PAGE = Page(
    "How does the model know word order?",
    show,
    settings="view positions seed length width base position dimension shift unpaired target",
    samples="view=clocks view=table view=waves view=similarity view=rotation",
    place="vectors",
    checks=CHECKS,
)
