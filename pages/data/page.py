"""A classifier, a tagger or a QA model over a whole file: where it fails, and why."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import NamedTuple
from uuid import uuid4

from bertviz_core.analysis.evaluation import readings
from bertviz_core.analysis.evaluation.answers import AnswerEvaluation
from bertviz_core.analysis.evaluation.entities import TaggerEvaluation
from bertviz_core.analysis.evaluation.evaluate import Evaluation
from bertviz_core.analysis.evaluation.row_results import RowResults
from bertviz_core.analysis.evaluation.slices import OTHER_TASK, ModelComparison
from bertviz_core.analysis.evaluation.span_tasks import SpanEvaluation, marks_spans
from bertviz_core.analysis.evaluation.threshold import ThresholdError
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.api import Model
from bertviz_core.checkpoints.catalogue import CATALOGUE, NER_MODEL, QA_MODEL, RERANKER_MODEL, SENTIMENT_MODEL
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
from bertviz_core.ui.view import RerunPage, View
from bertviz_core.ui.widgets import picker
from bertviz_core.ui.widgets.file_menus import COLUMN_SETTINGS
from bertviz_core.ui.widgets.uploads import show_notes, upload_box
from pages.data import corrections_view, file_run, retraining, span_run, views
from pages.data.corrections import has_corrections
from pages.data.data_file import DataFile
from pages.data.file_run import FileRun
from pages.data.influence_view import show_influence
from pages.data.label_menus import FILE_SETTINGS, LABEL_SETTINGS, LIST_SETTINGS, TRAINING_FILE_SETTINGS
from pages.data.span_run import TAG_COLUMN, SpanRun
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
SPAN_VIEWS: dict[str, Callable[[View, SpanRun], list[str]]] = {
    "mistakes": views.show_span_mistakes,
    "slices": views.show_slices,
}
REPORT = "Report"


class Task(NamedTuple):
    """What the page says and offers for one kind of model."""

    name: str
    upload: str
    hint: str
    example: str
    views: tuple[str, ...]


CLASSIFYING = Task(
    "Classifier",
    "Upload texts, with or without labels: CSV, TSV, JSONL, xlsx, Parquet or plain lines",
    "text,label\nThe soup was cold.,negative\nWhat a view!,positive",
    "reviews that the model has not seen",
    tuple(VIEWS),
)
TAGGING = Task(
    "Tagger",
    "Upload tagged sentences: CoNLL columns, JSONL or Parquet with tokens and tags, or doccano's spans",
    "Ferries O\nleave O\nCape B-LOC\nTown I-LOC",
    "model-labelled sentences, messages and headlines",
    (*SPAN_VIEWS, "models"),
)
ANSWERING = Task(
    "QA model",
    "Upload questions: SQuAD's JSON, or a table with question, context and answers",
    "question,context,answer\nWhere is the key?,The key hangs in the shed.,in the shed",
    "model-labelled questions on five passages",
    TAGGING.views,
)
SPAN_TASKS = {"tag": TAGGING, "answer": ANSWERING}  # by `fine_tuned_for`
MODELS = dict.fromkeys(CLASSIFIERS, CLASSIFYING) | {NER_MODEL: TAGGING, QA_MODEL: ANSWERING}


def _default_model(view: View) -> str:
    """The sidebar's, if it is fine-tuned for one of the page's tasks."""
    name = picker.chosen_name(view)
    if name in CATALOGUE:
        return name if name in MODELS else EXAMPLE
    model = None if view.settings.text("tuned").strip() else picker.candidate_model(view, needed=True)
    return name if model and fine_tuned_for(model) else EXAMPLE


def _model_menu(view: View, setting: str, default: str, label: str) -> None:
    with view.row(f"{setting}_menu"):
        view.caption(label)
        picker.model_menu(view, setting, default, label, list(MODELS), label_visibility="collapsed", width=270)


def _training_box(view: View, name: str, most: str) -> tuple[Box, KeyedArgument | None]:
    with view.popover("Training file") as place:
        label = "Upload the rows that the classifier was trained on, with their labels"
        training = upload_box(view, label, "train", (*TRAINING_FILE_SETTINGS, *LIST_SETTINGS), replaces=True)
        view.caption(most + (" Without one, this example uses its own." if name == EXAMPLE_MISLABELLED else ""))
    return place, training


def _top_row(view: View, default: str, name: str, task: Task) -> tuple[Box, Box]:
    """Returns the places for the test file's own controls, and for the training file's."""

    def paste(text: str) -> None:
        view.settings.change_privately("pasted", text if text.strip() else ())
        view.settings.put(**dict.fromkeys(["files", TAG_COLUMN, *FILE_SETTINGS]))

    own = given_files(view)
    most = f"Up to {file_run.MAX_ROWS if view.caller.can_teach else file_run.MAX_VISITOR_ROWS:,} rows."
    with view.row("data_top"):
        with view.popover("Your file" if own else "Use your own file") as place:
            upload_box(view, task.upload, "files", ("pasted", TAG_COLUMN, *FILE_SETTINGS), replaces=True)
            view.control("text", "Or paste them", "pasted", view.settings.text("pasted"), paste, placeholder=task.hint)
            view.caption(most)
        training_place, training = _training_box(view, name, most) if task == CLASSIFYING else (place, None)
        example = "shop reviews, from templates" if name == EXAMPLE_MISLABELLED else task.example
        names = [PurePath(file).name for files in (own, training) if files for file, _ in files.value]
        view.caption(", ".join(names)[:60] if own else f"An example: {example}")
        view.spacer()
        _model_menu(view, "tuned", default, task.name)
    return place, training_place


def _view_switch(view: View, task: Task) -> str:
    if (which := view.settings.choice("view", list(VIEWS))) not in task.views:
        view.settings.notify(f"{VIEWS[which]} is for sentence classifiers, so the page shows the mistakes.")
        view.settings.put(view=None)
        which = task.views[0]
    ended = dict.fromkeys([*LIST_SETTINGS, "word"])
    change = partial(view.settings.change, **ended)
    buttons = [
        Button(f"view={one}", VIEWS[one], partial(change, view=one), "chosen" if one == which else "")
        for one in task.views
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
            *map(note, filter(None, [found.caveat, found.traced, found.method])),
            *rest,
        ]
    parts += corrections_view.changes_section([file for file in (training, run.file) if file])
    parts += [tag("h2", "The classifier that you chose")] if parts else []
    return "".join(parts) + (note(overlap_of(view, run, training).sentence) if training else "")


def _report_button(view: View, write: Callable[[], bytes]) -> None:
    view.file(REPORT, f"{file_name(view, REPORT)}.html", "text/html", write, button=True)


def _offer_report(view: View, run: FileRun, test: DataFile, training: DataFile | None, second: FileRun | None) -> None:
    """Shortcuts are looked for, and further models are run, only once the report is asked for."""
    wanted = view.memory.get("download") == REPORT
    tested = views.suspects(view, run) if wanted and run.predictions.labelled.any() else None
    versus = views.versus_of(view, run, second) if second else None
    opening = _report_opening(view, run, training) if wanted else ""
    write = partial(report, run.predictions, ", ".join(test.names), tested, versus, opening)
    _report_button(view, write)


def _python_start(view: View, call: str, module: str = "reviews", has_changes: bool = False) -> list[str]:
    """`module` holds the example's file."""
    lines = [f"from pathlib import Path\n\nimport pandas as pd\nfrom bertviz_core.text import {module}"]
    lines.append("\npd.set_option('display.max_columns', None)")
    if (pasted := view.settings.text("pasted")).strip():
        lines.append(f"Path('pasted text.txt').write_text({pasted!r}, encoding='utf-8')")
    if has_changes:
        lines.append(
            "# The page has made your corrections. For its numbers, download the corrected file and name it here."
        )
    return [*lines, f"result = model.{call}"]


