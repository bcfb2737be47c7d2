"""From a file to an `Evaluation`: read its rows, match its labels, and only then run the model."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bertviz_core.analysis.classify import require_classifier
from bertviz_core.analysis.evaluation.labels import Targets, class_names, parse_targets
from bertviz_core.analysis.evaluation.marked import inputs_of, make_predictions
from bertviz_core.analysis.evaluation.result import Evaluation
from bertviz_core.analysis.evaluation.scoring import score_texts
from bertviz_core.analysis.outputs import OutputKind, classifier_output
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.reader import LoadedModel
from bertviz_core.text.files.columns import Column
from bertviz_core.text.files.meanings import LEFT_OUT, LabelsError, LabelMapping
from bertviz_core.text.files.opening import File, read_files
from bertviz_core.text.files.roles import ColumnChoice, ModelLabels, ColumnsError
from bertviz_core.text.files.rows import FileRows, read_rows

DataSource = str | os.PathLike[str] | Sequence[os.PathLike[str]] | Sequence[str] | pd.DataFrame


def expected_columns(model: LoadedModel) -> ModelLabels:
    require_classifier(model)
    return ModelLabels(model.config.labels, classifier_output(model.config) is not OutputKind.SOFTMAX)


def targets_for(model: LoadedModel, rows: FileRows, meanings: LabelMapping) -> Targets:
    require_classifier(model)
    return parse_targets(rows.labels, model.config.labels, classifier_output(model.config), meanings, rows.numbered)


def evaluate(model: LoadedModel, rows: FileRows, meanings: LabelMapping, progress: Progress = no_progress) -> Evaluation:
    targets = targets_for(model, rows, meanings)
    predictions = make_predictions(model, rows, targets, score_texts(model, inputs_of(rows), progress))
    return Evaluation(**vars(predictions), classifier=model)


def _as_files(source: DataSource) -> list[File]:
    """In a list, a `Path` is a file and a string is a text."""
    if isinstance(source, str | os.PathLike):
        return read_files(source)
    if not isinstance(source, pd.DataFrame):
        if all(isinstance(one, os.PathLike) for one in source):
            return read_files(*source)
        source = pd.DataFrame({"text": list(source)})
    return [("the table", source.rename(columns=str).to_json(orient="records", lines=True).encode())]


def evaluate_file(
    model: LoadedModel,
    path: DataSource,
    text: Column = None,
    pair: Column = None,
    label: Column | Sequence[str | int] = None,
    labels: Mapping[Any, Any] | None = None,
    first_label: int | None = None,
    header: bool | None = None,
) -> Evaluation:
    """For Python, whose messages name its own arguments."""
    files, expected = _as_files(path), expected_columns(model)
    names: dict[object, str] = {None: LEFT_OUT, **dict(enumerate(class_names(expected.labels)))}
    said = tuple((str(own), str(names.get(meant, meant))) for own, meant in (labels or {}).items())
    try:
        rows = read_rows(files, ColumnChoice.of(text, pair, label, header), expected)
        return evaluate(model, rows, LabelMapping(said, first_label))
    except (ColumnsError, LabelsError) as error:
        ways = [
            f"{', '.join(f'{name}={value!r}' for name, value in offer.items())} (if {when})"
            for offer, when in error.offers
        ]
        advice = f"Pass {'; or '.join(ways)}." if ways else "The arguments are text=, pair=, label= and header=."
        error.args = (f"{error} {advice}", *error.args[1:])
        raise
