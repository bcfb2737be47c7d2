"""Parsed sentences in CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bertviz_core.errors import quoted
from bertviz_core.text.files.decoding import (
    File,
    FileError,
    decode_text,
    is_parquet,
    is_workbook,
    normalize_text,
    unpack,
)
from bertviz_core.text.files.notes import FileNotes
from bertviz_core.wording import counted

COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
NEEDED = ("ID", "FORM", "HEAD", "DEPREL")
NUMBER = re.compile(r"[0-9]{1,6}")
NOT_A_WORD = re.compile(r"[0-9]+[-.][0-9]+")  # the range "3-4" spells two words as one; "5.1" is an empty node
MAX_RELATIONS = 300  # the largest treebanks have fewer than 100
FORMAT = "CoNLL-U has a line for each word, with ten columns between tabs."


class Arc(NamedTuple):
    """A word depends on its parent. Linguists say "head", which here means an attention head. Both count from 0."""

    word: int
    parent: int
    relation: str


@dataclass(frozen=True)
class ParsedSentence:
    words: tuple[str, ...]
    arcs: tuple[Arc, ...]  # the root has none

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class Treebank:
    sentences: list[ParsedSentence]
    notes: list[str]


class ConlluRow(NamedTuple):
    line: int
    form: str
    parent: int | None  # counted from 1, with 0 for the root; None if the word was not parsed
    relation: str


def read_treebank(files: Sequence[File]) -> Treebank:
    """A line that breaks the format is refused by its number, since a guess would change the scores unseen."""
    sentences = []
    opened, all_notes = unpack(files)
    for name, data in opened:
        if is_workbook(data) or is_parquet(data):
            raise FileError(f"{quoted(name)} is a table, not a treebank. {FORMAT}")
        notes = FileNotes(name)
        for rows in _sentences(name, decode_text(name, data, notes)):
            if len(rows) > 1 and all(row.form == "_" for row in rows):
                notes.add("skipped, a sentence whose words are withheld", rows[0].line)
            else:
                sentences.append(_parse(rows, notes))
        all_notes += notes.messages()

    relations = {arc.relation for sentence in sentences for arc in sentence.arcs}
    if not relations:
        raise FileError(
            f"{quoted(files[0][0])} has no parsed sentence. {FORMAT} It needs the columns FORM, HEAD and DEPREL filled."
        )
    if len(relations) > MAX_RELATIONS:
        raise FileError(f"The treebank names {len(relations):,} relations. Check that its eighth column is DEPREL.")
    return Treebank(sentences, all_notes)


def _line_error(name: str, line: int, what: str) -> FileError:
    return FileError(f"{quoted(name)}, line {line:,}: {what}")


def _sentences(name: str, text: str) -> Iterator[list[ConlluRow]]:
    """Word 1 starts a sentence, so a blank line that is missing or doubled does no harm."""
    columns = COLUMNS
    rows: list[ConlluRow] = []
    for number, line in enumerate(map(normalize_text, text.split("\n")), 1):
        if declared := re.match(r"#\s*global\.columns\s*=(.*)", line):  # CoNLL-U Plus
            columns = declared[1].upper().split()
            if not set(NEEDED) <= set(columns):
                raise _line_error(name, number, f"the columns must include {', '.join(NEEDED)}.")
        if not line or line.startswith("#") or NOT_A_WORD.fullmatch(line.split()[0]):
            continue
        cells = line.split("\t") if "\t" in line else line.split()
        if len(cells) != len(columns):
            found = counted(len(cells), "column")
            raise _line_error(name, number, f"{quoted(line, 40)} has {found}, not {len(columns)}. {FORMAT}")
        index, form, parent, relation = (cells[columns.index(column)].strip() for column in NEEDED)
        if not NUMBER.fullmatch(index) or int(index) not in (1, len(rows) + 1):
            raise _line_error(name, number, f"the ID is {quoted(index, 20)}. A sentence's words must count 1, 2, 3.")
        if parent != "_" and not NUMBER.fullmatch(parent):
            raise _line_error(
                name, number, f"the HEAD is {quoted(parent, 20)}. It must be a word's ID, or 0 for the root."
            )
        if not form or len(relation.split()) != 1:
            raise _line_error(name, number, "the FORM must hold a word, and the DEPREL one name.")
        if int(index) == 1 and rows:
            yield rows
            rows = []
        rows.append(ConlluRow(number, form, None if parent == "_" else int(parent), relation.lower()))
    if rows:
        yield rows


def _parse(rows: list[ConlluRow], notes: FileNotes) -> ParsedSentence:
    arcs = []
    for word, row in enumerate(rows):
        if row.parent is None or (row.parent and row.relation == "_"):
            notes.add("not scored, a word without HEAD or DEPREL", row.line)
        elif row.parent > len(rows) or row.parent == word + 1:
            cause = f"the HEAD is {row.parent}, which is not another of the sentence's {len(rows)} words."
            raise _line_error(notes.source, row.line, f"{cause} Fix it, or check that the file is whole.")
        elif row.parent:
            arcs.append(Arc(word, row.parent - 1, row.relation))
    return ParsedSentence(tuple(row.form for row in rows), tuple(arcs))
