"""Lesson 2: why a Transformer needs position vectors, and two ways to make them."""

from bertviz_core.text.example import Example
from bertviz_core.ui.page import Page
from bertviz_core.ui.sentences import sentence_pair
from bertviz_core.ui.view import View
from pages.positions import tables
from pages.positions.checks import BITES, CHECKS, REVERSING_SEED
from pages.positions.clocks import clocks
from pages.positions.shuffle import shuffle

CHASE = Example("The chase", "The dog chased the cat up a tree.")
VIEWS = {
    "shuffle": "1 Shuffle",
    "clocks": "2 Why waves",
    "table": "3 The table",
    "waves": "4 Its waves",
    "similarity": "5 Similarity",
    "rotation": "6 Rotation",
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Let the man bite the dog": {"text": BITES, "seed": REVERSING_SEED},
    "Switch positions on, and order matters": {"positions": True},
    "Use the tutorials' formula, and the circle breaks": {"view": "rotation", "unpaired": True},
    "Compare all 512 positions": {"view": "similarity", "length": 512},
}


def show(view: View) -> None:
    view.try_this(EXPERIMENTS)
    above, which = view.group(), view.settings.choice("view", list(VIEWS))
    with (row := view.row(align="center" if which == "shuffle" else "bottom")):
        view.choices("View", "view", VIEWS)
        view.spacer()
    if which == "clocks":
        return clocks(view, row)
    if which != "shuffle":
        return tables.show(view, which, row)
    with above:
        text, pair = sentence_pair(view, CHASE)
    return shuffle(view, text, pair, row)


PAGE = Page(
    "How does the model know word order?",
    show,
    settings="view positions seed length width base position dimension shift unpaired",
    samples="view=clocks view=table view=waves view=similarity view=rotation",
    place="vectors",
    checks=CHECKS,
)
