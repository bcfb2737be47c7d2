"""Sentences with their entities: CoNLL's columns, lists of tokens and tags, or spans of characters."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files import conll
from bertviz_core.text.files.annotated import (
    AnnotatedRows,
    Part,
    Record,
    Row,
    cells_of,
    column_list,
    find_column,
    gather,
    nested,
    other_columns,
    records_of,
)
from bertviz_core.text.files.column_roles import ColumnChoice, ModelLabels, label_key
from bertviz_core.text.files.decoding import File, FileError, decode_text, normalize_text, unpack
from bertviz_core.text.files.delimited import split_rows
from bertviz_core.text.files.jsonl import read_records
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.parsed_tables import TAGGED_SUFFIXES
from bertviz_core.text.files.rows import read_rows
from bertviz_core.text.files.tables import RawTable, binary_tables, from_records
from bertviz_core.text.tags import Entity, types_of
from bertviz_core.text.user_input import validate_text
from bertviz_core.text.words import Span, strip_span

TOKEN_NAMES = ("tokens", "words", "token", "word")
TEXT_NAMES = ("text", "sentence", "data", "content")
TAG_NAMES = ("ner tags", "tags", "labels", "label", "ner", "ner labels", "bio tags", "iob tags", "upos", "pos tags")
SPAN_NAMES = ("entities", "spans", "label", "labels", "annotations")


@dataclass(frozen=True)
class TaggedText:
    """It has `tags` or `entities`, or neither if the file gives none."""

    text: str
    words: tuple[Span, ...] = ()  # the file's own tokens, which `text` joins with spaces
    tags: tuple[str, ...] | None = None  # for each of them, as the file spells it
    entities: tuple[Entity, ...] | None = None


def read_tagged(files: Sequence[File], columns: ColumnChoice, tags: Sequence[str]) -> AnnotatedRows[TaggedText]:
    """`tags` are the model's, which tell the right column where several hold tags."""
    opened, notes = unpack(files)
    known = set(map(label_key, types_of(tags)))
    parts = [part for name, data in opened for part in _parts(name, data, columns, known)]
    rows = gather(parts, notes, "sentence")
    if columns.label == ():
        return replace(rows, annotations=[TaggedText(one.text, one.words) for one in rows.annotations], columns="")
    return rows


def _parts(name: str, data: bytes, columns: ColumnChoice, known: Collection[str]) -> list[Part]:
    if tables := binary_tables(name, data):
        found = [_from_table(table, columns, known) for table in tables]
    else:
        found = [_from_text(name, decode_text(name, data, notes := FileNotes(name)), notes, columns, known)]
    if any(found):
        return [part for part in found if part]
    if name.lower().endswith(TAGGED_SUFFIXES):
        raise conll.no_tags_error(name)
    plain = read_rows([(name, data)], replace(columns, pair="none", label=()), ModelLabels(("O",)))
    notes = FileNotes(name)
    notes.add("no tags or spans were found, so each row was read as a plain text")
    others = plain.others.to_dict("index")
    return [Part([Row((text,), TaggedText(text), others[row]) for row, text in plain.texts.text.items()], notes)]  # type: ignore[arg-type]


def _from_text(name: str, text: str, notes: FileNotes, columns: ColumnChoice, known: Collection[str]) -> Part | None:
    if (values := read_records(name, text, notes)) is not None:
        whole = nested(text) if text.lstrip().startswith("{") else None
        is_one_row = isinstance(whole, dict) and any(_are_strings(whole.get(key)) for key in TOKEN_NAMES)
        return _from_table(from_records([(1, whole)] if is_one_row else values, notes), columns, known)
    lines = conll.split_lines(text)
    if not name.lower().endswith((".csv", ".tsv")):
        return _from_lines(lines, notes, columns, known)
    rows, separator = split_rows(text, FileNotes(name))
    table = RawTable({place: row for place, row in rows.items() if "".join(row).strip()}, notes)
    if separator == "\t" and not _has_lists(table):  # CoNLL has no quoting, and a quote is a common token
        return _from_lines(lines, notes, columns, known) or _from_table(table, columns, known)
    return _from_table(table, columns, known) or _from_lines(lines, notes, columns, known)


