"""Questions, each with a passage and the answers that count: SQuAD's JSON, or a table with a row for each question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files.annotated import (
    AnnotatedRows,
    Part,
    Record,
    Row,
    find_column,
    gather,
    nested,
    other_columns,
    records_of,
)
from bertviz_core.text.files.column_roles import ColumnChoice
from bertviz_core.text.files.decoding import File, FileError, decode_text, normalize_text, unpack
from bertviz_core.text.files.jsonl import read_records
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.tables import RawTable, binary_tables, from_records, parse_text_table
from bertviz_core.text.words import Span

QUESTION_NAMES = ("question", "query")
PASSAGE_NAMES = ("context", "passage", "paragraph", "text")
ANSWER_NAMES = ("answers", "answer", "answer text")
IMPOSSIBLE, START = "is impossible", "answer start"


@dataclass(frozen=True)
class AnsweredQuestion:
    question: str
    passage: str
    answers: tuple[str, ...] | None  # empty if the passage has no answer, and None if the file does not say
    span: Span | None = None  # where the first one stands in the passage


def read_questions(files: Sequence[File], columns: ColumnChoice) -> AnnotatedRows[AnsweredQuestion]:
    """In `columns`, the text is the question and the pair is the passage."""
    opened, notes = unpack(files)
    parts = [_part(table, columns) for name, data in opened for table in _tables(name, data)]
    rows = gather(parts, notes, "question")
    if columns.label == ():
        return replace(rows, annotations=[replace(one, answers=None, span=None) for one in rows.annotations])
    return rows


def _tables(name: str, data: bytes) -> list[RawTable]:
    if tables := binary_tables(name, data):
        return tables
    text = decode_text(name, data, notes := FileNotes(name))
    if '"paragraphs"' in text and nested(text) is None and nested(text.strip().partition("\n")[0]) is None:
        raise FileError(f"{quoted(name)} looks like SQuAD's format, but is not valid JSON. Save or download it again.")
    if (values := read_records(name, text, notes)) is None:
        return [parse_text_table(name, text, notes, word_labels=False)]
    flat = [row for _, value in values for row in _flattened(value, {})]
    if flat != [value for _, value in values]:
        values, notes.unit = list(enumerate(flat, 1)), "question"
    return [from_records(values, notes)]


def _flattened(value: Any, above: dict[str, Any]) -> Iterator[Any]:
    """SQuAD nests questions in paragraphs, and those in articles. Each question takes along what stands above it."""
    if not isinstance(value, dict):
        yield value
    elif key := next((key for key in ("paragraphs", "qas") if isinstance(value.get(key), list)), None):
        above = above | {name: item for name, item in value.items() if name not in (key, "id")}
        for item in value[key]:
            yield from _flattened(item, above)
    else:
        yield above | value


def _answers(record: Record, name: str) -> list[tuple[Any, Any]] | None:
    """Each answer's text and start. SQuAD has a list of objects, and Hugging Face's datasets an object of lists."""
    if record.get(IMPOSSIBLE, "").strip().lower() in ("true", "1"):
        return []
    match nested(record[name]):
        case {"text": list(texts), **rest}:
            starts = rest.get("answer_start")
            return [(text, starts[0] if isinstance(starts, list) and starts else None) for text in texts]
        case {"text": text, **rest}:
            return [(text, rest.get("answer_start"))]
        case list(items):
            return [
                (one.get("text"), one.get("answer_start")) if isinstance(one, dict) else (one, None) for one in items
            ]
    start = record.get(START, "").strip()
    return [(record[name], int(start) if start.isdecimal() else None)] if record[name].strip() else None


def _place(passage: str, answer: str, start: Any) -> Span | None:
    """The nearest to `start`, which is often a little off."""
    near = max(0, start) if isinstance(start, int) else 0
    found = [at for at in (passage.find(answer, near), passage.rfind(answer, 0, near + len(answer))) if at >= 0]
    at = min(found, key=lambda at: abs(at - near), default=None)
    return None if at is None else (at, at + len(answer))


def _part(table: RawTable, columns: ColumnChoice) -> Part:
    notes, wanted = table.notes, {*QUESTION_NAMES, str(columns.text).lower()}
    names, records = records_of(table, lambda names: not wanted.isdisjoint(names)) or ([], {})
    chosen = (columns.text, columns.pair, next(iter(columns.label or ()), None)) if names else (None,) * 3
    question_name, passage_name, answer_name = (
        find_column(notes.source, names, one, usual)
        for one, usual in zip(chosen, (QUESTION_NAMES, PASSAGE_NAMES, ANSWER_NAMES), strict=True)
    )
    if not (question_name and passage_name):
        raise FileError(
            f"{quoted(notes.source)} has no questions with passages. Give SQuAD's JSON, or a table with the columns "
            "“question”, “context” and “answers”."
        )
    rows: list[Row | None] = []
    used = [question_name, passage_name, answer_name, IMPOSSIBLE, START, "plausible answers"]
    for (place, record), others in zip(records.items(), other_columns(records, used), strict=True):
        question, passage = normalize_text(record[question_name]), normalize_text(record[passage_name])
        given = _answers(record, answer_name) if answer_name else None
        if not (question and passage) or any(not isinstance(text, str | int | float) for text, _ in given or ()):
            notes.add(
                f"skipped, {'an answer has no text' if question and passage else 'no question or passage'}", place
            )
            rows.append(None)
            continue
        answers = None if given is None else tuple(filter(None, (normalize_text(str(text)) for text, _ in given)))
        span = _place(passage, answers[0], given[0][1]) if given and answers else None
        if answers and not span:
            notes.add("kept, but the answer does not appear in the passage", place)
        rows.append(Row((question, passage), AnsweredQuestion(question, passage, answers, span), others))
    return Part(rows, notes)
