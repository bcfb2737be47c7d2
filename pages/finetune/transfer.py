"""What is kept from pre-training and what is new, counted on the chosen model."""

from dataclasses import asdict

import pandas as pd

from bertviz_core.text.reviews import built_in_reviews
from bertviz_core.training.tasks.finetune import FinetuneTask, set_trainable
from bertviz_core.ui.lesson import show_prose
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.picker import current_model
from pages.finetune.figures import transfer_diagram
from pages.finetune.readings import read_transfer
from pages.finetune.transfer_plan import plan_transfer

WEIGHTS = {"all": "All weights", "frozen": "Frozen encoder", "random": "From random"}


def show_transfer(view: View, base: str, weights: str) -> None:
    model = current_model(view, "base", default=base)
    view.about["model"] = view.about.pop("second model")
    labels = tuple(sorted({label for _, label in built_in_reviews()}))
    transfer = view.compute(plan_transfer, model, labels, weights)
    left, right = view.columns(3, 2)
    with left:
        title = "What fine-tuning keeps, and what is new"
        view.chart(transfer_diagram(transfer, model.config.layers, view.palette), "kept", title)
    with right:
        view.explain(view.prose["The swap"])
        view.explain(view.prose[WEIGHTS[weights]])
    view.read(read_transfer(transfer, model.config.width, len(labels)))
    view.data(title, pd.DataFrame(map(asdict, transfer.after)))
    view.data("The pre-trained model", pd.DataFrame(transfer.before.items(), columns=["name", "weights"]))
    show_prose(view, "Why so little has to be new")
    view.code(FinetuneTask.with_new_head, set_trainable)
