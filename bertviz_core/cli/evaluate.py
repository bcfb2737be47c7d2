"""`bert-explorer evaluate`: a classifier over a file, as a summary, a report, rows or JSON."""

import argparse
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from bertviz_core.analysis.evaluation import readings, shortcuts
from bertviz_core.analysis.evaluation.labels import LabelsError, Meanings
from bertviz_core.analysis.evaluation.result import Evaluation
from bertviz_core.analysis.evaluation.run import evaluate, label_columns
from bertviz_core.analysis.evaluation.slices import Versus
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.progress import Progress
from bertviz_core.atomic import write_output
from bertviz_core.cli.common import add_model_options, load_with_progress, tell
from bertviz_core.cli.read import print_lines
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.figures.evaluation.report import report
from bertviz_core.figures.spreadsheet import as_csv
from bertviz_core.text.files.opening import File, files_at
from bertviz_core.text.files.roles import Columns, RolesError

COLUMN = "a name in the header, or a number from 1"


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="run a classifier over a file, and find its mistakes and shortcuts")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    add_model_options(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, help="REPORT.html, or ROWS.csv")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")
    parser.add_argument("--against", metavar="M", help="a second model: what does it mend, and what does it break?")
    parser.add_argument("--no-shortcuts", action="store_true", help="save the time that looking for them takes")
    parser.add_argument("--text-column", metavar="C", help=COLUMN)
    parser.add_argument("--pair-column", metavar="C", help="the second text of a pair, or none")
    parser.add_argument("--label-column", metavar="C", action="append", help="or none; once for each, if several")
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    for prefix, whose in (("", "the model's"), ("against-", "the second model's")):
        meaning = f"a label of the file is {whose} LABEL; with none after =, its rows are not marked"
        parser.add_argument(f"--{prefix}map", metavar="OWN=LABEL", action="append", default=[], help=meaning)
        counting = f"the file's number for {whose} first label"
        parser.add_argument(f"--{prefix}first-label", type=int, choices=(0, 1), help=counting)
    parser.set_defaults(run=run)


@contextmanager
def _bar(doing: str) -> Iterator[Progress]:
    with tqdm(desc=doing, leave=False, disable=None) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


def _evaluate(name: str, files: list[File], arguments: argparse.Namespace, prefix: str = "") -> Evaluation:
    said, first = (getattr(arguments, f"{prefix}{option}".replace("-", "_")) for option in ("map", "first-label"))
    if odd := [one for one in said if "=" not in one]:
        raise ExplorerError(f"--{prefix}map {quoted(odd[0])} lacks a “=”. Write it as in --{prefix}map 1=positive.")
    meanings = Meanings(tuple(one.rpartition("=")[::2] for one in said), first)
    labels = label_columns(arguments.label_column)
    columns = Columns(arguments.text_column, arguments.pair_column, labels, arguments.header)
    model = load_with_progress(name, arguments.device)
    try:
        with _bar("Rows") as progress:
            return evaluate(model, files, columns, meanings, progress)
    except RolesError as error:
        options = "--text-column, --pair-column, --label-column and --[no-]header"
        raise ExplorerError(f"{error} The options are {options}.") from error
    except LabelsError as error:
        if not error.unclear:
            raise
        ways = [f"--{prefix}map {quoted(f'{error.unclear[0]}={model.config.labels[0]}')} and so on"]
        ways += [f"--{prefix}first-label {one} if the file counts from {one}" for one in error.firsts]
        raise ExplorerError(f"{error} Pass {'; or '.join(ways)}; or --label-column none.") from error


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))


def _as_json(found: Evaluation, tested: list[shortcuts.Tested] | None, versus: Versus | None) -> dict[str, Any]:
    figures = {"accuracy": found.accuracy, "baseline": found.baseline, "mean_error": found.mean_error}
    focuses = found.labels[:1] if found.output is Output.SOFTMAX else found.labels
    each = {
        "confusion": {label: found.confusion(label).to_dict("index") for label in focuses},
        "calibration": {label: _records(found.calibration(label)) for label in focuses},
    }
    confirmed = [one for one in tested or () if one.verdict == shortcuts.SHORTCUT]
    return {
        "model": found.model,
        "rows": len(found),
        "labelled": int(found.labelled.sum()),
        "cut": int(found.inputs.cut.sum()),
        **{name: None if math.isnan(value) else value for name, value in figures.items()},
        "matched": found.matched,
        "labels": _records(found.by_label()),
        **{name: tables[focuses[0]] if len(focuses) == 1 else tables for name, tables in each.items()},
        "shortcuts": None if tested is None else _records(shortcuts.table(confirmed)),
        "against": versus and {"model": versus.second.model, **versus.counts, "p_value": versus.p_value},
        "answers": _records(versus.rows if versus else found.rows),
        "notes": found.notes,
    }


def _summary(found: Evaluation, tested: list[shortcuts.Tested] | None, versus: Versus | None) -> Iterator[object]:
    yield readings.overall(found)
    if found.labelled.any():
        yield found.by_label().to_string(index=False, float_format="{:.3f}".format, na_rep="–")
    if tested is not None:
        yield readings.all_shortcuts(tested)
        yield from (readings.word(found, one) for one in tested if one.verdict == shortcuts.SHORTCUT)
    if versus:
        yield readings.versus(versus)


def _check(out: Path, inputs: list[Path]) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise ExplorerError(f"--out {quoted(out.name)} must end in .html or .csv. For JSON, use --json.")
    if not out.parent.is_dir():
        raise ExplorerError(f"{quoted(out)} cannot be written: there is no such folder. Choose another place.")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ExplorerError(f"--out {quoted(out)} would overwrite the file that is evaluated. Choose another name.")


def run(arguments: argparse.Namespace) -> None:
    files, out = files_at(*arguments.files), arguments.out
    if out:
        _check(out, arguments.files)
    wants_rows = out and out.suffix.lower() == ".csv"
    found, tested = _evaluate(arguments.model, files, arguments), None
    versus = found.against(_evaluate(arguments.against, files, arguments, "against-")) if arguments.against else None
    for note in filter(None, [*found.notes, readings.matching(found)]):
        tell(note)
    if found.labelled.any() and not arguments.no_shortcuts and (arguments.json or not wants_rows):
        with _bar("Shortcuts") as progress:
            tested = shortcuts.try_suspects(found.reader, found, progress)
    if arguments.json:
        print_lines([_as_json(found, tested, versus)])
    else:
        print(*_summary(found, tested, versus), sep="\n")
    if out:
        source = ", ".join(path.name for path in arguments.files)
        rows = versus.rows if versus else found.rows
        write_output(out, as_csv(rows, {"model": found.model}) if wants_rows else report(found, source, tested, versus))
        tell(f"Wrote {out}.")
