"""A classifier over a whole file: where it fails, and why."""

from functools import partial

from bertviz_core.analysis.evaluation import readings
from bertviz_core.checkpoints.catalogue import CATALOGUE, RERANKER_MODEL, SENTIMENT_MODEL
from bertviz_core.checkpoints.home import EXAMPLE, EXAMPLE_FIXED, default_comparison
from bertviz_core.figures.evaluation.report import report
from bertviz_core.ui.export_menu import file_name
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.uploads import show_notes, upload_box
from pages.data import file_run, views
from pages.data.file_run import FileRun
from pages.data.label_menus import FILE_SETTINGS, LABEL_SETTINGS, LIST_SETTINGS

VIEWS = {
    "mistakes": "Mistakes",
    "shortcuts": "Shortcuts",
    "slices": "Slices",
    "calibration": "Calibration",
    "models": "Two models",
}
ONE_MODEL_VIEWS = {
    "mistakes": views.show_mistakes,
    "shortcuts": views.show_shortcuts,
    "slices": views.show_slices,
    "calibration": views.show_calibration,
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Has it learned a shortcut?": {"view": "shortcuts"},
    "Does it understand negation?": {"view": "slices", "by": "negation"},
    "What does training without the bias fix?": {"view": "models"},
}
CLASSIFIERS = (EXAMPLE, EXAMPLE_FIXED, SENTIMENT_MODEL, RERANKER_MODEL)  # of those that come with the app
REPORT = "Report"
HINT = "text,label\nThe soup was cold.,negative\nWhat a view!,positive"


def _default_model(view: View) -> str:
    """The sidebar's, if it is a classifier."""
    name = picker.chosen_name(view)
    if name in CATALOGUE:
        return name if name in CLASSIFIERS else EXAMPLE
    model = None if view.settings.text("tuned").strip() else picker.candidate_model(view, needed=True)
    return name if model and model.network.sequence_head else EXAMPLE


def _classifier_menu(view: View, setting: str, default: str, label: str) -> None:
    with view.row(f"{setting}_menu"):
        view.caption(label)
        picker.model_menu(view, setting, default, label, CLASSIFIERS, label_visibility="collapsed", width=270)


def _top_row(view: View, default: str) -> Box:
    """Returns the place for the file's own controls."""

    def paste(text: str) -> None:
        view.settings.change_privately("pasted", text if text.strip() else ())
        view.settings.put(**dict.fromkeys(["files", *FILE_SETTINGS]))

    own, names = file_run.has_own_file(view), ", ".join(file_run.file_names(view))
    with view.row("data_top"):
        with view.popover("Your file" if own else "Use your own file") as place:
            label = "Upload texts, with or without labels: CSV, TSV, JSONL, xlsx, Parquet or plain lines"
            upload_box(view, label, "files", ("pasted", *FILE_SETTINGS), replaces=True)
            view.control("text", "Or paste them", "pasted", view.settings.text("pasted"), paste, placeholder=HINT)
            most = file_run.MAX_ROWS if view.caller.can_teach else file_run.MAX_VISITOR_ROWS
            view.caption(f"Up to {most:,} rows.")
        view.caption(names[:70] if own else "An example: reviews that the model has not seen")
        view.spacer()
        _classifier_menu(view, "tuned", default, "Classifier")
    return place


def _view_switch(view: View) -> str:
    which = view.settings.choice("view", list(VIEWS))
    ended = dict.fromkeys([*LIST_SETTINGS, "word"])
    change = partial(view.settings.change, **ended)
    buttons = [
        Button(f"view={one}", VIEWS[one], partial(change, view=one), "chosen" if one == which else "") for one in VIEWS
    ]
    view.add(ButtonGroup("view", "View", buttons, segmented=True))
    return which


def _python_call(view: View, run: FileRun) -> str:
    """The call of `evaluate` that reads the file as the page does."""
    names = [f"{name}.txt" if name == "pasted text" else name for name in file_run.file_names(view)]
    several = f"[Path(name) for name in {names!r}]"
    path = "EXAMPLE_FILE" if not file_run.has_own_file(view) else repr(names[0]) if len(names) == 1 else several
    columns, meanings = run.columns, run.meanings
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