def _show_caveats(view: View, run: views.Run, who: str = "") -> None:
    for caveat in readings.caveats(run.predictions):
        view.notice(who + caveat, "warning")


def _show_retrained(view: View, run: FileRun, training: DataFile | None, runs: list[TrainingJob]) -> list[str]:
    lines = []
    if retraining.are_finished(runs):
        found = retraining.evaluate_runs(view, run, training, runs)
        if found.caveat:
            view.notice(found.caveat, "warning")
        if found.traced:
            view.markdown(found.traced)
        lines = [*retraining.python_lines(run, found), *views.show_two_models(view, found.first, found.second)]
        legends = [access(view.caller).history(job)[0] for job in runs]
        for sentence in dict.fromkeys([found.method, *(one for legend in legends for one in legend.get("notes", []))]):
            view.caption(sentence)
    else:
        retraining.show_progress(view, runs)
    with view.row():
        view.link("Open the corrected run, to download it", "finetune", part="train", run=runs[1].id)
        view.button("Compare other models", dict.fromkeys(["retrained", *LIST_SETTINGS]))
    return lines


def _model_b(view: View, first: Model) -> Model | None:
    """None, with a notice, while there is none to compare with."""
    other = default_comparison(first.name)
    if picker.chosen_name(view, "against", other) == view.about["model"]:
        view.notice("Choose another model as B, to see which rows it fixes and which it breaks.")
        return None
    if _task_of(second := picker.current_model(view, "against", other)) != _task_of(first):
        view.notice(OTHER_TASK, "warning")
        return None
    return second


