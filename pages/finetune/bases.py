"""The model that fine-tuning starts from."""

import streamlit as st

from bertviz_core.checkpoints import hub
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.home import TOY
from bertviz_core.ui import classroom, controls
from bertviz_core.ui.picker import may_use, open_model, wait_for
from bertviz_core.ui.safe import notice
from bertviz_core.ui.training.service import own_runs


def choose_base() -> str:
    own = [job for job in own_runs() if job.run.recipe.task == "pretrain" and not job.active]
    choices = {"bert-tiny": "BERT-tiny", DEFAULT_MODEL: "BERT-base", TOY: "Toy"}
    if not classroom.caller().is_owner:  # BERT-base is too large for a visitor to train
        choices = {name: label for name, label in choices.items() if name != DEFAULT_MODEL and may_use(name)}
    choices |= {job.model_name: job.name for job in own if job.model_name}
    return controls.menu("Start from", "base", choices, width=125 if not own else 150)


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
        if (opening := open_model(base)) is None:
            return False
        wait_for(opening)
    if opening.error:
        notice(opening.error, "error")
        return False
    slot.empty()
    return True
