"""Documents for pre-training, each a list of sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import TEXT_NAMES, plain_name
from bertviz_core.text.files.notes import Notes
from bertviz_core.text.files.opening import File, FileError, decoded, is_workbook, tidy, unpacked
from bertviz_core.text.files.records import records
from bertviz_core.text.sentences import split_sentences


@dataclass(frozen=True)
class Corpus:
    documents: list[list[str]]
    notes: list[str]


def read_corpus(files: Sequence[File]) -> Corpus:
    """In text, a blank line ends a document. In JSON Lines, each line is one."""
    documents: list[list[str]] = []
    opened, written = unpacked(files)
    for name, data in opened:
        if is_workbook(data) or name.lower().endswith((".csv", ".tsv")):
            raise FileError(
                f"{quoted(name)} is a table. A corpus is .txt, with a blank line between documents, or .jsonl."
            )
        notes = Notes(name)
        documents += documents_in(name, data, notes)
        written += notes.written()

    if (count := sum(map(len, documents))) < 2:
        cause = f"There is too little text: {'one' if count else 'no'} sentence, and a corpus needs at least two."
        raise FileError(" ".join([cause, *written[:3]]))
    if len(documents) == 1:
        written.append("There is only one document, and pre-training needs more. A blank line starts a new one.")
    return Corpus(documents, written)


def documents_in(name: str, data: bytes, notes: Notes) -> list[list[str]]:
    text = decoded(name, data, notes)
    values = records(name, text, notes)
    found = list(_from_text(text, notes) if values is None else _from_records(values, notes))
    if not found:
        notes.add("skipped, no text in it")
    return found


def _sentences(text: str) -> list[str]:
    return split_sentences(re.sub(r"(?<=\w-)[^\S\n]*\n[^\S\n]*(?=\w)", "", tidy(text)))  # a wrap after "well-"


def _from_text(text: str, notes: Notes) -> Iterator[list[str]]:
    unpunctuated = not re.search(r"[.!?…؟।][\"'”’»)]*(?:\s|$)|[。！？]", text)
    if unpunctuated and text.strip():
        notes.add("it has no full stops, so each line was read as a sentence")
    line = 1
    for block in re.split(r"(\n[^\S\n]*\n(?:[^\S\n]*\n)*+)", text):
        if any(map(str.isalnum, block)):
            yield _sentences(block.replace("\n", "\n\n") if unpunctuated else block)
        elif block.strip():
            notes.add("skipped, no words", line)
        line += block.count("\n")


def _from_records(values: list[tuple[int, Any]], notes: Notes) -> Iterator[list[str]]:
    field = _text_field([value for _, value in values if isinstance(value, dict)], notes)
    for place, value in values:
        content = (
            {plain_name(key): item for key, item in value.items()}.get(field) if isinstance(value, dict) else value
        )
        if isinstance(content, list) and all(isinstance(item, str) for item in content):
            sentences = [" ".join(words) for item in content if (words := tidy(item).split())]
        else:
            sentences = _sentences(content) if isinstance(content, str) else []
        if sentences:
            yield sentences
        else:
            notes.add("skipped, no text", place)


def _text_field(objects: list[dict[str, Any]], notes: Notes) -> str:
    texts = (key for found in objects for key, value in found.items() if isinstance(value, str | list))
    fields = list(dict.fromkeys(map(plain_name, texts)))
    named = [field for field in fields if field in TEXT_NAMES or field == "sentences"]
    candidates = ["text"] if "text" in fields else named or fields
    if len(candidates) > 1:
        listed = ", ".join(quoted(field, 30) for field in candidates[:8])
        raise FileError(f"In {quoted(notes.source)} the text could be any of {listed}. Name the right field “text”.")
    if len(fields) > 1:
        notes.add(f"only the field {quoted(candidates[0])} was read")
    return candidates[0] if candidates else ""
