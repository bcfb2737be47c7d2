"""The user's own corpus: upload or paste it, see how it was read, and train on it."""

import random
from dataclasses import dataclass, field

import pandas as pd
import streamlit as st

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files import Corpus, read_corpus
from bertviz_core.text.files.opening import File
from bertviz_core.training.tasks.corpus import VOCABULARY_SIZE, split_documents, word_count
from bertviz_core.ui import controls, state
from bertviz_core.ui.safe import literal, notice, say
from bertviz_core.ui.uploads import upload_box

PASTED, MOST_ROWS, MOST_NOTES = "Pasted text", 200, 5


@dataclass
class Desk:
    """What the user has brought. Widgets forget when they leave the screen, so this lives in the session."""

    files: list[File] = field(default_factory=list)
    pasted: str = ""
    corpus: Corpus | None = None
    words: int = 0
    held_out: int = 0  # documents
    problem: str = ""  # why it cannot be trained on

    @property
    def ready(self) -> bool:
        return self.corpus is not None and not self.problem

    def read(self) -> None:
        self.corpus, self.problem = None, ""
        sources = self.files + [(PASTED, self.pasted.encode(errors="replace"))] * bool(self.pasted.strip())
        if not sources:
            return
        try:
            self.corpus = read_corpus(sources)
            self.words = word_count(self.corpus.documents)
            self.held_out = len(split_documents(self.corpus.documents, random.Random(0))[1].documents)
        except ExplorerError as error:
            self.problem = str(error)


def desk() -> Desk:
    return st.session_state.setdefault("pretrain_desk", Desk())


def _sources(own: Desk) -> None:
    def keep(files: list[File]) -> None:
        own.files = files
        own.read()

    def pasted(text: str) -> None:
        own.pasted = text
        own.read()

    def remove(file: File) -> None:
        state.change()
        keep([kept for kept in own.files if kept != file])

    hint = "A blank line starts a new document."
    upload_box("Files: .txt, .jsonl, a table, or a zip of them", "corpus_upload", lambda: own.files, keep)
    with st.container(horizontal=True, gap="xsmall"):
        for index, file in enumerate(own.files):
            label = literal(f"Remove {quoted(file[0], 30)}")
            st.button(label, key=f"remove_file_{index}", on_click=remove, args=(file,), icon=":material/close:")
    st.text_area("Or paste text", height=220, placeholder=hint, **controls.bound("pasted", own.pasted, pasted))


def _preview(corpus: Corpus) -> None:
    for note in corpus.notes[:MOST_NOTES]:
        notice(note if len(note) < 300 else f"{note[:150]} … {note[-140:]}", "warning")
    if len(corpus.notes) > MOST_NOTES or any(len(note) >= 300 for note in corpus.notes):
        st.download_button("Download all the notes", "\n".join(corpus.notes), "notes.txt", on_click="ignore")
    rows = [
        {"Document": number, "Sentences": len(document), "Text": " ¦ ".join(part[:300] for part in document[:4])}
        for number, document in enumerate(corpus.documents[:MOST_ROWS], 1)
    ]
    columns = {name: st.column_config.Column(width=80) for name in ("Document", "Sentences")}
    st.dataframe(pd.DataFrame(rows), hide_index=True, height=min(38 + 35 * len(rows), 353), column_config=columns)
    st.caption(f"How {'the first ' * (len(rows) < len(corpus.documents))}{len(rows)} open. ¦ marks a sentence's end.")


def documents_view() -> None:
    own = desk()
    left, right = st.columns([2, 3])
    with left:
        _sources(own)
    with right:
        if own.corpus:
            say(
                "Documents: {documents}. Sentences: {sentences}. Words: {words}. "
                + "{held} whole documents are held out, and up to {pieces} word pieces are learned from the rest."
                * own.ready,
                documents=f"{len(own.corpus.documents):,}",
                sentences=f"{sum(map(len, own.corpus.documents)):,}",
                words=f"{own.words:,}",
                held=f"{own.held_out:,}",
                pieces=f"{VOCABULARY_SIZE:,}",
            )
        if own.problem:
            notice(own.problem, "error")
        if own.corpus:
            _preview(own.corpus)
        elif not own.problem:
            notice(
                "Bring at least four documents, to see here how they are read. In .jsonl, each line is a document with "
                "a field “text”. They stay out of the link, and are saved with each run that you train on them."
            )
