"""What it trains on: the built-in stories, or the user's own documents and how they were read."""

import random
from dataclasses import dataclass

import pandas as pd

from bertviz_core.errors import ExplorerError
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text import stories
from bertviz_core.text.files import Corpus, read_corpus
from bertviz_core.training.tasks.corpus import VOCABULARY_SIZE, split_documents, word_count
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.chips import Chip, chips
from bertviz_core.ui.widgets.uploads import show_notes
from bertviz_core.wording import reading

STORIES_SHOWN, MAX_ROWS = 3, 200


def show_stories(view: View) -> None:
    """Each kind of word has the colour that it has among the player's embeddings."""
    kinds = stories.word_kinds()
    colours = dict(zip(sorted(set(kinds.values())), view.palette.series, strict=False))
    left, right = view.columns(5, 3)
    with left:
        with view.row(align="bottom"):
            part = view.choices("Stories", "stories", {"training": "Training", "held-out": "Held out"})
            library = stories.make_stories(held_out=part == "held-out")
            first = view.number_box("From number", "story", 1, 1, len(library), step=STORIES_SHOWN, width=150)
            name = f"{part}-stories.txt"
            view.file("Download the stories", name, "text/plain", lambda: stories.as_text(library).encode(), True)
        for place, story in enumerate(library[first - 1 : first - 1 + STORIES_SHOWN]):
            words = [(word, kinds.get(word.lower(), "")) for text in story.sentences for word in stories.words_of(text)]
            row = [Chip(word, below=kind, colour=colours.get(kind, "")) for word, kind in words]
            chips(view, row, f"story_{place}", f"Story {first + place}", height=400)
    with right:
        view.caption("Each story keeps to one hobby: one row of this table.")
        view.table("The hobbies", pd.DataFrame(stories.HOBBIES), height="content")
    view.read(
        reading(
            "It reads {training} stories, written in {words} words, and is scored on {held} others, in which the names "
            "have new hobbies. It sees only the words: nobody tells it their kinds, or which belong together.",
            training=f"{len(stories.make_stories()):,}",
            held=len(stories.make_stories(held_out=True)),
            words=len(stories.vocabulary()),
        )
    )


@dataclass
class OwnCorpus:
    corpus: Corpus | None = None
    words: int = 0
    held_out: int = 0  # documents
    problem: str = ""  # why they cannot be trained on


def read_documents(files: KeyedArgument, progress: object = None) -> OwnCorpus:
    own = OwnCorpus()
    try:
        own.corpus = read_corpus(files.value)
        own.words = word_count(own.corpus.documents)
        own.held_out = len(split_documents(own.corpus.documents, random.Random(0))[1].documents)
    except ExplorerError as error:
        own.problem = str(error)
    return own


def show_documents(view: View, own: OwnCorpus | None) -> None:
    if own is None:
        view.notice(
            "Bring at least four documents, to see here how they are read. In .jsonl, each line is a document with "
            "a field “text”. They stay out of the link, and are saved with each run that you train on them."
        )
    elif own.problem:
        view.notice(own.problem, "error")
    if not (own and own.corpus):
        return
    documents = own.corpus.documents
    split = " {held} whole documents are held out, and up to {pieces} word pieces are learned from the rest."
    counts = {"documents": len(documents), "sentences": sum(map(len, documents)), "words": own.words}
    counts |= {"held": own.held_out, "pieces": VOCABULARY_SIZE}
    template = "Documents: {documents}. Sentences: {sentences}. Words: {words}." + ("" if own.problem else split)
    view.read(reading(template, **{name: f"{count:,}" for name, count in counts.items()}))
    show_notes(view, own.corpus.notes)
    rows = [
        {"Document": number, "Sentences": len(document), "Text": " ¦ ".join(part[:300] for part in document[:4])}
        for number, document in enumerate(documents[:MAX_ROWS], 1)
    ]
    view.table("How the documents open", pd.DataFrame(rows), height=min(38 + 35 * len(rows), 283))
    view.caption(f"How {'the first ' if len(rows) < len(documents) else ''}{len(rows)} open. ¦ marks a sentence's end.")
