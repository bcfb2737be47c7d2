"""The model that fine-tuning starts from."""

import streamlit as st

from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.home import TOY
from bertviz_core.ui import controls
from bertviz_core.ui.safe import notice
from bertviz_core.ui.store import STORE
from bertviz_core.ui.training.service import own_runs


def choose_base() -> str:
    own = [job for job in own_runs() if job.run.recipe.task == "pretrain" and not job.active]
    choices = {"bert-tiny": "BERT-tiny", DEFAULT_MODEL: "BERT-base", TOY: "Toy"}
    choices |= {job.model_name: job.name for job in own if job.model_name}
    return controls.menu("Start from", "base", choices, width=125 if len(choices) == 3 else 150)


def is_here(base: str) -> bool:
    """Whether training can start without a download. If not, this offers one, and names its size."""
    entry = CATALOGUE.get(base)
    if entry is None or hub.cached(entry.repo):
        return True
    slot = st.empty()
    with slot.container(horizontal=True, vertical_alignment="center"):
        notice(f"{base} is not on this computer yet. Download it, or start from the toy.")
        if not st.button(f"Download it ({entry.megabytes:,} MB)", type="primary"):
            return False
        opening = STORE.open(base)
        bar = st.progress(0.0)
        while not opening.done.wait(0.25):
            done, total = opening.download or (0, 0)
            bar.progress(min(1.0, done / total) if total else 0.0, f"{done / 1e6:,.0f} of {entry.megabytes:,} MB")
        bar.empty()
    if opening.error:
        notice(opening.error, "error")
        return False
    slot.empty()
    return True
