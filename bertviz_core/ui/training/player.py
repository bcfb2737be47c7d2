"""The player, which shows runs as they train and replays them afterwards, and what can be done with a run."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import streamlit as st

from bertviz_core.training.job import Job
from bertviz_core.ui import state
from bertviz_core.ui.browser import WEB, component
from bertviz_core.ui.lesson import link_to
from bertviz_core.ui.picker import may_use
from bertviz_core.ui.safe import literal, notice
from bertviz_core.ui.training.launch import guarded, most_steps, show_runs
from bertviz_core.ui.training.readings import different_tests
from bertviz_core.ui.training.service import access
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT


def player(shown: Sequence[Job], points_first: bool = False) -> None:
    """The page runs again when a run ends, so that what comes below the player is about its latest weights."""

    def obey() -> None:
        order = st.session_state["player"]["order"]
        for job in shown:
            if order == "pause":
                access().pause(job)
            elif order in ("resume", "step") and not job.run.finished:
                every = job.run.recipe.frame_every
                access().resume(job, (job.run.step // every + 1) * every if order == "step" else None)

    # Taken first: a run that ends from here on makes the browser ask for the page again.
    runs = [
        {"id": job.id, "title": job.run.recipe.title, "active": job.active, "steers": access().steers(job)}
        for job in shown
    ]
    warning = different_tests(shown)
    with st.container(key="text_notices"):
        for job in shown:
            if job.run.problem:
                notice(f"{job.run.recipe.title}: {job.run.problem}", "error")
        if warning:
            notice(warning, "warning")
    data = {
        "runs": runs,
        "same_test": not warning,
        "focus": state.text("score"),
        "autoplay": st.session_state.get("autoplay", False) and not state.current().just_arrived,
        "started": st.session_state.get("plays", 0),
        "points_first": points_first,
        "palettes": {"light": asdict(LIGHT), "dark": asdict(DARK)},
        "asked": time.time(),  # new on every run, so that the player asks for news
    }
    mount = component("player", assets.text(WEB / "player.css"))
    mount(key="player", data=data, on_order_change=guarded(obey), on_settled_change=lambda: None)
    _actions(shown)


def _actions(shown: Sequence[Job]) -> None:
    def train_more() -> None:
        going = [access().train_more(job, more) for job in shown]
        state.put(run=",".join(job.id for job in going))
        st.session_state["autoplay"] = False  # it plays on from the old end
        st.session_state["plays"] = st.session_state.get("plays", 0) + 1

    first = shown[0]
    more = max(1, first.run.recipe.stage(0)[1] // 2)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if first.recorded:
            st.caption(literal(f"A recording of one real run ({first.run.recipe.title}). Press Train to run your own."))
        elif not all(map(access().owns, shown)):
            private = " Its training text stays private." * (not all(map(access().reads_rows, shown)))
            st.caption(f"Someone shared this run with you: you can watch it, but not stop or change it.{private}")
        elif all(job.status == "finished" for job in shown) and first.run.recipe.steps + more <= most_steps(True):
            st.button(f"Train {more:,} steps more", on_click=guarded(train_more))
        if len(shown) > 1:
            st.button("Close them", on_click=show_runs, args=([],), help="Download each from Your runs, below.")
        elif not first.recorded:
            if owned := access().owns(first):
                download_button(first, "Download this run")
            st.button("Close it", on_click=show_runs, args=([],), help="It stays among your runs, below." * owned)
        for job in shown:
            if job.model_name and not job.active and may_use(job.model_name):
                which = f"{job.run.recipe.title}: its" if len(shown) > 1 else "This model's"
                link_to("", literal(f"{which} attention"), model=job.model_name)
    for note in dict.fromkeys(note for job in shown for note in access().history(job)[0].get("notes", [])):
        st.caption(literal(note))


def download_button(job: Job, label: str) -> None:
    st.download_button(
        label,
        partial(access().download, job),
        f"{job.run.recipe.task}-{job.id[-6:]}.zip",
        "application/zip",
        on_click="ignore",
        disabled=job.active or not job.run.frames,
        key=f"download_{label}_{job.id}",
    )
