"""The user's own training text, uploaded or pasted. It is kept for its owner, and stands in no link."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.decoding import File
from bertviz_core.ui.view import View
from bertviz_core.ui.widgets.uploads import upload_box

T = TypeVar("T")

MAX_QUICK_BYTES = 100_000  # reading more than this is a long job
UPLOAD_SETTINGS = (
    "files",
    "pasted",
    "data",
    "corpus",
    "text_column",
    "pair_column",
    "label_column",
    "header",
    "meanings",
)


def without_upload(values: Mapping[str, str]) -> dict[str, str]:
    """A link's settings, for a deck. A run holds its own data, so a view of it needs the upload no more."""
    is_of_a_run = "run" in values and values.get("part", "train") == "train" and values.get("view") != "documents"
    unused = UPLOAD_SETTINGS if is_of_a_run else ()
    return {name: value for name, value in values.items() if name not in unused}


def data_inputs(view: View, upload_label: str, paste_label: str, hint: str, resets: Sequence[str] = ()) -> None:
    """The settings in `resets` say how the data is read, and are cleared when it changes."""
    settings = view.settings

    def paste(text: str) -> None:
        settings.change_privately("pasted", text if text.strip() else ())
        settings.put(**dict.fromkeys(() if "files" in settings else resets))

    left, right = view.columns(1, 1)
    with left:
        upload_box(view, upload_label, "files", resets)
    with right:
        view.control("text", paste_label, "pasted", settings.text("pasted"), paste, placeholder=hint, height=110)


def given_files(view: View) -> KeyedArgument[Sequence[File]] | None:
    """The uploads, with pasted text as one more file."""
    kept, pasted = view.settings.files("files"), view.settings.text("pasted")
    files = list(kept.value) if kept else []
    if pasted.strip():
        files.append(("pasted text", pasted.encode(errors="replace")))
    if not files:
        return None
    return KeyedArgument(files, str([view.settings.values.get(name) for name in ("files", "pasted")]))


def read_given(view: View, files: KeyedArgument[Sequence[File]], read: Callable[..., T], *options: Hashable) -> T:
    """`read(files, *options)`, in the queue."""
    if sum(len(content) for _, content in files.value) > MAX_QUICK_BYTES:
        return view.compute_long("Reading your data", read, files, *options)
    return view.compute(read, files, *options)


def read_data(view: View, read: Callable[..., T], *options: Hashable) -> T | None:
    """None while there is nothing to read."""
    return read_given(view, files, read, *options) if (files := given_files(view)) else None
