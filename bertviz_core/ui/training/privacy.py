"""The teacher owns the students' runs too. Their names can hold any text, so a projector shows them only on request."""

from bertviz_core.server.runs import access
from bertviz_core.training.job import TrainingJob
from bertviz_core.ui.view import View

SHOW_VISITOR_RUNS = "shows visitors' runs"  # in the page's memory


def hidden_run_ids(view: View) -> set[str]:
    """The ids of the runs that this view may neither list nor call by their names."""
    is_public = view.screen.offline or (view.settings.flag("present") and not view.memory.get(SHOW_VISITOR_RUNS))
    return access(view.caller).visitor_run_ids() if is_public else set()


def listed_runs(view: View) -> list[TrainingJob]:
    """For a menu or a table, newest first."""
    withheld = hidden_run_ids(view)
    return [job for job in access(view.caller).own_runs() if job.id not in withheld]
