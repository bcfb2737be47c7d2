"""The player, which shows runs as they train and replays them afterwards, and what can be done with a run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.server.permissions import may_use
from bertviz_core.server.runs import access
from bertviz_core.training.access import RunAccess
from bertviz_core.training.job import TrainingJob
from bertviz_core.training.recipe import Recipe
from bertviz_core.ui.training.deck_step import is_deck_step, offers_training
from bertviz_core.ui.training.launch import format_lr, max_steps, play, show_runs
from bertviz_core.ui.training.privacy import hidden_run_ids
from bertviz_core.ui.training.readings import held_out_warning
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import counted

WEB = Path(__file__).with_name("web")


def run_titles(view: View, shown: Sequence[TrainingJob]) -> list[str]:
    """A run's own name may quote its text, so only its owner gets that. A prefix that all share is left out."""
    run_access, withheld = access(view.caller), hidden_run_ids(view)
    whole = [
        job.title if job.recorded or (run_access.owns(job) and job.id not in withheld) else job.run.recipe.title
        for job in shown
    ]
    starts, _, ends = zip(*(title.partition(", ") for title in whole), strict=True)
    return list(ends) if len(whole) > 1 and len(set(starts)) == 1 and all(ends) else whole


def _handle_command(run_access: RunAccess, ids: Sequence[str], command: object) -> None:
    for job in filter(run_access.can_control, map(run_access.open, ids)):
        if command == "pause":
            run_access.pause(job)
        elif command in ("resume", "step") and not (job.run.finished or job.run.diverged):
            every = job.run.recipe.frame_every
            run_access.resume(job, (job.run.step // every + 1) * every if command == "step" else None)


def _on_played_through(view: View, part: str, _: object) -> None:
    if part:
        view.settings.put(part=part, ending=True)


def _recording_json(run_access: RunAccess, job: TrainingJob) -> dict[str, Any]:
    """For an export: the run so far as a recording, in the form in which server/runs.py sends frames."""
    status = "paused" if job.active else job.status
    legend, frames = run_access.history(job)
    history = {"status": status, "steps": job.run.recipe.steps, "legend": legend, "first": 0, "frames": frames}
    return {"steers": False, "recorded": True, "saved": history | {"blew_up": job.run.diverged}}


def player(view: View, shown: Sequence[TrainingJob], points_first: bool = False, at_start: str = "") -> None:
    """The view is made again when a run starts or stops, so that the rest of the page is about its latest weights.

    `at_start` names the part of the lesson in which a recording waits at step 0, until it is played through.
    """
    run_access, named = access(view.caller), list(zip(shown, run_titles(view, shown), strict=True))
    # Read the status first: if a run ends after this, the browser sees the difference and asks for a rerun.
    runs = [
        {"id": job.id, "title": title, "steers": run_access.can_control(job), "recorded": job.recorded}
        | {"known": "active" if job.active else str(job.run.step)}
        for job, title in named
    ]
    if view.screen.offline:
        runs = [run | _recording_json(run_access, job) for run, job in zip(runs, shown, strict=True)]
    with view.group():  # always there, so that the player keeps its place and its state
        for job, title in named:
            if job.run.problem:
                view.notice(f"{title}: {job.run.problem}", "error")
        if warning := held_out_warning(shown):
            view.notice(warning, "warning")
    data = {
        "runs": runs,
        "same_test": not warning,
        "focus": view.settings.text("score"),
        "autoplay": view.memory.get("autoplay", False),
        "started": view.memory.get("plays", 0),
        "points_first": points_first,
        "at_start": bool(at_start),
        "palettes": {"light": asdict(LIGHT), "dark": asdict(DARK)},
        "asked": 0 if view.screen.offline else time.time(),  # new in every view, so that the player polls again
    }
    on_command = partial(_handle_command, run_access, [job.id for job in shown])
    ended = partial(_on_played_through, view, at_start)
    view.picture(WEB / "player.js", data, "The training player", order=on_command, outdated=lambda _: None, ended=ended)
    view.about["model"] = "; ".join(f"{title} (a recording)" if job.recorded else title for job, title in named)
    history = [
        {"run": title} | {name: frame[name] for name in ("step", "seconds", "loss")} | frame["metrics"]
        for job, title in named
        for frame in run_access.history(job)[1]
    ]
    view.data("Training history", pd.DataFrame(history))


def run_settings(view: View, shown: Sequence[TrainingJob], choices: Callable[[Recipe], Mapping[str, str]]) -> None:
    """What the runs in the player were trained with. `choices` gives the page's own, in the words of its controls."""
    with view.group():
        for job, title in zip(shown, run_titles(view, shown), strict=True):
            recipe = job.run.recipe
            numbers = {"Steps": f"{recipe.steps:,}", "Learning rate": format_lr(recipe.lr), "Seed": recipe.seed}
            values = " · ".join(f"{label}: {value}" for label, value in {**choices(recipe), **numbers}.items())
            view.caption(f"Settings of {f'“{title}”' if len(shown) > 1 else 'this run'}. {values}")


def run_actions(view: View, shown: Sequence[TrainingJob]) -> None:
    run_access, first, settings = access(view.caller), shown[0], view.settings
    more, close = max(1, first.run.recipe.stage_bounds(0)[1] // 2), partial(show_runs, settings, view.memory, [])

    def train_more() -> None:
        settings.put(run=",".join([run_access.train_more(job, more).id for job in shown]))
        play(view, from_start=False)

    with view.group(), view.row():
        if first.recorded:
            own = " Press Train to run your own." if offers_training(view) else ""
            view.caption(f"A recording of one real run ({first.title}).{own}")
        elif not all(map(run_access.owns, shown)):
            private = "" if all(map(run_access.can_read_text, shown)) else " Its training text stays private."
            view.caption(f"Someone shared this run with you: you can watch it, but not stop or change it.{private}")
        elif all(job.status == "finished" for job in shown) and first.run.recipe.steps + more <= max_steps(view, True):
            view.action(f"Train {counted(more, 'step')} more", train_more)
        if len(shown) == 1 and run_access.owns(first) and not (is_deck_step(view) or first.id in hidden_run_ids(view)):
            _owner_actions(view, run_access, first)
        if len(shown) > 1 or not first.recorded:
            view.action("Close them" if len(shown) > 1 else "Close it", close)
        for job, title in zip(shown, run_titles(view, shown), strict=True):
            if job.model_name and not job.active and may_use(view.caller, job.model_name):
                whose = f"{title}: its" if len(shown) > 1 else "This model's"
                view.link(f"{whose} attention", "", model=job.model_name)
                if job.run.recipe.task == "finetune":
                    view.link(f"Test {title if len(shown) > 1 else 'it'} on a file", "data", tuned=job.model_name)
        for note in dict.fromkeys(note for job in shown for note in run_access.history(job)[0].get("notes", [])):
            view.caption(note)


def _owner_actions(view: View, run_access: RunAccess, job: TrainingJob) -> None:
    def delete() -> None:
        run_access.delete(job)
        show_runs(view.settings, view.memory, [])

    if job.active or not job.run.frames:
        view.button("Download this run", variant="disabled", tooltip="Pause it first, or let it finish.")
    else:
        name = f"{job.run.recipe.task}-{job.id[-6:]}.zip"
        view.file("Download this run", name, "application/zip", partial(run_access.download, job), button=True)
    with view.popover("Rename"):
        rename = partial(_rename, run_access, job.id)
        view.control("line", "The run's name", "run_name", job.title, rename, width=300)
    with view.popover("Delete"):
        view.action("Delete it for good", delete, key=f"delete {job.id}")


def _rename(run_access: RunAccess, run_id: str, name: str) -> None:
    run_access.rename(run_access.open(run_id), name)
