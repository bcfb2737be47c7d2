"""A classifier over a whole file: where it fails, and why."""

from functools import partial

from bertviz_core.analysis.evaluation import readings
from bertviz_core.checkpoints.catalogue import CATALOGUE, RANKING_MODEL, SENTIMENT_MODEL
from bertviz_core.checkpoints.home import EXAMPLE, MENDED, usual_rival
from bertviz_core.figures.evaluation.report import report
from bertviz_core.ui import picker
from bertviz_core.ui.exports import file_name
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box, Button, Buttons
from bertviz_core.ui.uploads import show_notes, uploaded
from bertviz_core.ui.view import View
from pages.data import source, views
from pages.data.asking import OF_THE_FILE, OF_THE_LABELS, OF_THE_LIST
from pages.data.source import Job

VIEWS = {
    "mistakes": "Mistakes",
    "shortcuts": "Shortcuts",
    "slices": "Slices",
    "calibration": "Calibration",
    "models": "Two models",
}
ALONE = {
    "mistakes": views.mistakes,
    "shortcuts": views.find_shortcuts,
    "slices": views.by_slice,
    "calibration": views.calibration,
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Which word has it learned to fear?": {"view": "shortcuts"},
    "Does it understand negation?": {"view": "slices", "by": "negation"},
    "What does training without the bias mend?": {"view": "models"},
}
CLASSIFIERS = (EXAMPLE, MENDED, SENTIMENT_MODEL, RANKING_MODEL)  # of those that come with the app
REPORT = "Report"
HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"


def _usual_model(view: View) -> str:
    """The sidebar's, if it is a classifier."""
    name = picker.chosen_name(view)
    if name in CATALOGUE:
        return name if name in CLASSIFIERS else EXAMPLE
    model = None if view.settings.text("tuned").strip() else picker.candidate(view, needed=True)
    return name if model and model.network.sequence_head else EXAMPLE


def _menu(view: View, setting: str, usual: str, label: str) -> None:
    with view.row(f"{setting}_menu"):
        view.caption(label)
        picker.model_menu(view, setting, usual, label, CLASSIFIERS, label_visibility="collapsed", width=270)


def _top(view: View, usual: str) -> Box:
    """Returns the place for the file's own controls."""

    def paste(text: str) -> None:
        view.settings.change_privately("pasted", text if text.strip() else ())
        view.settings.put(**dict.fromkeys(["files", *OF_THE_FILE]))

    own, names = source.has_own(view), ", ".join(source.file_names(view))
    with view.row("data_top"):
        with view.popover("Your file" if own else "Use your own file") as place:
            label = "Upload texts, with or without labels: CSV, TSV, JSONL, xlsx, Parquet or plain lines"
            uploaded(view, label, "files", ("pasted", *OF_THE_FILE), replaces=True)
            view.control("text", "Or paste them", "pasted", view.settings.text("pasted"), paste, placeholder=HINT)
            most = source.MAX_ROWS if view.caller.teaches else source.VISITOR_ROWS
            view.caption(f"Up to {most:,} rows.")
        view.caption(names[:70] if own else "An example: reviews that the model has not seen")
        view.spacer()
        _menu(view, "tuned", usual, "Classifier")
    return place


def _view_switch(view: View) -> str:
    which = view.settings.choice("view", list(VIEWS))
    ended = dict.fromkeys([*OF_THE_LIST, "word"])
    change = partial(view.settings.change, **ended)
    buttons = [Button(f"view={one}", VIEWS[one], partial(change, view=one), "chosen" * (one == which)) for one in VIEWS]
    view.add(Buttons("view", "View", buttons, joined=True))
    return which