def _show_against(view: View, run: FileRun, test: DataFile) -> tuple[FileRun | None, list[str]]:
    if not (other := _model_b(view, run.model)):
        return None, []
    second = file_run.run_second_model(view, other, test)
    _show_caveats(view, second, "Model B: ")
    call = f"second = bv.load({second.model.name!r}).{file_run.python_call(second.file or test)}"
    return second, [call, *views.show_two_models(view, run, second)]


def _show_classifier(view: View, model: Model, which: str, toolbar: Box, places: tuple[Box, Box]) -> None:
    run, second, lines = file_run.run_model(view, model, places[0]), None, list[str]()
    test, own = run.file, file_run.has_own_file(view)
    assert test
    with view.group():  # always there, so that the lists below keep their place and their ticks
        if own and (matching := readings.column_and_label_note(run.predictions)):
            view.caption(matching)
        _show_caveats(view, run)
        training = open_training(view, run, places[1], needed=which in ("influence", "corrections"))
        overlap = overlap_of(view, run, training) if training else None
        if training and overlap and (which == "mistakes" or (overlap.left_in(training) and "train" in view.settings)):
            show_overlap(view, overlap, training)
        corrections_view.show_last_correction(view, [file for file in (test, training) if file], which == "corrections")
    try:
        if which == "mistakes":
            lines = views.show_mistakes(view, run, overlap.in_test if overlap else None)
        elif which == "influence" and training:
            lines = show_influence(view, run, training)
        elif which == "influence":
            model.require_native()
            ask_for_training_file(view, "Influence lists the training rows that push the model towards a mistake.")
        elif which == "corrections":
            corrections_view.show_corrections(view, run, training)
        elif which == "models" and (runs := retraining.retrained_runs(view)):
            lines = _show_retrained(view, run, training, runs)
        elif which == "models":
            second, lines = _show_against(view, run, test)
        else:
            lines = ONE_MODEL_VIEWS[which](view, run)
    except ThresholdError as error:
        view.notice(str(error))
    if lines:
        start = _python_start(view, file_run.python_call(test), has_changes=bool(test.changes))
        view.python(model, *(start[:-1] if lines[0].startswith("result =") else start), *lines)
    view.data("All rows", run.predictions.rows)
    with toolbar:
        _offer_report(view, run, test, training, second)
    if own:
        show_notes(view, run.predictions.notes)


def _show_spans(view: View, model: Model, which: str, toolbar: Box, place: Box) -> None:
    run, second, lines = span_run.run_model(view, model, place), None, list[str]()
    results, own = run.predictions, file_run.has_own_file(view)
    assert run.file
    if own and (matching := readings.column_and_label_note(results)):
        view.caption(matching)
    _show_caveats(view, run)
    if which in SPAN_VIEWS:
        lines = SPAN_VIEWS[which](view, run)
    elif other := _model_b(view, model):
        second = span_run.run_second_model(view, other, run)
        _show_caveats(view, second, "Model B: ")
        lines = [f"second = bv.load({other.name!r}).{second.call}", *views.show_two_models(view, run, second)]
    if lines:
        view.python(model, *_python_start(view, run.call, "example_files"), *lines)
    view.data("All rows", results.rows)
    source = ", ".join(PurePath(name).name for name, _ in run.file.files.value)
    versus = views.versus_of(view, run, second) if second else None
    with toolbar:
        _report_button(view, partial(report, results, source, None, versus))
    if own:
        show_notes(view, results.notes)


def _task_of(model: Model) -> Task:
    return SPAN_TASKS.get(fine_tuned_for(model) or "", CLASSIFYING)


def _check_uploads(view: View) -> None:
    """Uploads end with the server, and corrections do not."""
    settings = view.settings
    named = {name for name in ("files", "pasted", "train") if name in settings}
    given_files(view)  # reading an upload that is gone takes it out of the link
    settings.files("train")
    gone = {name for name in named if name not in settings}
    if gone - {"train"}:  # the rows that the link names are not the example's
        settings.put(**dict.fromkeys(FILE_SETTINGS))
    if gone and has_corrections(view.caller):
        settings.notify("Your corrections and runs are safe. Give the same files again, and they are back.")