def _are_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _has_lists(table: RawTable) -> bool:
    """Whether a row is a sentence, and not a token. Its tags are then a list, or stand with spaces between them."""
    cells = [value for row in list(table.rows.values())[:50] for value in row]
    spaced = (value.split() for value in cells if " " in value.strip())
    return any(isinstance(nested(value), list) for value in cells) or any(all(map(conll.is_tag, one)) for one in spaced)


def _from_table(table: RawTable, columns: ColumnChoice, known: Collection[str]) -> Part | None:
    if table.keys is None and not _has_lists(table):
        return _from_lines(cells_of(table), table.notes, columns, known)
    wanted = {*TOKEN_NAMES, *TEXT_NAMES, str(columns.text).lower()}
    if not (found := records_of(table, lambda names: not wanted.isdisjoint(names))):
        return None
    (names, records), source = found, table.notes.source
    label = find_column(source, names, next(iter(columns.label or ()), None), ())
    text = find_column(source, names, columns.text, TEXT_NAMES)
    spans = [name for name in ([label] if label else SPAN_NAMES) if name in names and _holds_spans(records, name)]
    tokens = find_column(source, names, columns.text, TOKEN_NAMES + TEXT_NAMES)
    if text and spans and not _holds_lists(records, text):
        fullest = max(spans, key=lambda name: sum(bool(nested(record[name])) for record in records.values()))
        return _from_spans(records, text, fullest, table.notes)
    if tokens is None:
        if any(_holds_lists(records, name) for name in names):
            raise FileError(
                f"{quoted(source)} has no column named “tokens” or “text”: it has {column_list(names)}. "
                "Rename the one that holds the tokens to “tokens”."
            )
        return None
    return _from_lists(table, names, records, tokens, label, known)


def _tagged(pairs: Sequence[tuple[str, str | None]], others: Record) -> Row | None:
    """A token that is only a blank is left out, since no tokenizer keeps it."""
    if not (pairs := [(word, tag) for token, tag in pairs if (word := normalize_text(token))]):
        return None
    words, tags = zip(*pairs, strict=True)
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    spans = tuple((start, start + len(word)) for start, word in zip(starts, words, strict=False))
    return Row((text := " ".join(words),), TaggedText(text, spans, None if None in tags else tags), others)


def _from_lines(lines: conll.Lines, notes: FileNotes, choice: ColumnChoice, known: Collection[str]) -> Part | None:
    if (columns := conll.find_columns(notes.source, lines, choice, known)) is None:
        return None
    rows = [_tagged(pairs, {}) if pairs else None for pairs in conll.sentences(lines, columns, notes)]
    read = f"The tokens are read from column {columns.tokens + 1}, and the tags from column {columns.tags + 1}."
    candidates = {at + 1: f"{at + 1}: {values}" for at, values in columns.candidates.items()}
    return Part(rows, notes, {"columns": read, "tag_columns": candidates, "tag_column": columns.tags + 1})


def _holds_lists(records: dict[int, Record], name: str) -> bool:
    return isinstance(nested(next((record[name] for record in records.values() if record[name]), "")), list)


def _items(value: str) -> list[Any]:
    return found if isinstance(found := nested(value), list) else value.split()


