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
from bertviz_core.analysis.evaluation.labels import answers_of
from bertviz_core.analysis.evaluation.marked import Marked
from bertviz_core.analysis.evaluation.result import Evaluation
from bertviz_core.analysis.evaluation.run import evaluate, expected_by
from bertviz_core.analysis.evaluation.slices import Versus
from bertviz_core.analysis.outputs import Output
from bertviz_core.analysis.progress import Progress
from bertviz_core.analysis.reader import Reader
from bertviz_core.atomic import write_output
from bertviz_core.cli.common import add_model_options, load_with_progress, tell
from bertviz_core.cli.file_options import add_file_options, advising, chosen_columns, chosen_meanings
from bertviz_core.cli.read import print_lines
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.figures.evaluation.report import report
from bertviz_core.figures.spreadsheet import as_csv
from bertviz_core.text.files.meanings import FIRSTS
from bertviz_core.text.files.opening import files_at
from bertviz_core.text.files.rows import Rows, read_rows


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="run a classifier over a file, and find its mistakes and shortcuts")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    add_model_options(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, help="REPORT.html, or ROWS.csv")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")
    parser.add_argument("--against", metavar="M", help="a second model: what does it mend, and what does it break?")
    parser.add_argument("--no-shortcuts", action="store_true", help="save the time that looking for them takes")
    add_file_options(parser)
    parser.add_argument("--against-map", metavar="OWN=LABEL", action="append", default=[], help="--map for the second")
    for prefix, whose in (("", "the model's"), ("against-", "the second model's")):
        counting = f"the file's number for {whose} first label"
        parser.add_argument(f"--{prefix}first-label", type=int, choices=sorted(FIRSTS), help=counting)
    parser.set_defaults(run=run)


@contextmanager
def _bar(doing: str) -> Iterator[Progress]:
    with tqdm(desc=doing, leave=False, disable=None) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


def _evaluate(model: Reader, rows: Rows, said: list[str], first: int | None, prefix: str = "") -> Evaluation:
    meanings = chosen_meanings(said, first, answers_of(model.config.labels), prefix)
    with advising(prefix), _bar("Rows") as progress:
        return evaluate(model, rows, meanings, progress)


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))


def _about(found: Marked) -> dict[str, Any]:
    return {"model": found.model, "step": found.step, "commit": found.commit}


def _against(versus: Versus) -> dict[str, Any]:
    notes = [*versus.second.model_notes, *filter(None, [versus.second.unknown_note])]
    return {**_about(versus.second), **versus.counts, "p_value": versus.p_value, "notes": notes}


def _as_json(found: Evaluation, tested: list[shortcuts.Tested] | None, versus: Versus | None) -> dict[str, Any]:
    figures = {"accuracy": found.accuracy, "baseline": found.baseline, "mean_error": found.mean_error}
    focuses = found.labels[:1] if found.output is Output.SOFTMAX else found.labels
    each = {
        "confusion": {label: found.confusion(label).to_dict("index") for label in focuses},
        "calibration": {label: _records(found.calibration(label)) for label in focuses},
    }
    confirmed = [one for one in tested or () if one.verdict == shortcuts.SHORTCUT]
    return {
        **_about(found),
        "rows": len(found),
        "labelled": int(found.labelled.sum()),
        "cut": int(found.inputs.cut.sum()),
        "unknown_share": found.unknown_share,
        **{name: None if math.isnan(value) else value for name, value in figures.items()},
        "matched": found.matched,
        "labels": _records(found.by_label()),
        **{name: tables[focuses[0]] if len(focuses) == 1 else tables for name, tables in each.items()},
        "shortcuts": None if tested is None else _records(shortcuts.table(confirmed)),
        "against": versus and _against(versus),
        "answers": _records(versus.rows if versus else found.rows),
        "notes": [*found.model_notes, *found.notes],
    }


def _summary(found: Evaluation, tested: list[shortcuts.Tested] | None, versus: Versus | None) -> Iterator[object]:
    yield from filter(None, [readings.provenance(found), readings.caveat(found)])
    yield readings.overall(found)
    if found.labelled.any():
        yield found.by_label().to_string(index=False, float_format="{:.3f}".format, na_rep="–")
    if tested is not None:
        yield readings.all_shortcuts(tested)
        yield from (readings.word(found, one) for one in tested if one.verdict == shortcuts.SHORTCUT)
    if versus:
        yield readings.versus(versus)
        yield from readings.about_second(versus)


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
    model = load_with_progress(arguments.model, arguments.device)
    with advising():
        read = read_rows(files, chosen_columns(arguments), expected_by(model))
    found, tested, versus = _evaluate(model, read, arguments.map, arguments.first_label), None, None
    if arguments.against:  # on the columns that the first model reads
        second = load_with_progress(arguments.against, arguments.device)
        versus = found.against(
            _evaluate(second, read, arguments.against_map, arguments.against_first_label, "against-")
        )
    for note in filter(None, [*found.notes, readings.matching(found)]):
        if arguments.json or note != readings.caveat(found):  # which the summary opens with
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
        about = {name: str(value) for name, value in _about(found).items() if value is not None}
        write_output(out, as_csv(rows, about) if wants_rows else report(found, source, tested, versus))
        tell(f"Wrote {out}.")
