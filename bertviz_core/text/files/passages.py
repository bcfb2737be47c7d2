"""Any file of text as inputs for a model: prose, JSON Lines, a table's column of text, or a treebank's words."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bertviz_core.errors import quoted
from bertviz_core.text.files.columns import ColumnsError, layout
from bertviz_core.text.files.corpus import documents_in
from bertviz_core.text.files.notes import Notes
from bertviz_core.text.files.opening import File, FileError, files_at, is_workbook, unpacked
from bertviz_core.text.files.tables import Table, cell, tables
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.text.sentences import split_sentences

Passage = tuple[str, str]  # a sentence, and the next one or ""


@dataclass(frozen=True)
class Passages:
    pairs: list[Passage]
    notes: list[str]


def paired(sentences: Sequence[str]) -> list[Passage]:
    """Two at a time, as BERT read them in pre-training. The last may stand alone."""
    return list(zip(sentences[::2], [*sentences[1::2], ""], strict=False))


def passages_in(text: str) -> list[Passage]:
    """Typed text: a line break ends a sentence, as a full stop does."""
    return paired([sentence for line in text.splitlines() for sentence in split_sentences(line)])


def as_passages(texts: str | os.PathLike[str] | Iterable[str | Passage]) -> Iterable[Passage]:
    if isinstance(texts, str):
        return passages_in(texts)
    if isinstance(texts, os.PathLike):
        return read_passages(files_at(texts)).pairs
    return ((text, "") if isinstance(text, str) else text for text in texts)


def read_passages(files: Sequence[File]) -> Passages:
    """A pair never reaches across two documents, or two rows of a table."""
    pairs = []
    opened, written = unpacked(files)
    for name, data in opened:
        if name.lower().endswith((".conllu", ".conllup")):
            treebank = read_treebank([(name, data)])
            documents, notes = [[parse.text for parse in treebank.sentences]], treebank.notes
        elif is_workbook(data) or name.lower().endswith((".csv", ".tsv")):
            found = tables(name, data)
            documents = [split_sentences(text) for table in found for text in _texts(table)]
            notes = [note for table in found for note in table.notes.written()]
        else:
            documents = documents_in(name, data, taken := Notes(name))
            notes = taken.written()
        pairs += [pair for sentences in documents for pair in paired(sentences)]
        written += notes
    if not pairs:
        raise FileError(f"{quoted(files[0][0])} has no sentence in it. Choose a file of text.")
    return Passages(pairs, written)


def _texts(table: Table) -> Iterator[str]:
    if all(len(row) < 2 for row in table.rows.values()):
        texts = [cell(row, 0) for row in table.rows.values()]
        yield from texts[1:] if texts and texts[0].casefold() in ("text", "sentence") else texts
        return
    try:
        preview = layout(table, None, None, None).preview
    except ColumnsError as error:  # it also wants a column of labels, which nothing here needs
        preview = error.preview
    if preview.text_column is None:
        raise FileError(
            f"In {quoted(preview.source)} the column of text is unclear or empty. Fill it, and name it “text”."
        )
    column, name = preview.text_column - 1, preview.columns[preview.text_column - 1]
    table.notes.add(f"only {quoted(name, 30)} was read")
    texts = [cell(row, column) for row in table.rows.values()]
    yield from texts[texts.index(name) + 1 :] if preview.has_header and name in texts else texts
