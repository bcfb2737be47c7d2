"""Any file of text as inputs for a model: prose, JSON Lines, a table's column of text, or a treebank's words."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bertviz_core.errors import quoted
from bertviz_core.text.files.corpus import file_documents
from bertviz_core.text.files.decoding import File, FileError, read_files, unpack
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.text.sentences import sentences_in

Passage = tuple[str, str]  # a sentence, and the next one or ""


@dataclass(frozen=True)
class Passages:
    pairs: list[Passage]
    notes: list[str]


def paired(sentences: Sequence[str]) -> list[Passage]:
    """Two at a time, as BERT read them in pre-training. The last may stand alone."""
    return list(zip(sentences[::2], [*sentences[1::2], ""], strict=False))


def passages_in(text: str) -> list[Passage]:
    return paired(sentences_in(text))


def as_passages(texts: str | os.PathLike[str] | Iterable[str | Passage | os.PathLike[str]]) -> Iterable[Passage]:
    if isinstance(texts, str):
        return passages_in(texts)
    if isinstance(texts, os.PathLike):
        return read_passages(read_files(texts)).pairs
    if isinstance(texts, list | tuple) and texts and all(isinstance(text, os.PathLike) for text in texts):
        return read_passages(read_files(*texts)).pairs  # together, as the page reads them
    return _streamed(texts)


def _streamed(texts: Iterable[str | Passage | os.PathLike[str]]) -> Iterator[Passage]:
    for text in texts:
        if isinstance(text, os.PathLike):
            yield from as_passages(text)
        else:
            yield (text, "") if isinstance(text, str) else text


def read_passages(files: Sequence[File]) -> Passages:
    """A pair never reaches across two documents, or two rows of a table."""
    pairs = []
    opened, all_notes = unpack(files)
    for name, data in opened:
        if name.lower().endswith((".conllu", ".conllup")):
            treebank = read_treebank([(name, data)])
            documents, notes = [[parse.text for parse in treebank.sentences]], treebank.notes
        else:
            documents, notes = file_documents(name, data)
        pairs += [pair for sentences in documents for pair in paired(sentences)]
        all_notes += notes
    if not pairs:
        raise FileError(f"{quoted(files[0][0])} has no sentence in it. Choose a file of text.")
    return Passages(pairs, all_notes)
