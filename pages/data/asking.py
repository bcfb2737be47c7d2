"""What only the user can say about a file: which column is which, and what its labels mean."""

import json
from collections.abc import Mapping
from functools import partial

import pandas as pd

from bertviz_core.analysis.evaluation.labels import LEFT_OUT, LabelsError, Meanings, answers_of
from bertviz_core.api import Model
from bertviz_core.text.files.roles import NONE, Columns, Roles
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.ui.settings import within
from bertviz_core.ui.view import View

OF_THE_LABELS = ("meanings", "first", "against_meanings", "against_first")
OF_THE_LIST = ("chosen", "page", "row", "edited", "edited_pair")
OF_THE_FILE = ("text_column", "pair_column", "label_column", "header", *OF_THE_LABELS, *OF_THE_LIST)
HEADER = {"yes": "names the columns", "no": "is data"}
UNSAID, SEVERAL = "(choose one)", "one for each label"
MAX_MENUS = 12


def chosen_columns(view: View) -> Columns:
    def column(value: str) -> int | str:
        return NONE if value == NONE else within(1, MAX_COLUMNS)(value)

    def read(role: str) -> int | str | None:
        return view.settings.parsed(f"{role}_column", None, column, "a column's number")

    label, header = read("label"), view.settings.choice("header", ["auto", *HEADER])
    labels = None if label is None else () if label == NONE else (label,)
    return Columns(read("text"), read("pair"), labels, {"yes": True, "no": False}.get(header))


def column_menus(view: View, roles: Roles, preview: bool = False) -> None:
    names = {str(number): f"{number}: {name[:40]}" for number, name in enumerate(roles.preview.columns, 1)}

    def change(name: str, value: str) -> None:
        ended = [*OF_THE_LIST, *OF_THE_LABELS * (name == "label_column")]
        view.settings.change(**dict.fromkeys(ended) | {name: None if value in (UNSAID, SEVERAL) else value})

    def menu(title: str, name: str, value: str, choices: Mapping[str, str]) -> None:
        choices = ({} if value in choices else {value: value}) | dict(choices)
        view.control("menu", title, name, value, partial(change, name), choices=choices, width=170)

    pair = UNSAID if "second text" in roles.unclear and "pair_column" not in view.settings else NONE
    labels = [str(column + 1) for column in roles.labels or ()]
    label = UNSAID if roles.labels is None else SEVERAL if len(labels) > 1 else "".join(labels) or NONE
    with view.row():
        menu("Text", "text_column", UNSAID if roles.text is None else str(roles.text + 1), names)
        menu("Second text", "pair_column", pair if roles.pair is None else str(roles.pair + 1), {NONE: NONE} | names)
        menu("Label", "label_column", label, {NONE: NONE} | names)
        menu("The first row", "header", "yes" if roles.preview.has_header else "no", HEADER)
    if preview:
        view.table("The first rows", pd.DataFrame(roles.preview.rows, columns=list(names.values())))


def _said(view: View, prefix: str) -> dict[str, str]:
    def parse(value: str) -> dict[str, str]:
        said = json.loads(value[:20_000])
        if not (isinstance(said, dict) and all(isinstance(meant, str) for meant in said.values())):
            raise ValueError(value)
        return said

    return view.settings.parsed(f"{prefix}meanings", {}, parse, "a JSON object of labels")


def chosen_meanings(view: View, model: Model, prefix: str) -> Meanings:
    """What was said of another model's labels does not count."""
    known = {*answers_of(model.config.labels), LEFT_OUT}
    pairs = tuple((own, meant) for own, meant in _said(view, prefix).items() if meant in known)
    return Meanings(pairs, view.settings.parsed(f"{prefix}first", None, within(0, 1), "0 or 1"))


def label_menus(view: View, model: Model, matched: Mapping[str, str], prefix: str) -> None:
    """A menu for each of the file's labels, showing the model's label that it stands for."""
    choices = {label: label for label in answers_of(model.config.labels)} | {LEFT_OUT: "none: do not mark its rows"}

    def change(own: str, meant: str) -> None:
        said = _said(view, prefix) | {own: meant}
        view.settings.change(**dict.fromkeys(OF_THE_LIST) | {f"{prefix}meanings": json.dumps(said, ensure_ascii=False)})

    with view.row():
        for at, (own, meant) in enumerate(list(matched.items())[:MAX_MENUS]):
            with view.row(f"{prefix}meaning_{at}"):
                view.plain(f"“{own[:30]}” means" + " for B" * bool(prefix))
                offered = ({UNSAID: UNSAID} if meant == UNSAID else {}) | choices
                look = {"label_visibility": "collapsed", "width": 200, "choices": offered}
                view.control("menu", f"Meaning {at + 1}", f"{prefix}meaning_{at}", meant, partial(change, own), **look)


def ask_about_labels(view: View, model: Model, error: LabelsError, prefix: str) -> None:
    view.notice(f"{'For model B: ' * bool(prefix)}{error}", "warning")
    with view.row():
        for first in error.firsts:
            label = f"{first} is {model.config.labels[0][:30]}, {first + 1} is {model.config.labels[1][:30]}…"
            view.button(label, {f"{prefix}first": first}, "primary")
        view.button("Go on without labels", {"label_column": NONE})
    said = dict(chosen_meanings(view, model, prefix).pairs)
    kept = list(said)[-max(0, MAX_MENUS - len(error.unclear)) :] if len(error.unclear) < MAX_MENUS else []
    asked = {own: said[own] for own in kept} | dict.fromkeys(error.unclear, UNSAID)
    label_menus(view, model, dict(sorted(asked.items(), key=lambda item: (len(item[0]), item[0]))), prefix)
    if error.unclear:
        rest = json.dumps(said | dict.fromkeys(error.unclear, LEFT_OUT), ensure_ascii=False)
        view.button("Do not mark the rows whose labels are still unclear", {f"{prefix}meanings": rest})
