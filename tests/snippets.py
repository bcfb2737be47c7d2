"""Run a view's "The same in Python", and hold what it prints against the view's exported tables."""

import ast
import io
import numbers
import re

import numpy as np
import pandas as pd
import torch

from bertviz_core.ui.parts import Code, Download

DECIMAL = re.compile(r"-?\d+\.(\d+)")
NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
FIGURE = re.compile(r"(?<![\d.<>])(?=\d+[.%]\d|\d+%)(\d+(?:\.(\d+))?)%?")
PICTURE = "# The picture"


def snippet(view):
    found = [code.source() for code in view.all(Code) if code.title == "The same in Python"]
    assert len(found) == 1, f"the view has {len(found)} snippets. It says: {view.notices}"
    return found[0]


def exported(view):
    """Its tables by title, then the numbers of those that are written only on request."""
    files = [file for file in view.all(Download) if file.mime == "text/csv"]
    late = {file.title: pd.read_csv(io.BytesIO(file.write())).select_dtypes("number") for file in files}
    return view.tables | {title: table for title, table in late.items() if title not in view.tables}


def strings(source):
    constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def printed(source):
    """What the snippet hands to `print`: whole tables, though pandas shortens long ones on the screen."""
    values = []

    def note(*things, **options):
        print(*things, **options | {"file": io.StringIO()})
        values.extend(things)

    run(source.partition(PICTURE)[0], print=note)
    return values


def run(source, **names):
    """The value of its last line, as a notebook would show it."""
    *start, last = ast.parse(source).body
    names["__name__"] = "__main__"
    exec(compile(ast.Module(start, []), "snippet.py", "exec"), names)
    return eval(compile(ast.Expression(last.value), "snippet.py", "eval"), names)


def unprinted_figures(reading, source):
    """The decimals and percentages of a reading that no number on the snippet's screen rounds to."""
    return missing_from(printed(source), reading)


def missing_from(values, reading):
    screen = io.StringIO()
    print(*values, file=screen)
    shown = np.array([float(found) for found in NUMBER.findall(screen.getvalue().replace(",", ""))])
    return [found[0] for found in FIGURE.finditer(reading.replace(",", "")) if not _rounds_to(shown, found)]


def _rounds_to(values, figure):
    step = 0.56 * 10.0 ** -len(figure[2] or "")  # the values were rounded for printing too
    return any((np.abs(scale * np.abs(values) - float(figure[1])) <= step).any() for scale in (1, 100))


def _close(ours, theirs):
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    if ours.shape != theirs.shape:
        return False
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * scale + 1e-7, equal_nan=True)


def _measured(table):
    """The columns that hold results, and not names or places."""
    return [name for name in table.columns if table[name].dtype.kind == "f" and table[name].notna().any()]


def _same_rows(found, table):
    """They have the same rows in any order, in the columns that they share."""
    shared = [name for name in table.columns if name in found.columns]
    floats = [name for name in shared if "f" in (table[name].dtype.kind, found[name].dtype.kind)]
    keys = [name for name in shared if name not in floats]
    if len(found) != len(table) or not shared or (_measured(found) and not floats):
        return False
    ours, theirs = (
        side[shared].astype(dict.fromkeys(keys, str)).sort_values(keys + floats, kind="stable")
        for side in (found, table)
    )
    same_names = ours[keys].to_numpy().tolist() == theirs[keys].to_numpy().tolist()
    return same_names and all(_close(ours[name], theirs[name]) for name in floats)


def _every_number(tables):
    columns = [table.select_dtypes("number").to_numpy(float).ravel() for table in tables.values()]
    return np.concatenate([np.empty(0), *columns])


def _held(value, tables, reading):
    """The (table, column) pairs that a printed value holds whole. None if it has a number that the page has not."""
    if isinstance(value, pd.DataFrame):
        found = value if isinstance(value.index, pd.RangeIndex) else value.reset_index()
        same = [title for title, table in tables.items() if _same_rows(found, table)]
        return {(title, name) for title in same for name in tables[title] if name in found} or None
    if isinstance(value, str):
        known = _every_number(tables)
        known = np.concatenate([known, 100 * known])
        is_known = (
            (np.abs(known - float(found[0])) <= 10.0 ** -len(found[1])).any()
            or any(_rounds_to(np.array([float(found[0])]), figure) for figure in FIGURE.finditer(reading))
            for found in DECIMAL.finditer(value)
        )
        return set() if all(is_known) else None
    assert isinstance(value, torch.Tensor | np.ndarray | pd.Series | numbers.Real), f"it prints a {type(value)}"
    values = np.sort(np.asarray(value, dtype=float).ravel())
    columns = {(title, name): table[name] for title, table in tables.items() for name in table.select_dtypes("number")}
    whole = {place for place, column in columns.items() if _close(values, np.sort(column.to_numpy(float)))}
    if not whole and len(values) == 1 and any(_close(values[0], known) for known in _every_number(tables)):
        return set()
    return whole or None


def check(values, tables, reading=""):
    """All that was printed is in the tables or the reading, with a whole column of results from the first table.

    A table must match an exported one in the columns that they share. A tensor must hold the values of a column.
    """
    assert values, "the snippet prints nothing"
    held = set()
    for value in values:
        found = _held(value, tables, reading)
        assert found is not None, f"none of the tables {list(tables)} holds what the snippet prints:\n{value}"
        held |= found
    title = next((title for title, table in tables.items() if _measured(table)), None)
    assert title, "the view exports no numbers"
    assert held & {(title, name) for name in _measured(tables[title])}, f"the snippet does not print “{title}”"
