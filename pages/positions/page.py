"""Lesson 2: why a Transformer needs position vectors, and two ways to make them."""

from bertviz_core.ui import controls
from bertviz_core.ui.lesson import try_this
from bertviz_core.ui.page import title
from bertviz_core.ui.positions.shuffle import show_shuffle
from bertviz_core.ui.positions.tables import show_tables

VIEWS = {
    "shuffle": "Shuffle the words",
    "table": "The table",
    "waves": "Waves",
    "similarity": "Similarity",
    "rotation": "Shift as rotation",
}

title("How does the model know word order?")
view = controls.buttons("Part", "view", VIEWS, label_visibility="collapsed")
if view == "shuffle":
    show_shuffle()
else:
    show_tables(view)

try_this(
    {
        "Switch positions on, and order matters": {"positions": True},
        "Use the tutorials' formula, and the circle breaks": {"view": "rotation", "unpaired": True},
        "Compare all 512 positions": {"view": "similarity", "length": 512},
    }
)