def _call(view: View, job: Job) -> str:
    """The call of `evaluate` that reads the file as the page does."""
    names = [f"{name}.txt" if name == "pasted text" else name for name in source.file_names(view)]
    several = f"[Path(name) for name in {names!r}]"
    path = "EXAMPLE_FILE" if not source.has_own(view) else repr(names[0]) if len(names) == 1 else several
    columns, meanings = job.columns, job.meanings
    options = {
        "text": columns.text,
        "pair": columns.pair,
        "label": (columns.label or "none") if columns.label is not None else None,
    }
    given = options | {
        "header": columns.has_header,
        "labels": dict(meanings.pairs) or None,
        "first_label": meanings.first,
    }
    return (
        f"evaluate({', '.join([path, *(f'{name}={value!r}' for name, value in given.items() if value is not None)])})"
    )


def _offer_report(view: View, job: Job, second: Job | None) -> None:
    """Shortcuts are looked for only once the report is asked for."""
    wanted = view.memory.get("download") == REPORT and job.marked.labelled.any()
    tested = views.suspects(view, job) if wanted else None
    versus = views.versus_of(view, job, second) if second else None
    write = partial(report, job.marked, ", ".join(source.file_names(view)), tested, versus)
    view.file(REPORT, f"{file_name(view, REPORT)}.html", "text/html", write, button=True)


def show(view: View) -> None:
    usual, own = _usual_model(view), source.has_own(view)
    name = picker.use_own_model(view, "tuned", usual, "it has no sentence classifier")
    view.model_settings = [one for one in view.model_settings if one != "tuned"]  # another model B leaves A as it is
    place = _top(view, usual)
    with view.row() as toolbar:
        which = _view_switch(view)
        view.spacer()
        if which == "models":
            _menu(view, "against", other := usual_rival(name), "Model B")
    if not own and name == EXAMPLE:
        view.try_this(EXPERIMENTS)
    view.notes(*["About the example"] * (name in (EXAMPLE, MENDED)), "What these views can and cannot say")

    model = picker.current_model(view, "tuned", usual)
    if model.network.sequence_head is None:
        view.notice(f"{model.name} has no sentence classifier. Choose a model that was fine-tuned as one.", "warning")
        picker.offer(view, SENTIMENT_MODEL, setting="tuned")
        return
    if own and name == EXAMPLE:
        with view.row():
            view.notice("This is still the example's small classifier. Choose yours at the top right.")
            picker.offer(view, SENTIMENT_MODEL, "Use the sentiment DistilBERT", "tuned")
    job, second = source.run(view, model, place), None
    if own and (matching := readings.matching(job.marked)):
        view.caption(matching)
    if caveat := readings.caveat(job.marked):
        view.notice(caveat, "warning")
    start = ["from pathlib import Path" if own else "from bertviz_core.text.reviews import EXAMPLE_FILE"]
    start.append("import pandas as pd\n\npd.set_option('display.max_columns', None)")
    if (pasted := view.settings.text("pasted")).strip():
        start.append(f"Path('pasted text.txt').write_text({pasted!r}, encoding='utf-8')")
    start.append(f"result = model.{_call(view, job)}")
    if which == "models" and picker.chosen_name(view, "against", other) == name:
        view.notice("Choose another model as B, to see which rows it mends and which it breaks.")
        return
    if which == "models":
        second = source.run_second(view, picker.current_model(view, "against", other), job)
        if caveat := readings.caveat(second.marked):
            view.notice(f"Model B: {caveat}", "warning")
        start.append(f"second = bv.load({second.model.name!r}).{_call(view, second)}")
    lines = views.two_models(view, job, second) if second else ALONE[which](view, job)
    if lines:
        view.python(model, *start, *lines)
    view.data("All rows", job.marked.rows)
    with toolbar:
        _offer_report(view, job, second)
    if own:
        show_notes(view, job.marked.notes)


PAGE = Page(
    "Where does your model fail?",
    show,
    settings=" ".join(["view files pasted by word search against", *OF_THE_FILE]),
    model_settings=" ".join(["tuned focus", *OF_THE_LIST]),
    resumes=" ".join(["view files pasted tuned against text_column pair_column label_column header", *OF_THE_LABELS]),
    samples="view=shortcuts&word=the view=slices view=slices&by=length view=calibration "
    f"view=models&tuned={EXAMPLE}&against={MENDED}",
)
