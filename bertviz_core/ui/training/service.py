"""The server's one set of jobs, and the route from which the player fetches their frames."""

import time
from bisect import bisect_right
from functools import cache

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from streamlit import runtime

from bertviz_core.checkpoints.home import runs_folder
from bertviz_core.errors import RunError
from bertviz_core.training.access import Access, ClassAccess
from bertviz_core.training.job import Job
from bertviz_core.training.jobs import Jobs
from bertviz_core.ui import classroom
from bertviz_core.ui.store import device_name

CLASS_NICENESS = 10


@cache
def jobs() -> Jobs:
    def is_present(session: str) -> bool:
        return runtime.exists() and runtime.get_instance().is_active_session(session)

    return Jobs(runs_folder(), device_name(), is_present=is_present, niceness=CLASS_NICENESS * classroom.is_on())


def access() -> Access:
    """The way to the runs for whoever is on the page."""
    return ClassAccess(jobs(), classroom.visitor()) if classroom.is_on() else Access(jobs())


def own_runs() -> list[Job]:
    return access().own()


def frames(request: Request) -> JSONResponse:
    """A run's status, and its frames after step `after`. Asking also tells the job that someone is watching."""
    try:
        job, after = jobs().get(request.path_params["run"]), int(request.query_params.get("after", -1))
    except (RunError, ValueError):
        return JSONResponse({"status": "stopped", "first": 0, "frames": []}, 404)
    job.watched_at = time.monotonic()
    status, run = job.status, job.run  # the status first: "finished" must not come with too few frames
    known = list(run.frames)
    first = bisect_right(known, after, key=lambda frame: frame["step"])
    if first and known[first - 1]["step"] != after:  # the browser has frames that were lost with a worker
        first = 0
    news = {"status": status, "place": jobs().place(job), "doing": job.doing, "seconds_left": job.seconds_left}
    return JSONResponse(
        news | {"steps": run.recipe.steps, "legend": run.legend, "first": first, "frames": known[first:]}
    )


FRAMES_ROUTE = Route("/runs/{run}/frames", frames)
