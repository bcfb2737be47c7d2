"""Earlier runs side by side, to open, compare, download and load again."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bertviz_core.errors import RunError
from bertviz_core.training.job import Job
from bertviz_core.ui.training.launch import MOST_SHOWN, guarded, show_runs
from bertviz_core.ui.training.player import download_button
from bertviz_core.ui.training.service import access, own_runs
from bertviz_core.ui.uploads import release


def _row(job: Job) -> dict[str, object]:
    run = job.run
    metrics = run.frames[-1]["metrics"] if run.frames else {}
    scores = {
        score["label"]: f"{metrics[score['key']]:.1%} (baseline {score['baseline']:.0%})"
        for score in run.legend.get("scores", [])[:2]
        if metrics
    }
    return {"Run": job.name, "Steps": f"{run.step:,} of {run.recipe.steps:,}", "State": job.status, **scores}


def shelf(tasks: Sequence[str], shown: Sequence[Job]) -> None:
    runs = [job for job in own_runs() if job.run.recipe.task in tasks]

    def load() -> None:
        if isinstance(file := st.session_state[upload_key], UploadedFile):
            release(file)
            st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1  # a new key empties the box
            job = access().add(file.getvalue())
            if job.run.recipe.task not in tasks:
                raise RunError(f"That is a “{job.run.recipe.task}” run. It was loaded, and is on that task's page.")
            show_runs([job])

    def delete() -> None:
        for job in picked:
            access().delete(job)
        show_runs([job for job in shown if job not in picked and not job.recorded])

    st.subheader("Your runs", anchor=False)
    picked: list[Job] = []
    if runs:
        table = pd.DataFrame(map(_row, runs))
        key = f"shelf_{hash(tuple(runs))}"  # a selection counts rows, so it must not outlive them
        rows = st.dataframe(
            table, hide_index=True, on_select="rerun", key=key, height=min(38 + 35 * len(runs), 250), placeholder=""
        )
        picked = [runs[row] for row in rows["selection"]["rows"]]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if runs:
            label = "Compare in the player" if len(picked) > 1 else "Open in the player"
            st.button(label, on_click=show_runs, args=(picked,), disabled=not 0 < len(picked) <= MOST_SHOWN)
            if len(picked) == 1:
                download_button(picked[0], "Download")
            with st.popover("Delete", disabled=not picked):
                st.button(f"Delete {len(picked)} for good", on_click=guarded(delete))
        with st.popover("Load a run"):
            upload_key = f"run_upload_{st.session_state.get('uploads', 0)}"
            megabytes = access().upload_limits.file // 10**6
            st.file_uploader(
                "A zip that Download made", "zip", key=upload_key, on_change=guarded(load), max_upload_size=megabytes
            )
        st.caption(
            f"Tick up to {MOST_SHOWN} rows to compare them." if runs else "Each run that you train is kept here."
        )
