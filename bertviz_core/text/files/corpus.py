"""Documents for pre-training, each a list of sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from bertviz_core.text.files.columns import SAMPLE_ROWS, normalize_name
from bertviz_core.text.files.decoding import File, FileError, decode_text, normalize_text, unpack
from bertviz_core.text.files.jsonl import read_records
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.text.files.parsed_tables import text_roles, texts_in
from bertviz_core.text.files.tables import RawTable, binary_tables, from_records, is_table, parse_text_table
from bertviz_core.text.sentences import LAST_STOP, is_wrapped, sentences_in


@dataclass(frozen=True)
class Corpus:
    documents: list[list[str]]
    notes: list[str]


def read_corpus(files: Sequence[File]) -> Corpus:
    """In text, a blank line ends a document. In JSON Lines each line is one, and in a table each row."""
    documents: list[list[str]] = []
    opened, all_notes = unpack(files)
    for name, data in opened:
        found, notes = file_documents(name, data)
        documents += found
        all_notes += notes

    if (count := sum(map(len, documents))) < 2:
        cause = f"There is too little text: {'one' if count else 'no'} sentence, and a corpus needs at least two."
        raise FileError(" ".join([cause, *all_notes[:3]]))
    if len(documents) == 1:
        all_notes.append("There is only one document, and pre-training needs more. A blank line starts a new one.")
    return Corpus(documents, all_notes)


def file_documents(name: str, data: bytes) -> tuple[list[list[str]], list[str]]:
    """The documents in one unpacked file of any kind, and the notes on it."""
    if sheets := binary_tables(name, data):
        documents = [document for table in sheets for document in _from_table(table)]
        return documents, [note for table in sheets for note in table.notes.messages()]
    return documents_in(name, data, notes := FileNotes(name)), notes.messages()


def documents_in(name: str, data: bytes, notes: FileNotes) -> list[list[str]]:
    text = decode_text(name, data, notes)
    if (values := read_records(name, text, notes)) is not None:
        found = list(_from_records(values, notes))
    elif is_table(name, text):
        found = _from_table(parse_text_table(name, text, notes, word_labels=False))
    else:
        found = list(_from_text(text, notes))
    if not found:
        notes.add("skipped, no text in it")
    return found


def _from_table(table: RawTable) -> list[list[str]]:
    return [
        sentences for texts in texts_in(table) if (sentences := [one for text in texts for one in sentences_in(text)])
    ]


def _from_text(text: str, notes: FileNotes) -> Iterator[list[str]]:
    lines = map(str.strip, text.split("\n"))
    if wrapped := is_wrapped(text):
        notes.add("its sentences run on from line to line, so the lines were joined")
    elif any(above and below and not LAST_STOP.search(above) for above, below in pairwise(lines)):
        notes.add("the end of a line was read as the end of a sentence")
    line = 1
    for block in re.split(r"(\n[^\S\n]*\n(?:[^\S\n]*\n)*+)", text):
        if any(map(str.isalnum, block)):
            yield sentences_in(normalize_text(block), wrapped)
        elif block.strip():
            notes.add("skipped, no words", line)
        line += block.count("\n")


def _from_records(values: list[tuple[int, Any]], notes: FileNotes) -> Iterator[list[str]]:
    """Unlike a table's cell, a field may be a list of sentences."""
    fields = _text_fields([value for _, value in values if isinstance(value, dict)], notes)
    for place, value in values:
        named = {normalize_name(key): item for key, item in value.items()} if isinstance(value, dict) else None
        contents = [value] if named is None else [named.get(field) for field in fields]
        if sentences := [sentence for content in contents for sentence in _sentences_of(content)]:
            yield sentences
        else:
            notes.add("skipped, no text", place)


def _sentences_of(content: Any) -> list[str]:
    if isinstance(content, list) and all(isinstance(item, str) for item in content):
        return [" ".join(words) for item in content if (words := normalize_text(item).split())]
    return sentences_in(normalize_text(content)) if isinstance(content, str) else []


def _text_fields(objects: list[dict[str, Any]], notes: FileNotes) -> list[str]:
    sample = objects[:: len(objects) // SAMPLE_ROWS + 1]
    wordy = [{key: value for key, value in found.items() if isinstance(value, str | list)} for found in sample]
    table = from_records(list(enumerate(wordy)), FileNotes(notes.source))
    if not table.keys or not table.rows:
        return []
    if len(table.keys) == 1:
        return [normalize_name(table.keys[0])]
    roles = text_roles(table, notes)[0]
    return [normalize_name(table.keys[column]) for column in roles.texts]
