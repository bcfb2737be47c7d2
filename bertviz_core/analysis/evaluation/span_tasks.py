"""Reading a file and evaluating on it, for a model that is a tagger or a QA model."""

from collections.abc import Sequence

from bertviz_core.analysis.evaluation.answers import AnswerEvaluation, evaluate_qa
from bertviz_core.analysis.evaluation.entities import TaggerEvaluation
from bertviz_core.analysis.evaluation.scoring import Cached, uncached
from bertviz_core.analysis.evaluation.tagging import evaluate_tagger
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.progress import Progress, no_progress
from bertviz_core.analysis.tasks.token_heads import fine_tuned_for
from bertviz_core.text.files.annotated import AnnotatedRows
from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.decoding import File
from bertviz_core.text.files.label_mapping import LabelMapping
from bertviz_core.text.files.squad import read_questions
from bertviz_core.text.files.tagged import read_tagged

SpanEvaluation = TaggerEvaluation | AnswerEvaluation


def marks_spans(model: LoadedModel) -> bool:
    return fine_tuned_for(model) in ("tag", "answer")


def tags_of(model: LoadedModel) -> tuple[str, ...] | None:
    """None for a QA model."""
    return model.config.labels if fine_tuned_for(model) == "tag" else None


def read_annotated(files: Sequence[File], columns: ColumnChoice, tags: Sequence[str] | None) -> AnnotatedRows:
    """`tags` are those of `tags_of`."""
    return read_questions(files, columns) if tags is None else read_tagged(files, columns, tags)


def evaluate_spans(
    model: LoadedModel,
    rows: AnnotatedRows,
    mapping: LabelMapping,
    progress: Progress = no_progress,
    cached: Cached = uncached,
) -> SpanEvaluation:
    if tags_of(model) is None:
        return evaluate_qa(model, rows, progress, cached)
    return evaluate_tagger(model, rows, mapping, progress, cached)
