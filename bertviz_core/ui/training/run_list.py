"""The user's earlier runs, to open, compare and load again."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from bertviz_core.errors import RunError
from bertviz_core.server.runs import access
from bertviz_core.text.files.decoding import File
from bertviz_core.training.job import TrainingJob, started_at
from bertviz_core.ui.training.launch import MAX_SHOWN_RUNS, restore_recipe, show_runs
from bertviz_core.ui.training.privacy import SHOW_VISITOR_RUNS, hidden_run_ids, listed_runs
from bertviz_core.ui.training.readings import baseline, percentage
from bertviz_core.ui.view import View


def _row(job: TrainingJob) -> dict[str, object]:
    run = job.run
    scores = {
        score["label"]: f"{percentage(run.frames[-1]['metrics'][score['key']], 1)} (baseline {baseline(score)})"
        for score in (run.legend["scores"][:2] if run.frames else [])
    }
    return {"Run": job.name, "Steps": f"{run.step:,} of {run.recipe.steps:,}", "State": job.status, **scores}


def run_list(view: View, tasks: Sequence[str], shown: Sequence[TrainingJob]) -> None:
    run_access, withheld = access(view.caller), hidden_run_ids(view)
    runs = [job for job in listed_runs(view) if job.run.recipe.task in tasks]
    ids = [job.id for job in shown if not job.recorded]

    def show(run_id: str, beside: Sequence[str] = ()) -> None:
        show_runs(view.settings, view.memory, [*beside, run_id])
        if not beside:
            restore_recipe(view.settings, run_access.open(run_id))

    def load(files: Sequence[File]) -> None:
        for _, zipped in files:
            if (job := run_access.add(zipped)).run.recipe.task not in tasks:
                raise RunError(f"That is a “{job.run.recipe.task}” run. It was loaded, and is on that task's page.")
            show(job.id)

    def menu(label: str, among: Sequence[TrainingJob], beside: Sequence[str]) -> None:
        choices = {"": label} | {job.id: job.name for job in among}
        options = {"choices": choices, "width": 380, "label_visibility": "collapsed"}
        view.control("menu", label, f"run_{len(beside)}", "", partial(show, beside=beside), **options)

    view.heading("Your runs")
    with view.group():
        if runs:
            view.table("Your runs", pd.DataFrame(map(_row, runs)), height=min(38 + 35 * len(runs), 250))
        else:
            view.caption("Each run that you train is kept here.")
        for run_id, reason in run_access.damaged().items():
            if run_id in withheld:
                continue
            with view.row():
                view.notice(f"The run of {started_at(run_id)} is damaged. {reason}", "warning")
                view.action(
                    "Delete the damaged run", partial(run_access.delete_damaged, run_id), key=f"delete {run_id}"
                )
    with view.row():
        with view.popover("Load a run"):
            limit = run_access.upload_limits.file // 10**6
            view.control("upload", "A zip that Download made", "run_zip", [], load, type="zip", max_upload_size=limit)
        if runs:
            menu("Open a run in the player…", runs, [])
        if 0 < len(ids) < MAX_SHOWN_RUNS and (others := [job for job in runs if job.id not in ids]):
            menu("Compare it with…", others, ids)
        if any(job.id in withheld and job.run.recipe.task in tasks for job in run_access.own_runs()):
            hint = "They choose their runs' names, and the room will read them."
            view.action(
                "Show the students’ runs too", partial(view.memory.update, {SHOW_VISITOR_RUNS: True}), tooltip=hint
            )
