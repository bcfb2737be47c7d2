"""`bv.check`: the check under an exercise in a notebook, with the picture that /build draws."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from bertviz_core.errors import ExplorerError
from bertviz_core.exercises.catalogue import find_exercise
from bertviz_core.exercises.submission import from_cells
from bertviz_core.exercises.workbench import Workbench
from bertviz_core.export.cell import ShownView
from bertviz_core.export.notebook import show
from bertviz_core.viewer.notebook import NotebookViewer

_workbench = cache(Workbench)


def _cells_that_ran() -> list[str]:
    if not (get_ipython := getattr(sys.modules["__main__"], "get_ipython", None)):
        raise ExplorerError("bv.check works in a notebook. To check a file, run: bert-explorer check FILE")
    history = get_ipython().history_manager
    pairs = zip(history.input_hist_raw, history.input_hist_parsed, strict=True)
    return [raw if raw.startswith("%%") else parsed for raw, parsed in pairs]  # under %%time, the code became a string


def check(exercise: str, /, **settings: Any) -> ShownView | NotebookViewer:
    """Check an exercise as the cells that have run define it. `settings` are hint, charts, text, layer, head, model.

    The code runs in another process, so an endless loop in it does not hang the notebook.
    """
    find_exercise(exercise)
    submission = from_cells(_cells_that_ran(), str(Path.cwd()))
    return show(_workbench().check(submission), exercise=exercise, **settings)
