"""From a file to an `Evaluation`: read its rows, match its labels, and only then run the model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bertviz_core.analysis.classify import need_classifier
from bertviz_core.analysis.evaluation.labels import Truth, answers_of, truth_of
from bertviz_core.analysis.evaluation.marked import inputs_of, mark
from bertviz_core.analysis.evaluation.result import Evaluation
from bertviz_core.analysis.evaluation.scoring import score
from bertviz_core.analysis.outputs import Output, sentence_output
from bertviz_core.analysis.progress import Progress, silent
from bertviz_core.analysis.reader import Reader
from bertviz_core.text.files.columns import Column
from bertviz_core.text.files.meanings import LEFT_OUT, LabelsError, Meanings
from bertviz_core.text.files.opening import File, files_at
from bertviz_core.text.files.roles import Columns, Expected, RolesError
from bertviz_core.text.files.rows import Rows, read_rows

Source = str | os.PathLike[str] | Sequence[os.PathLike[str]] | Sequence[str] | pd.DataFrame


def expected_by(reader: Reader) -> Expected:
    need_classifier(reader)
    return Expected(reader.config.labels, sentence_output(reader.config) is not Output.SOFTMAX)


def truth_for(reader: Reader, rows: Rows, meanings: Meanings) -> Truth:
    need_classifier(reader)
    return truth_of(rows.labels, reader.config.labels, sentence_output(reader.config), meanings, rows.numbered)


def evaluate(reader: Reader, rows: Rows, meanings: Meanings, progress: Progress = silent) -> Evaluation:
    truth = truth_for(reader, rows, meanings)
    marked = mark(reader, rows, truth, score(reader, inputs_of(rows), progress))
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
    files, expected = _as_files(path), expected_by(reader)
    names: dict[object, str] = {None: LEFT_OUT, **dict(enumerate(answers_of(expected.labels)))}
    said = tuple((str(own), str(names.get(meant, meant))) for own, meant in (labels or {}).items())
    try:
        rows = read_rows(files, Columns.of(text, pair, label, header), expected)
        return evaluate(reader, rows, Meanings(said, first_label))
    except (RolesError, LabelsError) as error:
        ways = [
            f"{', '.join(f'{name}={value!r}' for name, value in offer.items())} (if {when})"
            for offer, when in error.offers
        ]
        advice = f"Pass {'; or '.join(ways)}." if ways else "The arguments are text=, pair=, label= and header=."
        error.args = (f"{error} {advice}", *error.args[1:])
        raise
