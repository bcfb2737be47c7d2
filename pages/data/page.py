"""A classifier over a whole file: where it fails, and why."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from uuid import uuid4

from bertviz_core.analysis.evaluation import readings
from bertviz_core.analysis.evaluation.evaluate import Evaluation
from bertviz_core.analysis.evaluation.predictions import Predictions
from bertviz_core.analysis.evaluation.slices import ModelComparison
from bertviz_core.analysis.evaluation.threshold import ThresholdError
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, RERANKER_MODEL, SENTIMENT_MODEL
from bertviz_core.checkpoints.home import (
    EXAMPLE,
    EXAMPLE_FIXED,
    EXAMPLE_MISLABELLED,
    RUN_PREFIX,
    default_comparison,
    is_run_id,
)
from bertviz_core.figures.evaluation.parts import note
from bertviz_core.figures.evaluation.report import comparison_section, report
from bertviz_core.figures.tags import tag
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.server.runs import access
from bertviz_core.training.job import TrainingJob
from bertviz_core.ui.export_menu import file_name
from bertviz_core.ui.needed_models import ParsedLink
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Box, Button, ButtonGroup
from bertviz_core.ui.training.user_data import given_files
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.file_menus import COLUMN_SETTINGS
from bertviz_core.ui.widgets.uploads import show_notes, upload_box
from pages.data import corrections_view, file_run, retraining, views
from pages.data.data_file import DataFile
from pages.data.file_run import FileRun
from pages.data.influence_view import show_influence
from pages.data.label_menus import FILE_SETTINGS, LABEL_SETTINGS, LIST_SETTINGS, TRAINING_FILE_SETTINGS
from pages.data.threshold_view import show_threshold
from pages.data.training_file import ask_for_training_file, open_training, overlap_of, show_overlap

VIEWS = {
    "mistakes": "Mistakes",
    "shortcuts": "Shortcuts",
    "slices": "Slices",
    "calibration": "Calibration",
    "threshold": "Threshold",
    "influence": "Influence",
    "corrections": "Corrections",
    "models": "Two models",
}
ONE_MODEL_VIEWS: dict[str, Callable[[View, FileRun], list[str]]] = {
    "mistakes": views.show_mistakes,
    "shortcuts": views.show_shortcuts,
    "slices": views.show_slices,
    "calibration": views.show_calibration,
    "threshold": show_threshold,
}
EXPERIMENTS: dict[str, dict[str, object]] = {
    "Has it learned a shortcut?": {"view": "shortcuts"},
    "Does it understand negation?": {"view": "slices", "by": "negation"},
    "What does training without the bias fix?": {"view": "models"},
    "Which training rows cause a mistake?": {"tuned": EXAMPLE_MISLABELLED, "view": "influence"},
}
CLASSIFIERS = (EXAMPLE, EXAMPLE_FIXED, EXAMPLE_MISLABELLED, SENTIMENT_MODEL, RERANKER_MODEL)  # that come with the app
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


def _top_row(view: View, default: str, name: str) -> tuple[Box, Box]:
    """Returns the places for the test file's own controls, and for the training file's."""

    def paste(text: str) -> None:
        view.settings.change_privately("pasted", text if text.strip() else ())
        view.settings.put(**dict.fromkeys(["files", *FILE_SETTINGS]))

    own = given_files(view)
    most = f"Up to {file_run.MAX_ROWS if view.caller.can_teach else file_run.MAX_VISITOR_ROWS:,} rows."
    with view.row("data_top"):
        with view.popover("Your file" if own else "Use your own file") as place:
            label = "Upload texts, with or without labels: CSV, TSV, JSONL, xlsx, Parquet or plain lines"
            upload_box(view, label, "files", ("pasted", *FILE_SETTINGS), replaces=True)
            view.control("text", "Or paste them", "pasted", view.settings.text("pasted"), paste, placeholder=HINT)
            view.caption(most)
        with view.popover("Training file") as training_place:
            label = "Upload the rows that the classifier was trained on, with their labels"
            training = upload_box(view, label, "train", (*TRAINING_FILE_SETTINGS, *LIST_SETTINGS), replaces=True)
            view.caption(most + (" Without one, this example uses its own." if name == EXAMPLE_MISLABELLED else ""))
        example = (
            "shop reviews, from templates" if name == EXAMPLE_MISLABELLED else "reviews that the model has not seen"
        )
        names = [PurePath(file).name for files in (own, training) if files for file, _ in files.value]
        view.caption(", ".join(names)[:60] if own else f"An example: {example}")
        view.spacer()
        _classifier_menu(view, "tuned", default, "Classifier")
    return place, training_place


def _view_switch(view: View) -> str:
    which = view.settings.choice("view", list(VIEWS))
    ended = dict.fromkeys([*LIST_SETTINGS, "word"])
    change = partial(view.settings.change, **ended)
    buttons = [
        Button(f"view={one}", VIEWS[one], partial(change, view=one), "chosen" if one == which else "") for one in VIEWS
    ]
    view.add(ButtonGroup("view", "View", buttons, segmented=True))
    return which


def _report_opening(view: View, run: FileRun, training: DataFile | None) -> str:
    """What training again has changed, and the corrections."""
    parts = []
    if retraining.are_finished(runs := retraining.retrained_runs(view)):
        found = retraining.evaluate_runs(view, run, training, runs)
        first, *rest = comparison_section(views.versus_of(view, found.first, found.second))
        parts += [
            tag("h2", "Before and after the corrections"),
            first,
            *map(note, filter(None, [found.caveat, found.method])),
            *rest,
        ]
    parts += corrections_view.changes_section([file for file in (training, run.file) if file])
    parts += [tag("h2", "The classifier that you chose")] if parts else []
    return "".join(parts) + (note(overlap_of(view, run, training).sentence) if training else "")


def _offer_report(view: View, run: FileRun, test: DataFile, training: DataFile | None, second: FileRun | None) -> None:
    """Shortcuts are looked for, and further models are run, only once the report is asked for."""
    wanted = view.memory.get("download") == REPORT
    tested = views.suspects(view, run) if wanted and run.predictions.labelled.any() else None
    versus = views.versus_of(view, run, second) if second else None
    opening = _report_opening(view, run, training) if wanted else ""
    write = partial(report, run.predictions, ", ".join(test.names), tested, versus, opening)
    view.file(REPORT, f"{file_name(view, REPORT)}.html", "text/html", write, button=True)


def _python_start(view: View, test: DataFile) -> list[str]:
    lines = ["from pathlib import Path\n\nimport pandas as pd\nfrom bertviz_core.text import reviews"]
    lines.append("\npd.set_option('display.max_columns', None)")
    if (pasted := view.settings.text("pasted")).strip():
        lines.append(f"Path('pasted text.txt').write_text({pasted!r}, encoding='utf-8')")
    if test.changes:
        lines.append(
            "# The page has made your corrections. For its numbers, download the corrected file and name it here."
        )
    return [*lines, f"result = model.{file_run.python_call(test)}"]


def _warn_of_unknown_tokens(view: View, run: FileRun, who: str = "") -> None:
    if caveat := readings.unknown_token_warning(run.predictions):
        view.notice(who + caveat, "warning")


def _show_retrained(view: View, run: FileRun, training: DataFile | None, runs: list[TrainingJob]) -> None:
    if retraining.are_finished(runs):
        found = retraining.evaluate_runs(view, run, training, runs)
        if found.caveat:
            view.notice(found.caveat, "warning")
        views.show_two_models(view, found.first, found.second)
        legends = [access(view.caller).history(job)[0] for job in runs]
        for sentence in dict.fromkeys([found.method, *(one for legend in legends for one in legend.get("notes", []))]):
            view.caption(sentence)
    else:
        retraining.show_progress(view, runs)
    with view.row():
        view.link("Open the corrected run, to download it", "finetune", part="train", run=runs[1].id)
        view.button("Compare other models", dict.fromkeys(["retrained", *LIST_SETTINGS]))


def _show_against(view: View, run: FileRun, test: DataFile) -> tuple[FileRun | None, list[str]]:
    other = default_comparison(run.model.name)
    if picker.chosen_name(view, "against", other) == view.about["model"]:
        view.notice("Choose another model as B, to see which rows it fixes and which it breaks.")
        return None, []
    second = file_run.run_second_model(view, picker.current_model(view, "against", other), test)
    _warn_of_unknown_tokens(view, second, "Model B: ")
    call = f"second = bv.load({second.model.name!r}).{file_run.python_call(second.file or test)}"
    return second, [call, *views.show_two_models(view, run, second)]


def _show_classifier(view: View, model: Model, which: str, toolbar: Box, places: tuple[Box, Box]) -> None:
    run, second, lines = file_run.run_model(view, model, places[0]), None, list[str]()
    test, own = run.file, file_run.has_own_file(view)
    assert test
    with view.group():  # always there, so that the lists below keep their place and their ticks
        if own and (matching := readings.column_and_label_note(run.predictions)):
            view.caption(matching)
        _warn_of_unknown_tokens(view, run)
        training = open_training(view, run, places[1], needed=which in ("influence", "corrections"))
        overlap = overlap_of(view, run, training) if training else None
        if training and overlap and (which == "mistakes" or (overlap.in_test.any() and "train" in view.settings)):
            show_overlap(view, overlap, training)
        corrections_view.show_last_correction(view, [file for file in (test, training) if file], which == "corrections")
    try:
        if which == "mistakes":
            lines = views.show_mistakes(view, run, overlap.in_test if overlap else None)
        elif which == "influence" and training:
            lines = show_influence(view, run, training)
        elif which == "influence":
            ask_for_training_file(view, "Influence lists the training rows that push the model towards a mistake.")
        elif which == "corrections":
            corrections_view.show_corrections(view, run, training)
        elif which == "models" and (runs := retraining.retrained_runs(view)):
            _show_retrained(view, run, training, runs)
        elif which == "models":
            second, lines = _show_against(view, run, test)
        else:
            lines = ONE_MODEL_VIEWS[which](view, run)
    except ThresholdError as error:
        view.notice(str(error))
    if lines:
        view.python(model, *_python_start(view, test), *lines)
    view.data("All rows", run.predictions.rows)
    with toolbar:
        _offer_report(view, run, test, training, second)
    if own:
        show_notes(view, run.predictions.notes)


def show(view: View) -> None:
    default, own = _default_model(view), file_run.has_own_file(view)
    name = picker.use_page_model(view, "tuned", default, "it has no sentence classifier")
    view.model_settings = [one for one in view.model_settings if one != "tuned"]  # another model B leaves A as it is
    places = _top_row(view, default, name)
    with view.row() as toolbar:
        which = _view_switch(view)
        view.spacer()
        if which == "models" and "retrained" not in view.settings:
            _classifier_menu(view, "against", default_comparison(name), "Model B")
    if not own and name == EXAMPLE:
        view.try_this(EXPERIMENTS)
    if name in (EXAMPLE, EXAMPLE_FIXED, EXAMPLE_MISLABELLED):
        view.notes("About the example with wrong labels" if name == EXAMPLE_MISLABELLED else "About the example")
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
    _show_classifier(view, model, which, toolbar, places)


def _run_of(result: Predictions) -> FileRun:
    """For a result that was made in Python. Nothing is computed again."""
    assert isinstance(result, Evaluation)
    assert isinstance(result.classifier, Model)
    return FileRun(result.classifier, KeyedArgument(result, uuid4().hex))


def show_evaluation(view: View, result: Evaluation) -> None:
    view.about["model"] = result.classifier.name
    which, run = view.choices("View", "view", {one: VIEWS[one] for one in ONE_MODEL_VIEWS}), _run_of(result)
    _warn_of_unknown_tokens(view, run)
    ONE_MODEL_VIEWS[which](view, run)


def show_two_evaluations(view: View, found: ModelComparison) -> None:
    view.about |= {"model": found.first.model, "second model": found.second.model}
    views.show_two_models(view, _run_of(found.first), _run_of(found.second))


def _own_models(link: ParsedLink) -> list[str]:
    """A sidebar model from outside the catalogue is loaded to see whether it is a classifier."""
    name = link.sidebar_model
    if "tuned" in link.query or name in CATALOGUE:
        names = [link.model("tuned", name if name in CLASSIFIERS else EXAMPLE)]
    else:
        model = link.load(name)
        names = [name, EXAMPLE] if model and not model.network.sequence_head else [name]
    if link.query.get("view") == "models" and "retrained" in link.query:
        names += [RUN_PREFIX + run for run in link.query["retrained"].split(",") if is_run_id(run)]
    elif link.query.get("view") == "models":
        names.append(link.model("against", default_comparison(names[-1])))
    return names


PAGE = Page(
    "Where does your model fail?",
    show,
    uses_sidebar_model=False,
    own_models=_own_models,
    settings=" ".join(
        ["view files pasted train by word search against score", *FILE_SETTINGS, *TRAINING_FILE_SETTINGS]
    ),
    model_settings=" ".join(["tuned focus mistakes threshold retrained", *LIST_SETTINGS, *retraining.RECIPE_SETTINGS]),
    resumed_settings=" ".join(
        [
            "view files pasted train tuned against retrained base",
            *COLUMN_SETTINGS,
            *LABEL_SETTINGS,
            *TRAINING_FILE_SETTINGS,
        ]
    ),
    sample_queries="view=shortcuts&word=the view=slices view=slices&by=length view=calibration "
    f"view=models&tuned={EXAMPLE}&against={EXAMPLE_FIXED} view=threshold&tuned={EXAMPLE} "
    f"view=influence&tuned={EXAMPLE_MISLABELLED}",
    results={Evaluation: show_evaluation, ModelComparison: show_two_evaluations},
)
