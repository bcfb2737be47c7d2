"""`bert-explorer evaluate`: a classifier, tagger or QA model over a file, as a summary, a report, rows or JSON."""

import argparse
import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from bertviz_core.analysis.evaluation import readings, shortcuts
from bertviz_core.analysis.evaluation.answers import AnswerEvaluation
from bertviz_core.analysis.evaluation.evaluate import Evaluation, evaluate, expected_columns
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.slices import OTHER_TASK, ModelComparison
from bertviz_core.analysis.evaluation.span_tasks import (
    SpanEvaluation,
    evaluate_spans,
    marks_spans,
    read_annotated,
    tags_of,
)
from bertviz_core.analysis.evaluation.targets import class_names
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.outputs import OutputKind
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.atomic import write_output
from bertviz_core.cli.common import add_model_options, load_with_progress, log
from bertviz_core.cli.file_options import add_file_options, chosen_columns, chosen_mapping, suggesting_flags
from bertviz_core.cli.read import print_lines
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.figures.evaluation.report import report
from bertviz_core.figures.spreadsheet import as_csv
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.decoding import File, read_files
from bertviz_core.text.files.label_mapping import FIRST_LABEL_NUMBERS
from bertviz_core.text.files.rows import FileRows, read_rows

Result = Evaluation | SpanEvaluation


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="find a classifier's, tagger's or QA model's mistakes on a file")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    add_model_options(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, help="REPORT.html, or ROWS.csv")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")
    parser.add_argument(
        "--against", metavar="M", help="a second model: which rows does it fix, and which does it break?"
    )
    parser.add_argument("--no-shortcuts", action="store_true", help="save the time that looking for them takes")
    add_file_options(parser)
    parser.add_argument("--against-map", metavar="OWN=LABEL", action="append", default=[], help="--map for the second")
    for prefix, whose in (("", "the model's"), ("against-", "the second model's")):
        counting = f"the file's number for {whose} first label"
        parser.add_argument(f"--{prefix}first-label", type=int, choices=sorted(FIRST_LABEL_NUMBERS), help=counting)
    parser.set_defaults(run=run)


@contextmanager
def _progress_bar(doing: str) -> Iterator[Progress]:
    with tqdm(desc=doing, leave=False, disable=None) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


def _load(name: str, device: str) -> LoadedModel:
    """The model's notes are not shown as warnings, since the result or the refusal repeats them."""
    with warnings.catch_warnings(record=True) as caught:
        model = load_with_progress(name, device)
    for warning in caught:
        if not str(warning.message).endswith(model.notes):
            log(str(warning.message))
    return model


def _read(model: LoadedModel, files: list[File], columns: ColumnChoice) -> FileRows:
    with suggesting_flags():
        if marks_spans(model):
            return read_annotated(files, columns, tags_of(model))
        return read_rows(files, columns, expected_columns(model))


def _evaluate(model: LoadedModel, rows: FileRows, pairs: list[str], first: int | None, prefix: str = "") -> Result:
    mapping = chosen_mapping(pairs, first, class_names(model.config.labels), prefix)
    with suggesting_flags(prefix), _progress_bar("Rows") as progress:
        if isinstance(rows, AnnotatedRows):
            return evaluate_spans(model, rows, mapping, progress)
        return evaluate(model, rows, mapping, progress)


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))


def _provenance(result: RowResults) -> dict[str, Any]:
    return {"model": result.model, "step": result.step, "commit": result.commit}


def _against(versus: ModelComparison) -> dict[str, Any]:
    second = versus.second
    notes = [*second.model_notes, *dict.fromkeys(filter(None, [second.unknown_note, *readings.caveats(second)]))]
    score = {} if isinstance(second, Evaluation) else _numbers(second, "f1")
    return {**_provenance(second), **score, **versus.counts, "p_value": versus.p_value, "notes": notes}


def _numbers(result: Result, *names: str) -> dict[str, float | None]:
    return {name: None if math.isnan(value := getattr(result, name)) else value for name in names}


def _classifier_figures(result: Evaluation, tested: list[shortcuts.WordTest] | None) -> dict[str, Any]:
    focuses = result.labels[:1] if result.output is OutputKind.SOFTMAX else result.labels
    each = {
        "confusion": {label: result.confusion(label).to_dict("index") for label in focuses},
        "calibration": {label: _records(result.calibration(label)) for label in focuses},
    }
    confirmed = [one for one in tested or () if one.verdict == shortcuts.SHORTCUT]
    return {
        **_numbers(result, "accuracy", "baseline", "mean_error"),
        "matched": result.label_map,
        "labels": _records(result.by_label()),
        **{name: tables[focuses[0]] if len(focuses) == 1 else tables for name, tables in each.items()},
        "shortcuts": None if tested is None else _records(shortcuts.table(confirmed)),
    }


