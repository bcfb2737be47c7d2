"""Runs a tagger or a QA model over the user's file, and asks what its entity types mean."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bertviz_core.analysis.evaluation.span_tasks import SpanEvaluation, evaluate_spans, read_annotated, tags_of
from bertviz_core.analysis.progress import Progress
from bertviz_core.api import Model
from bertviz_core.server.cache import KeyedArgument, cached
from bertviz_core.text.example_files import ENTITIES_FILE, QUESTIONS_FILE
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.decoding import File
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError, number_in
from bertviz_core.text.files.tables import MAX_COLUMNS
from bertviz_core.text.tags import types_of
from bertviz_core.ui.parts import Box
from bertviz_core.ui.settings import range_parser
from bertviz_core.ui.training.user_data import given_files, read_given
from bertviz_core.ui.view import StopPage, View
from bertviz_core.ui.widgets.file_menus import UNSET, chosen_label_map, label_map_menus
from pages.data import file_run
from pages.data.label_menus import LABEL_SETTINGS, LIST_SETTINGS

TAG_COLUMN = "tag_column"  # a setting of its own, since a classifier's label column means nothing here
AS_IT_IS = "(as it is)"
MAX_MENUS = 40
ENTITIES, QUESTIONS = file_run.built_in(ENTITIES_FILE), file_run.built_in(QUESTIONS_FILE)


@dataclass(frozen=True)
class SpanFile:
    files: KeyedArgument[Sequence[File]]
    columns: ColumnChoice
    rows: KeyedArgument[AnnotatedRows]


@dataclass(frozen=True)
class SpanRun:
    keyed: KeyedArgument[SpanEvaluation]
    model: Model | None = None  # this and the rest are absent for a result that was made in Python
    file: SpanFile | None = None
    call: str = ""  # of `evaluate`, which reads the file as the page does

    @property
    def predictions(self) -> SpanEvaluation:
        return self.keyed.value


def _read(
    files: KeyedArgument[Sequence[File]], columns: ColumnChoice, tags: tuple[str, ...] | None, progress: object = None
) -> KeyedArgument[AnnotatedRows]:
    return KeyedArgument(read_annotated(files.value, columns, tags), f"{files.key} {columns} {tags}")


def _evaluate(
    model: Model, rows: KeyedArgument[AnnotatedRows], meanings: LabelMapping, progress: Progress
) -> KeyedArgument[SpanEvaluation]:
    result = evaluate_spans(model, rows.value, meanings, progress, cached)
    return KeyedArgument(result, f"{rows.key} {meanings} {model.name} {hash(result.probabilities.tobytes())}")


def _open(view: View, model: Model, files: KeyedArgument[Sequence[File]], columns: ColumnChoice) -> SpanFile:
    rows = read_given(view, files, _read, columns, tags_of(model))
    file_run.check_limits(view, rows)
    return SpanFile(files, columns, rows)


def _meanings(view: View, model: Model, prefix: str, left_out: Sequence[str]) -> LabelMapping:
    """Without what was said for another model's labels. `left_out` are the types that model A is not scored on."""
    known = {*model.config.labels, *types_of(model.config.labels), LEFT_OUT, AS_IT_IS}
    said = {own: meant for own, meant in chosen_label_map(view, prefix).items() if meant in known}
    said |= dict.fromkeys(left_out, LEFT_OUT)
    return LabelMapping(tuple((own, own if meant == AS_IT_IS else meant) for own, meant in said.items()))


def _menus(view: View, model: Model, matched: Mapping[str, str], prefix: str) -> None:
    """For tags that are numbers, a menu for each number. Otherwise one for each of the file's types."""
    if numbers := {own: meant for own, meant in matched.items() if number_in(own) is not None and own.isdecimal()}:
        matched, choices = numbers, {tag: tag for tag in (*model.config.labels, *numbers.values()) if tag != UNSET}
    else:
        choices = {kind: kind for kind in types_of(model.config.labels)}
        choices |= {AS_IT_IS: "none: count it as missed", LEFT_OUT: "none: do not score it"}
    shown = {own: meant if meant in choices or meant == UNSET else AS_IT_IS for own, meant in matched.items()}
    label_map_menus(view, dict(list(shown.items())[:MAX_MENUS]), choices, LIST_SETTINGS, prefix)


def _offer_to_leave_out(view: View, result: SpanEvaluation, prefix: str) -> None:
    """The model's types that the file never uses."""
    if result.labelled.any() and (unused := getattr(result, "unused_types", ())):
        said = json.dumps(chosen_label_map(view, prefix) | dict.fromkeys(unused, LEFT_OUT), ensure_ascii=False)
        label = f"Do not score the types that the file never uses{' (model B)' if prefix else ''}"
        view.button(label, {f"{prefix}meanings": said, **dict.fromkeys(LIST_SETTINGS)})


def _run(view: View, model: Model, file: SpanFile, prefix: str = "", left_out: Sequence[str] = ()) -> SpanRun:
    meanings = _meanings(view, model, prefix, left_out) if tags_of(model) else LabelMapping()
    try:
        found = view.compute_long(f"Running {model.name} over the rows", _evaluate, model, file.rows, meanings)
    except LabelsError as error:
        if not (prefix or file_run.has_own_file(view)):
            view.caption(
                f"The example's types are not those of {model.name}, so they are left out. Bring your own file."
            )
            return _run(view, model, _open(view, model, file.files, replace(file.columns, label=())))
        view.notice(f"For model B: {error}" if prefix else str(error), "warning")
        _menus(view, model, dict(meanings.pairs) | dict.fromkeys(error.unclear, UNSET), prefix)
        raise StopPage from None
    result = found.value
    if result.label_map:
        with view.fold(f"What the file's tags mean{' for model B' if prefix else ''}"):
            _menus(view, model, result.label_map, prefix)
            _offer_to_leave_out(view, result, prefix)
    return SpanRun(found, model, file, file_run.evaluate_call(file.files, file.columns, meanings))


def run_model(view: View, model: Model, place: Box) -> SpanRun:
    """Where several columns could hold the tags, their menu goes to `place`."""
    settings, own, is_tagger = view.settings, given_files(view), tags_of(model) is not None
    column = settings.parsed(TAG_COLUMN, None, range_parser(1, MAX_COLUMNS), "a column's number")
    columns = ColumnChoice(label=(column,) if column and own and is_tagger else None)

    def choose(number: str | None) -> None:
        settings.change(**dict.fromkeys([*LIST_SETTINGS, *LABEL_SETTINGS]), **{TAG_COLUMN: number})

    with place:
        if columns.label:
            view.button("Find the tags by their contents again", {TAG_COLUMN: None})
    file = _open(view, model, own or (ENTITIES if is_tagger else QUESTIONS), columns)
    with place:
        if len(choices := {str(number): name for number, name in file.rows.value.tag_columns.items()}) > 1:
            view.control("menu", "Column of tags", TAG_COLUMN, str(file.rows.value.tag_column), choose, choices=choices)
    return _run(view, model, file)


def run_second_model(view: View, model: Model, first: SpanRun) -> SpanRun:
    """Model B, on the very rows and tags that model A reads."""
    assert first.file
    said = [own for own, meant in first.predictions.label_map.items() if meant == LEFT_OUT]
    file, column = first.file, first.file.rows.value.tag_column
    if len(file.rows.value.tag_columns) > 1 and file.columns.label is None and column:
        file = replace(file, columns=ColumnChoice(label=(column,)))
    return _run(view, model, file, "against_", said)
