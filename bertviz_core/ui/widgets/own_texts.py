"""The user's own sentences, pasted or in files, for a page that runs the model over many texts.

The page declares the settings `sentences` and `files`.
"""

from collections.abc import Sequence

from bertviz_core.errors import EmptyTextError
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.decoding import File
from bertviz_core.text.files.passages import Passage, Passages, passages_in, read_passages
from bertviz_core.text.user_input import validate_text
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.uploads import upload_box

TextSource = tuple[Passage, ...] | KeyedArgument[Sequence[File]]  # either can be an argument of `view.compute`

OWN_SOURCES = {"text": "My text", "file": "My file"}


def own_texts(view: View, kind: str, default: str = "") -> TextSource:
    """The box for one of OWN_SOURCES, and what is in it. `default` stands in the text box until the user types."""
    if kind == "text":
        view.about["text"] = text = view.private_text(
            "Sentences", "sentences", default, height=68, label_visibility="collapsed"
        )
        return tuple(passages_in(validate_text(text)))
    if not (files := upload_box(view, "Text, JSON Lines, a table or a treebank", "files")):
        raise EmptyTextError("Upload a file of sentences, or choose the built-in sample.")
    view.about["files"] = ", ".join(name for name, _ in files.value)
    return files


def read_source(source: TextSource) -> Passages:
    """A large file takes a while, so call this in the queued function."""
    return read_passages(source.value) if isinstance(source, KeyedArgument) else Passages(list(source), [])


def source_in_python(source: TextSource) -> tuple[list[str], str]:
    """For `view.python`: the imports, and the expression that gives these texts."""
    if isinstance(source, KeyedArgument):
        return ["from pathlib import Path"], f"[{', '.join(f'Path({name!r})' for name, _ in source.value)}]"
    return [], repr(list(source))