def _offer_report(view: View, run: FileRun, second: FileRun | None) -> None:
    """Shortcuts are looked for only once the report is asked for."""
    wanted = view.memory.get("download") == REPORT and run.predictions.labelled.any()
    tested = views.suspects(view, run) if wanted else None
    versus = views.versus_of(view, run, second) if second else None
    write = partial(report, run.predictions, ", ".join(file_run.file_names(view)), tested, versus)
    view.file(REPORT, f"{file_name(view, REPORT)}.html", "text/html", write, button=True)


def show(view: View) -> None:
    default, own = _default_model(view), file_run.has_own_file(view)
    name = picker.use_page_model(view, "tuned", default, "it has no sentence classifier")
    view.model_settings = [one for one in view.model_settings if one != "tuned"]  # another model B leaves A as it is
    place = _top_row(view, default)
    with view.row() as toolbar:
        which = _view_switch(view)
        view.spacer()
        if which == "models":
            _classifier_menu(view, "against", other := default_comparison(name), "Model B")
    if not own and name == EXAMPLE:
        view.try_this(EXPERIMENTS)
    if name in (EXAMPLE, EXAMPLE_FIXED):
        view.notes("About the example")
    view.notes("What these views can and cannot say")

    model = picker.current_model(view, "tuned", default)
    if model.network.sequence_head is None:
        view.notice(f"{model.name} has no sentence classifier. Choose a model that was fine-tuned as one.", "warning")
        picker.offer_model(view, SENTIMENT_MODEL, setting="tuned")
        return
    if own and name == EXAMPLE:
        with view.row():
            view.notice("This is still the example's small classifier. Choose yours at the top right.")
            picker.offer_model(view, SENTIMENT_MODEL, "Use the sentiment DistilBERT", "tuned")
    run, second = file_run.run_model(view, model, place), None
    if own and (matching := readings.column_and_label_note(run.predictions)):
        view.caption(matching)
    if caveat := readings.unknown_token_warning(run.predictions):
        view.notice(caveat, "warning")
    start = ["from pathlib import Path" if own else "from bertviz_core.text.reviews import EXAMPLE_FILE"]
    start.append("import pandas as pd\n\npd.set_option('display.max_columns', None)")
    if (pasted := view.settings.text("pasted")).strip():
        start.append(f"Path('pasted text.txt').write_text({pasted!r}, encoding='utf-8')")
    start.append(f"result = model.{_python_call(view, run)}")
    if which == "models" and picker.chosen_name(view, "against", other) == name:
        view.notice("Choose another model as B, to see which rows it fixes and which it breaks.")
        return
    if which == "models":
        second = file_run.run_second_model(view, picker.current_model(view, "against", other), run)
        if caveat := readings.unknown_token_warning(second.predictions):
            view.notice(f"Model B: {caveat}", "warning")
        start.append(f"second = bv.load({second.model.name!r}).{_python_call(view, second)}")
    lines = views.show_two_models(view, run, second) if second else ONE_MODEL_VIEWS[which](view, run)
    if lines:
        view.python(model, *start, *lines)
    view.data("All rows", run.predictions.rows)
    with toolbar:
        _offer_report(view, run, second)
    if own:
        show_notes(view, run.predictions.notes)


def _own_models(link: ParsedLink) -> list[str]:
    """A sidebar model from outside the catalogue is loaded to see whether it is a classifier."""
    name = link.sidebar_model
    if "tuned" in link.query or name in CATALOGUE:
        names = [link.model("tuned", name if name in CLASSIFIERS else EXAMPLE)]
    else:
        model = link.load(name)
        names = [name, EXAMPLE] if model and not model.network.sequence_head else [name]
    if link.query.get("view") == "models":
        names.append(link.model("against", default_comparison(names[-1])))
    return names


PAGE = Page(
    "Where does your model fail?",
    show,
    uses_sidebar_model=False,
    own_models=_own_models,
    settings=" ".join(["view files pasted by word search against", *FILE_SETTINGS]),
    model_settings=" ".join(["tuned focus", *LIST_SETTINGS]),
    resumed_settings=" ".join(
        ["view files pasted tuned against text_column pair_column label_column header", *LABEL_SETTINGS]
    ),
    sample_queries="view=shortcuts&word=the view=slices view=slices&by=length view=calibration "
    f"view=models&tuned={EXAMPLE}&against={EXAMPLE_FIXED}",
)