def show(view: View) -> None:
    _check_uploads(view)
    default, own = _default_model(view), file_run.has_own_file(view)
    name = picker.use_page_model(view, "tuned", default, "it has no sentence classifier")
    view.model_settings = [one for one in view.model_settings if one != "tuned"]  # another model B leaves A as it is
    # The controls are drawn before the model is open. If it turns out to have another task, they are drawn again.
    task = view.memory.get(f"task of {name}") or MODELS.get(name, CLASSIFYING)
    places = _top_row(view, default, name, task)
    with view.row() as toolbar:
        which = _view_switch(view, task)
        view.spacer()
        if which == "models" and (task != CLASSIFYING or "retrained" not in view.settings):
            _model_menu(view, "against", default_comparison(name), "Model B")
    if not own and name == EXAMPLE:
        view.try_this(EXPERIMENTS)
    if name in (EXAMPLE, EXAMPLE_FIXED, EXAMPLE_MISLABELLED):
        view.notes("About the example with wrong labels" if name == EXAMPLE_MISLABELLED else "About the example")
    view.notes("What these views can and cannot say" if task == CLASSIFYING else "How entities and answers are scored")

    model = picker.current_model(view, "tuned", default)
    if _task_of(model) != task:
        view.memory[f"task of {name}"] = _task_of(model)
        raise RerunPage
    if marks_spans(model):
        _show_spans(view, model, which, toolbar, places[0])
        return
    if model.network.sequence_head is None:
        advice = "Choose a model that was fine-tuned as one, as a tagger or to find answers."
        view.notice(f"{model.name} has no sentence classifier. {advice}", "warning")
        picker.offer_model(view, SENTIMENT_MODEL, setting="tuned")
        return
    if own and name == EXAMPLE:
        with view.row():
            view.notice("This is still the example's small classifier. Choose yours at the top right.")
            picker.offer_model(view, SENTIMENT_MODEL, "Use the sentiment DistilBERT", "tuned")
    _show_classifier(view, model, which, toolbar, places)


def _run_of(result: RowResults) -> views.Run:
    """For a result that was made in Python. Nothing is computed again."""
    if isinstance(result, SpanEvaluation):
        return SpanRun(KeyedArgument(result, uuid4().hex))
    assert isinstance(result, Evaluation)
    assert isinstance(result.classifier, Model)
    return FileRun(result.classifier, KeyedArgument(result, uuid4().hex))


def show_evaluation(view: View, result: Evaluation) -> None:
    view.about["model"] = result.classifier.name
    which, run = view.choices("View", "view", {one: VIEWS[one] for one in ONE_MODEL_VIEWS}), _run_of(result)
    _show_caveats(view, run)
    assert isinstance(run, FileRun)
    ONE_MODEL_VIEWS[which](view, run)


def show_span_evaluation(view: View, result: SpanEvaluation) -> None:
    view.about["model"] = result.model
    which, run = view.choices("View", "view", {one: VIEWS[one] for one in SPAN_VIEWS}), _run_of(result)
    assert isinstance(run, SpanRun)
    _show_caveats(view, run)
    SPAN_VIEWS[which](view, run)


def show_two_evaluations(view: View, found: ModelComparison) -> None:
    view.about |= {"model": found.first.model, "second model": found.second.model}
    views.show_two_models(view, _run_of(found.first), _run_of(found.second))


def _own_models(link: ParsedLink) -> list[str]:
    """A sidebar model from outside the catalogue is loaded to see whether it is a classifier."""
    name = link.sidebar_model
    if "tuned" in link.query or name in CATALOGUE:
        names = [link.model("tuned", name if name in MODELS else EXAMPLE)]
    else:
        model = link.load(name)
        names = [name, EXAMPLE] if model and not fine_tuned_for(model) else [name]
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
        ["view files pasted train by word search against score", TAG_COLUMN, *FILE_SETTINGS, *TRAINING_FILE_SETTINGS]
    ),
    model_settings=" ".join(["tuned focus mistakes threshold retrained", *LIST_SETTINGS, *retraining.RECIPE_SETTINGS]),
    resumed_settings=" ".join(
        [
            "view files pasted train tuned against retrained base",
            TAG_COLUMN,
            *COLUMN_SETTINGS,
            *LABEL_SETTINGS,
            *TRAINING_FILE_SETTINGS,
        ]
    ),
    sample_queries="view=shortcuts&word=the view=slices view=slices&by=length view=calibration "
    f"view=models&tuned={EXAMPLE}&against={EXAMPLE_FIXED} view=threshold&tuned={EXAMPLE} "
    f"view=influence&tuned={EXAMPLE_MISLABELLED}",
    results={
        Evaluation: show_evaluation,
        TaggerEvaluation: show_span_evaluation,
        AnswerEvaluation: show_span_evaluation,
        ModelComparison: show_two_evaluations,
    },
)
