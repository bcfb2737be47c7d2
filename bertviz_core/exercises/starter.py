"""The two files that a student starts from, both cut from bert.py."""

import json
import textwrap
from pathlib import Path
from typing import Any

from bertviz_core.errors import COMMAND, ExplorerError, quoted
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION, definitions

SCRIPT, NOTEBOOK = "my_bert.py", "my_bert.ipynb"
APP = "http://localhost:8501"
IMPORTS = "\n".join(SOLUTION.splitlines()[: definitions()["attention"].lineno - 1]).rpartition('"""')[2].strip()
RULES = (
    "Replace each `raise NotImplementedError` with your code, in any style, with torch alone. Keep the names, the "
    "arguments and each `__init__`, since weights are loaded by those names. Change no input in place. You may call "
    "earlier exercises: until yours pass, ours stand in for them, except in the two finales. The links to the lessons "
    "work while the app runs."
)


def script() -> str:
    header = f'''"""Build BERT yourself.

{textwrap.fill(RULES, 116)}

With this file's path as FILE:

    {COMMAND} check FILE                     checks every exercise, with details for the first that fails
    {COMMAND} check FILE --hint 1            adds a hint
    {COMMAND} check FILE --exercise Block    gives the details and hints of another exercise
    {COMMAND} --watch FILE                   checks at each save, and draws yours beside the right one
"""

{IMPORTS}
'''
    sections = [
        f"# {exercise.label}. Lesson: {APP}/{exercise.lesson}\n"
        + (f"# {exercise.finale}\n" if exercise.finale else "")
        + exercise.stub
        for exercise in EXERCISES.values()
    ]
    return "\n\n".join([header, *sections])


def notebook() -> str:
    cells: list[dict[str, Any]] = []

    def add(kind: str, source: str) -> None:
        unrun: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
        lines = source.strip().splitlines(keepends=True)
        cells.append({"cell_type": kind, "id": f"cell-{len(cells)}", "metadata": {}, "source": lines, **unrun})

    add(
        "markdown",
        f"# Build BERT yourself\n\n{RULES}\n\nRun an exercise's cell, and then the check under it. If yours is "
        'wrong, that draws it beside the right one. `bv.check("attention", hint=1)` adds the first hint, `charts=True` '
        'draws a right result too, and `text="…"` takes your own sentence.',
    )
    add("code", f"{IMPORTS}\n\nimport bertviz_core as bv")
    for exercise in EXERCISES.values():
        link = f"[The lesson]({APP}/{exercise.lesson})"
        add("markdown", f"## {exercise.label}\n\n$${exercise.formula}$$\n\n{exercise.finale} {link}")
        add("code", exercise.stub)
        add("code", f'bv.check("{exercise.name}")')
    metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def write_starter(folder: Path) -> dict[Path, bool]:
    """Each file's path, and whether it was written. One that is already there is left as it is."""
    written = {}
    for name, content in ((SCRIPT, script()), (NOTEBOOK, notebook())):
        path = folder / name
        try:
            folder.mkdir(parents=True, exist_ok=True)
            written[path] = not path.exists()
            if written[path]:
                with path.open("x", encoding="utf-8") as file:
                    file.write(content)
        except OSError as error:
            raise ExplorerError(
                f"{quoted(path)} cannot be written: {error.strerror}. Choose another folder."
            ) from error
    return written
