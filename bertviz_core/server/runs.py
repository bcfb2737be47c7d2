"""The server's training jobs, and the route from which the player fetches their frames."""

import time
from bisect import bisect_right
from functools import cache

from starlette.requests import Request
from starlette.responses import JSONResponse

from bertviz_core import streamlit_internals
from bertviz_core.checkpoints.home import runs_folder
from bertviz_core.errors import RunError
from bertviz_core.server import host, identity
from bertviz_core.server.identity import Caller
from bertviz_core.training.access import RunAccess, VisitorRunAccess
from bertviz_core.training.scheduler import JobScheduler

CLASS_NICENESS = 10


@cache
def jobs() -> JobScheduler:
    niceness = CLASS_NICENESS if host.is_class() else 0
    return JobScheduler(
        runs_folder(), host.device_name(), is_present=streamlit_internals.is_tab_open, niceness=niceness
    )


def access(caller: Caller) -> RunAccess:
    """The runs as this caller may see and use them, with the limits enforced."""
    return (
        RunAccess(jobs())
        if caller.can_teach
        else VisitorRunAccess(jobs(), caller.name, sees_hosts_runs=host.is_class())
    )


def frames(request: Request) -> JSONResponse:
    """A run's status, and its frames after step `after`. Asking also tells the job that someone is watching."""
    rights = access(Caller(request.headers[identity.CALLER_HEADER]))
    try:
        job, after = rights.open(request.path_params["run"]), int(request.query_params.get("after", -1))
    except (RunError, ValueError):
        return JSONResponse({"status": "stopped", "gone": True, "first": 0, "frames": []}, 404)
    job.watched_at = time.monotonic()
    status, working = job.status, job.leader_or_self  # the status first: "finished" must not come with too few frames
    legend, known = rights.history(job)
    first = bisect_right(known, after, key=lambda frame: frame["step"])
    if first and known[first - 1]["step"] != after:  # the browser has frames that were lost with a worker
        first = 0
    state = {
        "status": status,
        "place": jobs().queue_position(job),
        "doing": working.activity,
        "seconds_left": working.seconds_left,
    }
    history = {"steps": job.run.recipe.steps, "legend": legend, "first": first, "frames": known[first:]}
    state["blew_up"] = job.run.diverged
    return JSONResponse(state | history, headers={"Cache-Control": "no-store"})  # it differs by who asks
