"""The player, which shows runs as they train and replays them afterwards, and what can be done with a run."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from bertviz_core.server.rights import may_use
from bertviz_core.server.runs import access
from bertviz_core.training.access import Access
from bertviz_core.training.job import Job
from bertviz_core.training.recipe import Recipe
from bertviz_core.ui.layout import WEB
from bertviz_core.ui.training.launch import max_steps, play, rate_label, show_runs
from bertviz_core.ui.training.privacy import withheld_runs
from bertviz_core.ui.training.readings import different_tests
from bertviz_core.ui.training.step import is_step, offers_training
from bertviz_core.ui.view import View
from bertviz_core.viewer.palette import DARK, LIGHT
from bertviz_core.wording import counted


def titles(view: View, shown: Sequence[Job]) -> list[str]:
    """A run's own name may quote its text, so only its owner gets that. A start that all share is left out."""
    rights, withheld = access(view.caller), withheld_runs(view)
    whole = [
        job.title if job.recorded or (rights.owns(job) and job.id not in withheld) else job.run.recipe.title
        for job in shown
    ]
    starts, _, ends = zip(*(title.partition(", ") for title in whole), strict=True)
    return list(ends) if len(whole) > 1 and len(set(starts)) == 1 and all(ends) else whole


def _obey(rights: Access, ids: Sequence[str], order: object) -> None:
    for job in filter(rights.steers, map(rights.open, ids)):
        if order == "pause":
            rights.pause(job)
        elif order in ("resume", "step") and not (job.run.finished or job.run.blew_up):
            every = job.run.recipe.frame_every
            rights.resume(job, (job.run.step // every + 1) * every if order == "step" else None)


def _watched(view: View, part: str, _: object) -> None:
    if part:
        view.settings.put(part=part, ending=True)


def _saved(rights: Access, job: Job) -> dict[str, Any]:
    """For a file: what server/runs.py would answer, as a recording of the run so far."""
    status = "paused" if job.active else job.status
    legend, frames = rights.history(job)
    news = {"status": status, "steps": job.run.recipe.steps, "legend": legend, "first": 0, "frames": frames}
    return {"steers": False, "recorded": True, "saved": news | {"blew_up": job.run.blew_up}}


def player(view: View, shown: Sequence[Job], points_first: bool = False, at_start: str = "") -> None:
    """The view is made again when a run starts or stops, so that the rest of the page is about its latest weights.

    `at_start` names the part of the lesson in which a recording waits at step 0, until it is played through.
    """
    rights, named = access(view.caller), list(zip(shown, titles(view, shown), strict=True))
    # Taken first: a run that ends from here on makes the browser ask for the page again.
    runs = [
        {"id": job.id, "title": title, "steers": rights.steers(job), "recorded": job.recorded}
        | {"known": "active" if job.active else str(job.run.step)}
        for job, title in named
    ]
    if view.screen.offline:
        runs = [run | _saved(rights, job) for run, job in zip(runs, shown, strict=True)]
    with view.group():  # always there, so that the player keeps its place and its state
        for job, title in named:
            if job.run.problem:
                view.notice(f"{title}: {job.run.problem}", "error")
        if warning := different_tests(shown):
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
        "asked": 0 if view.screen.offline else time.time(),  # new in every view, so that the player asks for news
    }
    obey = partial(_obey, rights, [job.id for job in shown])
    ended = partial(_watched, view, at_start)
    view.picture(WEB / "player.js", data, "The training player", order=obey, outdated=lambda _: None, ended=ended)
    view.about["model"] = "; ".join(title + " (a recording)" * job.recorded for job, title in named)
    history = [
        {"run": title} | {name: frame[name] for name in ("step", "seconds", "loss")} | frame["metrics"]
        for job, title in named
        for frame in rights.history(job)[1]
    ]
    view.data("Training history", pd.DataFrame(history))


def run_settings(view: View, shown: Sequence[Job], choices: Callable[[Recipe], Mapping[str, str]]) -> None:
    """What the runs in the player were trained with. `choices` gives the page's own, in the words of its controls."""
    with view.group():
        for job, title in zip(shown, titles(view, shown), strict=True):
            recipe = job.run.recipe
            numbers = {"Steps": f"{recipe.steps:,}", "Learning rate": rate_label(recipe.lr), "Seed": recipe.seed}
            values = " · ".join(f"{label}: {value}" for label, value in {**choices(recipe), **numbers}.items())
            view.caption(f"Settings of {f'“{title}”' if len(shown) > 1 else 'this run'}. {values}")


def run_actions(view: View, shown: Sequence[Job]) -> None:
    rights, first, settings = access(view.caller), shown[0], view.settings
    more, close = max(1, first.run.recipe.stage(0)[1] // 2), partial(show_runs, settings, view.memory, [])

    def train_more() -> None:
        settings.put(run=",".join([rights.train_more(job, more).id for job in shown]))
        play(view, from_start=False)

    with view.group(), view.row():
        if first.recorded:
            own = " Press Train to run your own." if offers_training(view) else ""
            view.caption(f"A recording of one real run ({first.title}).{own}")
        elif not all(map(rights.owns, shown)):
            private = " Its training text stays private." * (not all(map(rights.reads_rows, shown)))
            view.caption(f"Someone shared this run with you: you can watch it, but not stop or change it.{private}")
        elif all(job.status == "finished" for job in shown) and first.run.recipe.steps + more <= max_steps(view, True):
            view.action(f"Train {counted(more, 'step')} more", train_more)
        if len(shown) == 1 and rights.owns(first) and not (is_step(view) or first.id in withheld_runs(view)):
            _owners_actions(view, rights, first)
        if len(shown) > 1 or not first.recorded:
            view.action("Close them" if len(shown) > 1 else "Close it", close)
        for job, title in zip(shown, titles(view, shown), strict=True):
            if job.model_name and not job.active and may_use(view.caller, job.model_name):
                whose = f"{title}: its" if len(shown) > 1 else "This model's"
                view.link(f"{whose} attention", "", model=job.model_name)
                if job.run.recipe.task == "finetune":
                    view.link(f"Test {title if len(shown) > 1 else 'it'} on a file", "data", tuned=job.model_name)
        for note in dict.fromkeys(note for job in shown for note in rights.history(job)[0].get("notes", [])):
            view.caption(note)


def _owners_actions(view: View, rights: Access, job: Job) -> None:
    def delete() -> None:
        rights.delete(job)
        show_runs(view.settings, view.memory, [])

    if job.active or not job.run.frames:
        view.button("Download this run", look="disabled", hint="Pause it first, or let it finish.")
    else:
        name = f"{job.run.recipe.task}-{job.id[-6:]}.zip"
        view.file("Download this run", name, "application/zip", partial(rights.download, job), button=True)
    with view.popover("Rename"):
        rename = partial(_rename, rights, job.id)
        view.control("line", "The run's name", "run_name", job.title, rename, width=300)
    with view.popover("Delete"):
        view.action("Delete it for good", delete, key=f"delete {job.id}")


def _rename(rights: Access, run_id: str, name: str) -> None:
    rights.rename(rights.open(run_id), name)