def _span_figures(result: SpanEvaluation) -> dict[str, Any]:
    if isinstance(result, AnswerEvaluation):
        return {**_numbers(result, "exact_match", "f1", "baseline"), "outcomes": result.outcomes}
    return {
        **_numbers(result, "precision", "recall", "f1", "baseline"),
        "outcomes": result.outcomes,
        "matched": result.label_map,
        "labels": _records(result.by_label()),
        "entities": _records(result.entities),
    }


def _as_json(result: Result, tested: list[shortcuts.WordTest] | None, versus: ModelComparison | None) -> dict[str, Any]:
    return {
        **_provenance(result),
        "rows": len(result),
        "labelled": int(result.labelled.sum()),
        "cut": int(result.inputs.cut.sum()),
        "unknown_share": result.unknown_share,
        **(_classifier_figures(result, tested) if isinstance(result, Evaluation) else _span_figures(result)),
        "against": versus and _against(versus),
        "answers": _records(versus.rows if versus else result.rows),
        "notes": [*result.model_notes, *result.notes],
    }


def _summary(
    result: Result, tested: list[shortcuts.WordTest] | None, versus: ModelComparison | None
) -> Iterator[object]:
    yield from filter(None, [readings.provenance(result), *readings.caveats(result)])
    yield readings.overall(result)
    if result.labelled.any() and not isinstance(result, Evaluation):
        yield ", ".join(f"{count:,} {kind}" for kind, count in result.outcomes.items())
    if result.labelled.any() and not isinstance(result, AnswerEvaluation) and len(result.by_label()):
        yield result.by_label().to_string(index=False, float_format="{:.3f}".format, na_rep="–")
    if tested is not None and isinstance(result, Evaluation):
        yield readings.all_shortcuts(tested)
        yield from (readings.word(result, one) for one in tested if one.verdict == shortcuts.SHORTCUT)
    if versus:
        yield readings.comparison(versus)
        yield from readings.second_model_notes(versus)


def _check_output(out: Path, inputs: list[Path]) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise ExplorerError(f"--out {quoted(out.name)} must end in .html or .csv. For JSON, use --json.")
    if not out.parent.is_dir():
        raise ExplorerError(f"{quoted(out)} cannot be written: there is no such folder. Choose another place.")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ExplorerError(f"--out {quoted(out)} would overwrite the file that is evaluated. Choose another name.")


def run(arguments: argparse.Namespace) -> None:
    files, out = read_files(*arguments.files), arguments.out
    if out:
        _check_output(out, arguments.files)
    wants_rows = out and out.suffix.lower() == ".csv"
    model = _load(arguments.model, arguments.device)
    read = _read(model, files, chosen_columns(arguments))
    result, tested, versus = _evaluate(model, read, arguments.map, arguments.first_label), None, None
    if arguments.against:  # on the columns that the first model reads
        second = _load(arguments.against, arguments.device)
        if (marks_spans(model) or marks_spans(second)) and fine_tuned_for(second) != fine_tuned_for(model):
            raise ExplorerError(OTHER_TASK)
        versus = result.against(
            _evaluate(second, read, arguments.against_map, arguments.against_first_label, "against-")
        )
    for note in filter(None, [*result.notes, readings.column_and_label_note(result)]):
        if arguments.json or note not in readings.caveats(result):  # which the summary opens with
            log(note)
    wants_shortcuts = not arguments.no_shortcuts and (arguments.json or not wants_rows)
    if isinstance(result, Evaluation) and result.labelled.any() and wants_shortcuts:
        with _progress_bar("Shortcuts") as progress:
            tested = shortcuts.try_suspects(result.classifier, result, progress)
    if arguments.json:
        print_lines([_as_json(result, tested, versus)])
    else:
        print(*_summary(result, tested, versus), sep="\n")
    if out:
        source = ", ".join(path.name for path in arguments.files)
        rows = versus.rows if versus else result.rows
        about = {name: str(value) for name, value in _provenance(result).items() if value is not None}
        write_output(out, as_csv(rows, about) if wants_rows else report(result, source, tested, versus))
        log(f"Wrote {out}.")
