"""Asks the owner what a checkpoint's files do not say. Each answer becomes part of the model's name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.checkpoints.names import ModelName, split_labels
from bertviz_core.errors import quoted
from bertviz_core.model.config import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from bertviz_core.server.model_store import ModelLoad
from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import View
from bertviz_core.wording import counted

SwitchModel = Callable[..., None]  # to a model by its name; with again=True it is read anew

MULTI_OUTPUT_PROBLEM_TYPES = {
    "One label is right (softmax)": SINGLE_LABEL,
    "Any number of labels (sigmoid)": MULTI_LABEL,
    "Scores (regression)": REGRESSION,
}
SINGLE_OUTPUT_PROBLEM_TYPES = {"A probability (sigmoid)": MULTI_LABEL, "A score (regression)": REGRESSION}


def ask_model_or_adapter(view: View, load: ModelLoad, switch: SwitchModel) -> None:
    name = ModelName.parse(load.name)
    holds = "holds both a whole model and a LoRA adapter, which may answer differently"
    view.notice(f"{quoted(name.title)} {holds}. Which do you want to open?", "warning")
    with view.row():
        for label, use in {"The whole model": "model", "The adapter, on its base": "adapter"}.items():
            view.add(Button(f"use {use}", label, partial(switch, str(replace(name, use=use)))))


def ask_for_problem_type(view: View, load: ModelLoad, outputs: int, switch: SwitchModel) -> None:
    name, settings, memory = ModelName.parse(load.name), view.settings, view.memory
    typed = f"typed labels of {name.model}"

    def answer(problem_type: str) -> None:
        labels = split_labels(memory.get(typed, ",".join(name.labels)))
        if labels and not len(labels) == len(set(labels) - {""}) == outputs:
            settings.change()
            settings.notify(
                f"It has {counted(outputs, 'output')}. Give each a name of its own, or leave the box empty."
            )
        else:
            switch(str(replace(name, problem_type=problem_type, labels=labels)))

    view.notice(
        f"{quoted(name.title)} is a LoRA adapter with a classifier of its own, which has {counted(outputs, 'output')}. "
        "PEFT saves neither their names nor how they were trained. What do they mean?",
        "warning",
    )
    shown, label = memory.get(typed, ", ".join(name.labels)), "Their names, in order (optional)"
    view.control(
        "line", label, "output_labels", shown, partial(memory.__setitem__, typed), placeholder="with commas between"
    )
    with view.row():
        for label, problem_type in (MULTI_OUTPUT_PROBLEM_TYPES if outputs > 1 else SINGLE_OUTPUT_PROBLEM_TYPES).items():
            view.add(Button(problem_type, label, partial(answer, problem_type)))


def ask_for_tokenizer(view: View, load: ModelLoad, setting: str, switch: SwitchModel) -> None:
    name, memory = ModelName.parse(load.name), view.memory

    def use(lender: str = "") -> None:
        memory["typed tokenizer"] = lender = (lender or memory.get("typed tokenizer", "")).strip().strip("\"'")
        if lender:
            switch(str(replace(name, tokenizer=lender)), again=True)

    question = f"{quoted(name.model)} was saved without its tokenizer. Which model was it trained from?"
    view.notice(load.error if name.tokenizer else question, "error" if name.tokenizer else "warning")
    with view.row(align="bottom"):
        typed, hint = memory.get("typed tokenizer", name.tokenizer), f"such as {DEFAULT_MODEL}"
        view.control("line", "That model's hub id or folder", f"{setting}_tokenizer", typed, use, placeholder=hint)
        view.add(Button("use tokenizer", "Use its tokenizer", use, "primary"))
        # It may have been saved into the folder since.
        view.add(Button("Try again", "Try again", partial(switch, str(replace(name, tokenizer="")))))
