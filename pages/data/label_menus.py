"""What only the user can say about a file's labels: which of the model's each one means."""

import json
from collections.abc import Mapping

from bertviz_core.analysis.evaluation.targets import class_names
from bertviz_core.api import Model
from bertviz_core.text.files.column_roles import NONE
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError, describe_numbering
from bertviz_core.ui.settings import range_parser
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.file_menus import COLUMN_SETTINGS, UNSET, chosen_label_map, label_map_menus

LABEL_SETTINGS = ("meanings", "first", "against_meanings", "against_first")
LIST_SETTINGS = ("chosen", "page", "second_page", "row", "edited", "edited_pair")
FILE_SETTINGS = (*COLUMN_SETTINGS, *LABEL_SETTINGS, *LIST_SETTINGS, "search", "mistakes", "threshold")
TRAIN = "train_"  # starts the names of the settings that say how the training file is read
TRAINING_LABEL_SETTINGS = ("train_meanings", "train_first")
TRAINING_FILE_SETTINGS = (*(TRAIN + name for name in COLUMN_SETTINGS), *TRAINING_LABEL_SETTINGS, "train_search")
MAX_MENUS = 12


def chosen_meanings(view: View, model: Model, prefix: str) -> LabelMapping:
    """The user's mapping of labels, without entries that were made for another model's labels."""
    known = {*class_names(model.config.labels), LEFT_OUT}
    pairs = tuple((own, meant) for own, meant in chosen_label_map(view, prefix).items() if meant in known)
    return LabelMapping(pairs, view.settings.parsed(f"{prefix}first", None, range_parser(-1, 1), "-1, 0 or 1"))


def label_menus(view: View, model: Model, matched: Mapping[str, str], prefix: str) -> None:
    """A menu for each of the file's labels, showing the model's label that it stands for."""
    choices = {label: label for label in class_names(model.config.labels)} | {LEFT_OUT: "none: do not score it"}
    label_map_menus(view, dict(list(matched.items())[:MAX_MENUS]), choices, LIST_SETTINGS, prefix)


def ask_about_labels(view: View, model: Model, error: LabelsError, prefix: str, by_column: bool) -> None:
    with view.row():
        for first, meant in error.firsts.items():
            view.button(describe_numbering(meant), {f"{prefix}first": first}, "primary")
        if prefix != TRAIN:
            view.button("Go on without labels", {"label_column": NONE})
    said = dict(chosen_meanings(view, model, prefix).pairs)
    kept = list(said)[-max(0, MAX_MENUS - len(error.unclear)) :] if len(error.unclear) < MAX_MENUS else []
    asked = {own: said[own] for own in kept} | dict.fromkeys(error.unclear, UNSET)
    label_menus(view, model, dict(sorted(asked.items(), key=lambda item: (len(item[0]), item[0]))), prefix)
    if error.unclear:
        rest = json.dumps(said | dict.fromkeys(error.unclear, LEFT_OUT), ensure_ascii=False)
        what = "the columns that are" if by_column else "the rows whose labels are"
        view.button(f"Do not score {what} still unclear", {f"{prefix}meanings": rest})
