"""The server's one set of jobs, and the route from which the player fetches their frames."""

import time
from bisect import bisect_right
from functools import cache

from starlette.requests import Request
from starlette.responses import JSONResponse

from bertviz_core.checkpoints.home import runs_folder
from bertviz_core.errors import RunError
from bertviz_core.server import host, identity, internals
from bertviz_core.server.identity import Caller
from bertviz_core.training.access import Access, ClassAccess
from bertviz_core.training.jobs import Jobs

CLASS_NICENESS = 10


@cache
def jobs() -> Jobs:
    niceness = CLASS_NICENESS * host.is_class()
    return Jobs(runs_folder(), host.device_name(), is_present=internals.is_open, niceness=niceness)


def access(caller: Caller) -> Access:
    """The caller's way to the runs. It knows whose they are, and enforces the limits."""
    return Access(jobs()) if caller.teaches else ClassAccess(jobs(), caller.name, sees_hosts_runs=host.is_class())


def frames(request: Request) -> JSONResponse:
    """A run's status, and its frames after step `after`. Asking also tells the job that someone is watching."""
    rights = access(Caller(request.headers[identity.HEADER]))
    try:
        job, after = rights.open(request.path_params["run"]), int(request.query_params.get("after", -1))
    except (RunError, ValueError):
        return JSONResponse({"status": "stopped", "gone": True, "first": 0, "frames": []}, 404)
    job.watched_at = time.monotonic()
    status, working = job.status, job.working  # the status first: "finished" must not come with too few frames
    legend, known = rights.history(job)
    first = bisect_right(known, after, key=lambda frame: frame["step"])
    if first and known[first - 1]["step"] != after:  # the browser has frames that were lost with a worker
        first = 0
    news = {"status": status, "place": jobs().place(job), "doing": working.doing, "seconds_left": working.seconds_left}
    history = {"steps": job.run.recipe.steps, "legend": legend, "first": first, "frames": known[first:]}
    news["blew_up"] = job.run.blew_up
    return JSONResponse(news | history, headers={"Cache-Control": "no-store"})  # it differs by who asks
