"""The exercises, and a student's own file checked at each save."""

from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import parse_qsl

from bertviz_core.errors import COMMAND, ExplorerError
from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES, Exercise
from bertviz_core.exercises.submission import read_submission, require_checkable
from bertviz_core.exercises.workbench import CheckedWork, Workbench
from bertviz_core.server import watched_file
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Button, ButtonGroup, Code
from bertviz_core.ui.view import RerunPage, View
from pages.build.exercise_view import show_check, show_exercise

WATCH_SCRIPT = Path(__file__).with_name("watch.js")
MARKS = {"passed": "✓ ", "failed": "✗ ", "waiting": "… ", "ready": "▸ ", "not started": ""}


@lru_cache(maxsize=1)
def _workbench(path: Path) -> Workbench:
    """Another file gets new processes, and those of the last one end."""
    return Workbench()


def check_file(path: Path, stamp: str) -> CheckedWork:
    """`stamp` is for the cache, so that each save is checked once."""
    return _workbench(path).check(read_submission(path))


def _watch_typed_file(view: View) -> None:
    """The path is in the page's memory and in no setting, so that no link can name a file."""
    typed = str(view.memory["file"]).strip().strip("\"'")  # Windows copies a path with quotes
    if not typed:
        raise ExplorerError(f"Type the path of your {starter.SCRIPT} first.")
    try:
        path = Path(typed).expanduser()
        path = path / starter.SCRIPT if path.is_dir() else path
        require_checkable(path)
    except (OSError, RuntimeError, ValueError) as error:
        raise ExplorerError("That is not a path on this computer.") from error
    watched_file.choose(view.caller, path)


def _how_to_start(view: View, may_watch: bool) -> None:
    with view.row("start"):
        view.file(
            f"Download {starter.SCRIPT}",
            starter.SCRIPT,
            "text/x-python",
            lambda: starter.script().encode(),
            button=True,
        )
        view.file("Or the notebook", starter.NOTEBOOK, "application/json", lambda: starter.notebook().encode(), True)
        if may_watch:
            nearby = Path(starter.SCRIPT).absolute()
            typed = view.memory.setdefault("file", str(nearby) if nearby.is_file() else "")
            keep, hint = partial(view.memory.__setitem__, "file"), f"The path of your {starter.SCRIPT}"
            view.control("line", "Your file", "file", typed, keep, placeholder=hint, label_visibility="collapsed")
            view.action("Watch this file", partial(_watch_typed_file, view), "primary", "It runs with your rights")
    if not may_watch:
        view.caption(view.prose["Elsewhere"].format(command=COMMAND))


def _status(work: CheckedWork, name: str) -> str:
    """A finale runs only while it is open. It keeps its tick while all that it is made of still passes."""
    status = work.report.verdicts[name].status
    return "passed" if status == "ready" and name in work.workbench.passed_finales else status


def _choose_exercise(view: View, work: CheckedWork | None) -> Exercise:
    unfinished = [name for name in EXERCISES if work and _status(work, name) != "passed"]
    name = view.settings.choice("exercise", list(EXERCISES), next(iter(unfinished), None))
    if work:
        view.settings.put(exercise=name)  # so that the save which mends it shows that
    return EXERCISES[name]


def _exercise_buttons(view: View, chosen: Exercise, work: CheckedWork | None) -> None:
    buttons = []
    for name, exercise in EXERCISES.items():
        status = _status(work, name) if work else "not started"
        label = MARKS[status] + (exercise.label if exercise.finale else exercise.title)
        variant = f"pill is-{status.replace(' ', '-')} {'chosen' if exercise == chosen else ''}"
        change = partial(view.settings.change, exercise=name, hint=None)
        buttons.append(Button(f"exercise={name}", label, change, variant, f"{name}: {status}" if work else name))
    view.add(ButtonGroup("exercise", "Exercises", buttons))


def _task(view: View, exercise: Exercise) -> None:
    view.heading("The code to fill in")
    view.caption(exercise.finale)
    with view.group("listing_stub"):
        view.plain(exercise.stub)
    path, _, query = exercise.lesson.partition("?")
    view.link(f"The lesson: {LESSONS[path].title}", path, **dict(parse_qsl(query)))
    view.add(Code("The solution", lambda: exercise.solution), view.slots["formula"])
    view.notes("How to start", "How your code is checked", command=COMMAND)


def _watched_work(view: View, path: Path) -> CheckedWork:
    stamp = watched_file.stamp(path)
    view.picture(WATCH_SCRIPT, {"stamp": stamp}, "", saved=lambda stamp: None)
    work = view.compute(check_file, path, stamp)
    passed = sum(_status(work, name) == "passed" for name in EXERCISES)
    with view.row("watching"):
        view.caption(f"{passed} of {len(EXERCISES)} pass. Each save of {path.name} is run and checked.")
        view.action("Stop watching", partial(watched_file.choose, view.caller, None), tooltip=str(path))
    return work


def show(view: View) -> None:
    may_watch, work = view.caller.is_owner and not view.screen.offline, None
    with view.group("file"):
        if may_watch and (path := watched_file.chosen(view.caller)):
            work = _watched_work(view, path)
        else:
            _how_to_start(view, may_watch)
    _exercise_buttons(view, exercise := _choose_exercise(view, work), work)
    with view.row("task"):
        view.heading(exercise.label)
        view.formula(exercise.formula)
    results, ticked = view.group("results"), set(work.workbench.passed_finales if work else ())
    _task(view, exercise)
    with results:
        show_exercise(view, exercise, work)
    if work and work.workbench.passed_finales != ticked:  # a finale has run, and the count above is out of date
        raise RerunPage


PAGE = Page(
    "Can you build BERT yourself?",
    show,
    settings="exercise hint charts",
    resumed_settings="exercise",
    sample_queries="exercise=Block&hint=1 exercise=mask_tokens exercise=pretraining_loss",
    results={CheckedWork: show_check},
)
