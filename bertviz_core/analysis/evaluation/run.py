"""From a file to an `Evaluation`: read its rows, match its labels, and only then run the model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bertviz_core.analysis.evaluation.labels import LabelsError, Meanings, Truth, truth_of
from bertviz_core.analysis.evaluation.marked import inputs_of, mark
from bertviz_core.analysis.evaluation.result import Evaluation
from bertviz_core.analysis.evaluation.scoring import need_classifier, score
from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.text.files.columns import Column
from bertviz_core.text.files.opening import File, files_at
from bertviz_core.text.files.roles import NONE, Columns, Expected, RolesError
from bertviz_core.text.files.rows import Rows, read_rows

Source = str | os.PathLike[str] | Sequence[os.PathLike[str]] | Sequence[str] | pd.DataFrame


def expected_by(reader: Reader) -> Expected:
    need_classifier(reader)
    return Expected(reader.config.labels, sentence_output(reader.config) is not Output.SOFTMAX)


def truth_for(reader: Reader, rows: Rows, meanings: Meanings) -> Truth:
    return truth_of(rows.labels, reader.config.labels, sentence_output(reader.config), meanings)


def label_columns(label: Column | Sequence[str | int]) -> tuple[str | int, ...] | None:
    """One column, several, "none", or None for the reader's choice."""
    if label is None:
        return None
    return tuple(column for column in ([label] if isinstance(label, str | int) else label) if column != NONE)


def evaluate(
    reader: Reader, files: Sequence[File], columns: Columns, meanings: Meanings, progress: Progress = silent
) -> Evaluation:
    rows = read_rows(files, columns, expected_by(reader))
    truth = truth_for(reader, rows, meanings)
    marked = mark(reader.name, reader.config.labels, rows, truth, score(reader, inputs_of(rows), progress))
    return Evaluation(**vars(marked), reader=reader)


def _as_files(source: Source) -> list[File]:
    """In a list, a `Path` is a file and a string is a text."""
    if isinstance(source, str | os.PathLike):
        return files_at(source)
    if not isinstance(source, pd.DataFrame):
        if all(isinstance(one, os.PathLike) for one in source):
            return files_at(*source)
        source = pd.DataFrame({"text": list(source)})
    return [("the table", source.rename(columns=str).to_json(orient="records", lines=True).encode())]


def evaluate_file(
    reader: Reader,
    path: Source,
    text: Column = None,
    pair: Column = None,
    label: Column | Sequence[str | int] = None,
    labels: Mapping[Any, Any] | None = None,
    first_label: int | None = None,
    header: bool | None = None,
) -> Evaluation:
    """For Python, whose messages name its own arguments."""
    files, names = _as_files(path), dict(enumerate(reader.config.labels))
    said = {own: "" if meant is None else names.get(meant, meant) for own, meant in (labels or {}).items()}
    meanings = Meanings(tuple((str(own), str(meant)) for own, meant in said.items()), first_label)
    try:
        return evaluate(reader, files, Columns(text, pair, label_columns(label), header), meanings)
    except RolesError as error:
        raise RolesError(f"{error} The arguments are text=, pair=, label= and header=.", error.roles) from None
    except LabelsError as error:
        if not error.unclear:
            raise
        ways = [f"labels={{{error.unclear[0]!r}: {reader.config.labels[0]!r}, …}}, where None leaves a label out"]
        ways += [f"first_label={first} if the file counts the model's labels from {first}" for first in error.firsts]
        raise LabelsError(f"{error} Pass {'; or '.join(ways)}.", error.unclear, error.firsts) from None
