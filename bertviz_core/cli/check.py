"""`bert-explorer check`: judge a student's exercises, or mark a whole class's."""

import argparse
import glob
import json
import sys
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from bertviz_core.api import Model
from bertviz_core.atomic import write_output
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.cli.common import load_with_progress, log
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.exercises.catalogue import EXERCISES
from bertviz_core.exercises.checker import Report, Verdict, check_exercises, flags_for, fresh_seed
from bertviz_core.exercises.finales import LISBON, copy_finale, fill_mask_finale
from bertviz_core.exercises.sandbox import Sandbox, printable
from bertviz_core.exercises.submission import hand_ins, read_submission
from bertviz_core.figures.spreadsheet import as_csv
from bertviz_core.wording import counted


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "check",
        help="check the exercises in a file, or mark several files",
        description="Check the exercises. This runs each file's code, with your rights.",
    )
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="a .py file, a notebook or a folder; several files give a CSV of marks"
    )
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")
    parser.add_argument("--out", metavar="MARKS.csv", type=Path, help="write the marks there")
    parser.add_argument(
        "--exercise", metavar="NAME", choices=list(EXERCISES), help="show its details; default: the first that fails"
    )
    parser.add_argument("--hint", metavar="N", type=int, help="show hint N of that exercise")
    parser.add_argument("--text", default=LISBON, help="a sentence with [MASK], for the first finale")
    parser.add_argument(
        "--model", metavar="M", default=argparse.SUPPRESS, help=f"its weights; default: {DEFAULT_MODEL}"
    )
    parser.add_argument("--seed", metavar="N", type=int, help="of the inputs; default: a new one each time")
    parser.set_defaults(run=run)


def check_file(path: Path, seed: int, text: str, model: Callable[[], Model]) -> Report:
    """Each file gets a process of its own, so that none can touch another's marks by what it leaves in memory."""
    with Sandbox() as sandbox:
        report = check_exercises(sandbox, submission := read_submission(path), seed)
        verdicts = dict(report.verdicts)
        if verdicts["Bert"].status == "ready":
            try:
                verdicts["Bert"], _ = fill_mask_finale(sandbox, submission, model(), text)
            except ExplorerError as error:  # no fault of the student's code
                verdicts["Bert"] = Verdict("waiting", f"Its own code is right, but it could not be run. {error}")
        if verdicts["EncoderDecoder"].status == "ready":
            verdicts["EncoderDecoder"], _ = copy_finale(sandbox, submission, seed)
        return replace(report, verdicts=verdicts, flags=sorted({*report.flags, *flags_for(sandbox, submission)}))


def _as_json(report: Report) -> dict[str, Any]:
    exercises = {
        name: {"passed": one.passed, "status": one.status, "message": f"{one.message}\n{one.detail}".strip()}
        for name, one in report.verdicts.items()
    }
    return {"exercises": exercises, "flags": report.flags, "seed": report.seed}


def _marks(reports: dict[str, Report]) -> bytes:
    rows = []
    for file, report in reports.items():
        to_read = {name: one for name, one in report.verdicts.items() if one.status in ("failed", "waiting")}
        notes = [f"{name}: {one.message}" for name, one in to_read.items()]
        if unstarted := sum(one.status == "not started" for one in report.verdicts.values()):
            notes.append(f"{counted(unstarted, 'exercise')} not started.")
        shown = file.encode(errors="replace").decode()  # a zip from another system may hold names that are no UTF-8
        rows.append(
            {"file": shown, "passed": report.passed, "out of": len(EXERCISES), "flags": " ".join(report.flags)}
            | {name: int(one.passed) for name, one in report.verdicts.items()}
            | {"notes": printable(report.problem or " ".join(notes), 30_000), "seed": report.seed}
        )
    return as_csv(pd.DataFrame(rows), {})


def _summary(report: Report) -> str:
    flags = "".join(f" Flagged: {flag}" for flag in report.flags)
    return printable(f"{report.problem} {report.passed} of {len(EXERCISES)} pass.{flags}")


def _print_report(report: Report, chosen: str | None, hint: int | None) -> None:
    """Only one exercise gets its details: the one to work on."""
    failed, unstarted = (
        [name for name, one in report.verdicts.items() if one.status == status] for status in ("failed", "not started")
    )
    focus = chosen or next(iter(failed + unstarted), "")
    for name, one in ({} if report.problem else report.verdicts).items():
        print(f"{one.status:<12} {EXERCISES[name].label} ({name})")
        lines = [] if one.status == "not started" or one.message == "Passed." else [textwrap.fill(one.message, 100)]
        if name == focus:
            more = "--hint 1 gives a hint." if one.status == "failed" else ""
            lines += [one.detail, more if hint is None else textwrap.fill(EXERCISES[name].hint(hint), 100)]
        if text := printable("\n".join(filter(None, lines)), 10_000):
            print(textwrap.indent(text, " " * 16))
    print(_summary(report))
    if not report.problem and (others := [name for name in failed if name != focus]):
        print(f"For the details and hints of another exercise, name it: --exercise {others[0]}")


def _expanded(name: str, out: Path | None) -> list[str]:
    """A folder's hand-ins, or the matches of a pattern such as *.py, which Windows leaves to the program."""
    if (path := Path(name).expanduser()).is_dir():
        try:
            return [str(file) for file in hand_ins(path) if not out or file.resolve() != out.resolve()] or [name]
        except OSError as error:
            raise ExplorerError(f"{quoted(error.filename)} cannot be read: {error.strerror}.") from error
    matches = [] if path.exists() else sorted(glob.glob(name))  # noqa: PTH207
    return [file for match in matches if match != name for file in _expanded(match, out)] or [name]


def run(arguments: argparse.Namespace) -> None:
    if arguments.out and (arguments.out.suffix.lower() != ".csv" or not arguments.out.parent.is_dir()):
        raise ExplorerError(f"--out {quoted(arguments.out)} must end in .csv, and its folder must exist.")
    files = list(dict.fromkeys(file for name in arguments.files for file in _expanded(name, arguments.out)))
    seed = fresh_seed() if arguments.seed is None else arguments.seed % 2**32
    model = cache(lambda: load_with_progress(arguments.model, "cpu"))
    reports = {}
    for count, file in enumerate(files, 1):
        reports[file] = check_file(Path(file).expanduser(), seed, arguments.text, model)
        if len(files) > 1:
            log(f"[{count}/{len(files)}] {printable(file)}: {_summary(reports[file])}")

    if arguments.json:
        by_file = {file: _as_json(report) for file, report in reports.items()}
        print(json.dumps(by_file[files[0]] if len(files) == 1 else {"files": by_file}, indent=1))
    elif len(files) == 1:
        _print_report(reports[files[0]], arguments.exercise, arguments.hint)
    elif not arguments.out:
        print("\n".join(_marks(reports).decode("utf-8-sig").splitlines()))
    if arguments.out:
        write_output(arguments.out, _marks(reports))
        log(f"Wrote {arguments.out}")
    if any(report.flags or report.passed < len(EXERCISES) for report in reports.values()):
        sys.exit(1)
