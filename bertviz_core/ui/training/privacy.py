"""The teacher owns the students' runs too. Their names can hold any text, so a projector shows none without leave."""

from bertviz_core.server.runs import access
from bertviz_core.training.job import Job
from bertviz_core.ui.view import View

LEAVE = "shows visitors' runs"  # in the page's memory


def withheld_runs(view: View) -> set[str]:
    """The ids of the runs that this view may neither list nor call by their names."""
    is_public = view.screen.offline or (view.settings.flag("present") and not view.memory.get(LEAVE))
    return access(view.caller).visitors_runs() if is_public else set()


def listed_runs(view: View) -> list[Job]:
    """For a menu or a table, newest first."""
    withheld = withheld_runs(view)
    return [job for job in access(view.caller).own() if job.id not in withheld]