def _tag_text(value: Any) -> str | None:
    """Hugging Face's test sets have -1 where a tag is withheld."""
    text = normalize_text(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    return None if value is None or text in ("", "-1") else text


def _from_lists(
    table: RawTable,
    names: list[str],
    records: dict[int, Record],
    tokens: str,
    label: str | None,
    known: Collection[str],
) -> Part | None:
    notes, sample = table.notes, list(records.values())[:1000]
    lengths = [len(_items(record[tokens])) for record in sample]
    columns: dict[int, Counter[str]] = {}
    for at, name in enumerate(names):
        lists = [_items(record[name]) for record in sample]
        fits = 2 * sum(len(own) == length for own, length in zip(lists, lengths, strict=True)) >= len(sample)
        if name != tokens and (name == label or fits or (name in TAG_NAMES and _holds_lists(records, name))):
            columns[at] = Counter(tag for own in lists for item in own if (tag := _tag_text(item)))
    named = conll.tag_columns(columns, known)
    numbered = [at for at in columns if all(map(str.isdecimal, columns[at])) and _holds_lists(records, names[at])]
    usual = [names.index(name) for name in TAG_NAMES if name in names and names.index(name) in columns]
    if label in names and label != tokens:
        tags = names.index(label)
    elif named or usual or len(numbered) == 1:
        tags = (named or usual or numbered)[0]
    elif numbered:
        raise FileError(
            f"In {quoted(notes.source)} the tags could be {column_list([names[at] for at in numbered])}. "
            "Rename the right one to “tags”."
        )
    elif _holds_lists(records, tokens):
        tags = None
    else:
        return None

    rows: list[Row | None] = []
    used = [tokens, *(names[at] for at in {*named, *numbered, *usual}), label, *TEXT_NAMES]
    for (place, record), others in zip(records.items(), other_columns(records, used), strict=True):
        words = ["" if word is None else str(word) for word in _items(record[tokens])]
        own = [] if tags is None else list(map(_tag_text, _items(record[names[tags]])))
        if own and len(own) != len(words):
            notes.add("skipped, the tokens and the tags differ in number", place)
            rows.append(None)
            continue
        rows.append(_tagged(list(zip(words, own or [None] * len(words), strict=True)), others))
        if not rows[-1]:
            notes.add("skipped, no tokens", place)
    if tags is None:
        return Part(rows, notes, {"columns": f"The tokens are read from {quoted(tokens, 30)}."})
    about = {
        "columns": f"The tokens are read from {quoted(tokens, 30)}, and the tags from {quoted(names[tags], 30)}.",
        "tag_columns": {at + 1: names[at] for at in sorted({tags, *named, *numbered})},
        "tag_column": tags + 1,
        "tag_names": tuple(table.label_names.get(tags, ())),
    }
    return Part(rows, notes, about)


def _span(item: Any) -> Entity | None:
    """doccano writes [start, end, label], or an object where the project has relations. spaCy's objects also fit."""
    match item:
        case (
            [int(start), int(end), str(kind) | int(kind), *_]
            | {"start_offset": int(start), "end_offset": int(end), "label": str(kind) | int(kind)}
            | {"start": int(start), "end": int(end), "label": str(kind) | int(kind)}
        ):
            return Entity(start, end, normalize_text(str(kind)))
    return None


def _holds_spans(records: dict[int, Record], name: str) -> bool:
    lists = [found for record in records.values() if isinstance(found := nested(record[name]), list)]
    return bool(lists) and (not any(lists) or any(_span(item) for own in lists for item in own))


def _from_spans(records: dict[int, Record], text_name: str, name: str, notes: FileNotes) -> Part:
    """The text stays exactly as it is, since the spans count its characters."""
    rows: list[Row | None] = []
    used = [text_name, name, *TOKEN_NAMES]
    for (place, record), others in zip(records.items(), other_columns(records, used), strict=True):
        text, items = validate_text(record[text_name], len(record[text_name])), nested(record[name])
        spans = [span for item in (items if isinstance(items, list) else ()) if (span := _span(item))]
        if not normalize_text(text):
            problem = "no text"
        elif record[name].strip() and not (isinstance(items, list) and len(spans) == len(items)):
            problem = "a span is not a start, an end and a label"
        elif not all(0 <= start < end <= len(text) and text[start:end].strip() and kind for start, end, kind in spans):
            problem = "a span lies outside its text, or is empty"
        else:
            entities = tuple(sorted({Entity(*strip_span(text, start, end), kind) for start, end, kind in spans}))
            rows.append(Row((text,), TaggedText(text, entities=None if items is None else entities), others))
            continue
        notes.add(f"skipped, {problem}", place)
        rows.append(None)
    read = f"The text is read from {quoted(text_name, 30)}, and the spans from {quoted(name, 30)}."
    return Part(rows, notes, {"columns": read})
