"""The menus in which the user says which of a file's columns is which, and what its labels mean."""

import json
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from bertviz_core.text.files.column_roles import NONE, ColumnChoice, ColumnRoles
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.ui.settings import range_parser
from bertviz_core.ui.view import View

COLUMN_SETTINGS = ("text_column", "pair_column", "label_column", "header")
HEADER = {"yes": "is a header", "no": "is data"}
UNSET, ONE_PER_LABEL = "(choose one)", "one for each label"


def chosen_columns(view: View, prefix: str = "") -> ColumnChoice:
    """`prefix` starts the names of the settings, for a page's second file."""
    number = range_parser(1, MAX_COLUMNS)

    def numbers(value: str) -> tuple[int, ...]:
        return () if value == NONE else tuple(map(number, value.split(",")))

    parsed, expected = view.settings.parsed, "a column's number"
    return ColumnChoice(
        parsed(f"{prefix}text_column", None, number, expected),
        parsed(f"{prefix}pair_column", None, lambda value: NONE if value == NONE else number(value), expected),
        parsed(f"{prefix}label_column", None, numbers, expected),
        {"yes": True, "no": False}.get(view.settings.choice(f"{prefix}header", ["auto", *HEADER])),
    )


def _column_names(roles: ColumnRoles) -> dict[str, str]:
    return {str(number): f"{number}: {name[:40]}" for number, name in enumerate(roles.preview.columns, 1)}


def _format_columns(columns: Sequence[int | None]) -> str:
    return ",".join(str(column + 1) for column in columns if column is not None) or NONE


def preview_table(roles: ColumnRoles) -> pd.DataFrame:
    return pd.DataFrame(roles.preview.rows, columns=list(_column_names(roles).values()))


def column_menus(
    view: View,
    roles: ColumnRoles,
    resets: Sequence[str] = (),
    label_resets: Sequence[str] = (),
    for_training: bool = False,
    prefix: str = "",
) -> None:
    """Any change clears the settings in `resets`. A new label column also clears those in `label_resets`."""

    def change(name: str, value: str) -> None:
        cleared = [*resets, *(label_resets if name == "label_column" else ())]
        view.settings.change(**dict.fromkeys(cleared) | {prefix + name: None if value == UNSET else value})

    def menu(title: str, name: str, value: str, choices: Mapping[str, str]) -> None:
        choices = ({} if value in choices else {value: ONE_PER_LABEL if "," in value else value}) | dict(choices)
        view.control("menu", title, prefix + name, value, partial(change, name), choices=choices, width=width)

    names, none = _column_names(roles), {NONE: NONE}
    width, column = (135, " column") if for_training else (170, "")
    asks_for_pair = f"{prefix}pair_column" not in view.settings and any("pair" in offer for offer in roles.offers)
    pair = UNSET if asks_for_pair else _format_columns([roles.pair])
    label = UNSET if roles.labels is None else _format_columns(roles.labels)
    several = {_format_columns(roles.per_label): ONE_PER_LABEL} if len(roles.per_label) > 1 else {}
    with view.row():
        menu(f"Text{column}", "text_column", UNSET if roles.text is None else _format_columns([roles.text]), names)
        menu("Second text", "pair_column", pair, none | names)
        menu(f"Label{column}", "label_column", label, names if for_training else none | several | names)
        menu("The first row", "header", "yes" if roles.preview.has_header else "no", HEADER)


def chosen_label_map(view: View, prefix: str = "") -> dict[str, str]:
    def parse(value: str) -> dict[str, str]:
        chosen = json.loads(value[:20_000])
        if not (isinstance(chosen, dict) and all(isinstance(meant, str) for meant in chosen.values())):
            raise ValueError(value)
        return chosen

    return view.settings.parsed(f"{prefix}meanings", {}, parse, "a JSON object of labels")


def label_map_menus(
    view: View, label_map: Mapping[str, str], choices: Mapping[str, str], resets: Sequence[str] = (), prefix: str = ""
) -> None:
    """A menu for each of the file's labels in `label_map`, which maps it to one of the `choices`, or to UNSET."""

    def change(own: str, new: str) -> None:
        chosen = chosen_label_map(view, prefix) | {own: new}
        view.settings.change(**dict.fromkeys(resets) | {f"{prefix}meanings": json.dumps(chosen, ensure_ascii=False)})

    with view.row():
        for at, (own, now) in enumerate(label_map.items()):
            with view.row(f"{prefix}meaning_{at}"):
                view.plain(f"“{own[:30]}” means{' for B' if prefix == 'against_' else ''}")
                offered = ({UNSET: UNSET} if now == UNSET else {}) | dict(choices)
                look = {"label_visibility": "collapsed", "width": 200, "choices": offered}
                view.control("menu", f"Meaning {at + 1}", f"{prefix}meaning_{at}", now, partial(change, own), **look)
