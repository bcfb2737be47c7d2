"""Upload boxes. Their files move into the session at once, so they outlast a visit to another page."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bertviz_core.errors import quoted
from bertviz_core.text.files.opening import MAX_BYTES, File, FileError
from bertviz_core.ui import state
from bertviz_core.ui.cache import Bulky
from bertviz_core.ui.safe import literal

MAX_BUTTONS = 8  # more files than this are removed all at once


@dataclass
class _Box:
    emptied: int = 0  # how often; a new key is the only way to empty Streamlit's box
    files: Bulky[Sequence[File]] | None = None


def _box(key: str) -> _Box:
    return st.session_state.setdefault(f"box_{key}", _Box())


def release(file: UploadedFile) -> None:
    """Free Streamlit's copy, which would stay in memory, and count against a class's room, until the tab closes."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


def with_file(files: Sequence[File], name: str, content: bytes) -> list[File]:
    """The files and one more. Each name stands for one content, so another of the same name gets a number."""
    if (name, content) in files:
        return list(files)
    if len(content) + sum(len(kept) for _, kept in files) > MAX_BYTES:
        raise FileError(f"{quoted(name)} was not added: the files would hold more than 20 MB. Remove one first.")
    taken, suffix = dict(files), PurePath(name).suffix
    spellings = (f"{name.removesuffix(suffix)} ({number}){suffix}" if number > 1 else name for number in count(1))
    return [*files, (next(spelling for spelling in spellings if spelling not in taken), content)]


def fingerprint(files: Sequence[File]) -> str:
    """For the cache, which all visitors share: by content, since a browser chooses the id of its upload."""
    return hashlib.sha256(repr([(name, hashlib.sha256(data).digest()) for name, data in files]).encode()).hexdigest()


def upload_box(label: str, key: str, current: Callable[[], Sequence[File]], keep: Callable[[list[File]], None]) -> None:
    """A box that adds its files to the `current` ones, hands them all to `keep`, and is empty again."""
    box = _box(key)

    def take() -> None:
        if not (new := st.session_state.get(f"{key}_{box.emptied}")):
            return
        state.change()
        files, refusals = list(current()), []
        arrived = [file for file in new if isinstance(file, UploadedFile)]
        for file in arrived:
            try:
                files = with_file(files, file.name, file.getvalue())
            except FileError as error:
                refusals.append(str(error))
        keep(files)
        for refusal in refusals:
            state.tell(refusal)
        box.emptied += 1
        for file in arrived:
            release(file)

    take()  # if a click interrupted the run that would have called it
    most = MAX_BYTES // 2**20
    st.file_uploader(
        label, accept_multiple_files=True, max_upload_size=most, key=f"{key}_{box.emptied}", on_change=take
    )


def uploaded(label: str, key: str, on_change: Callable[[], None] = lambda: None) -> Bulky[Sequence[File]] | None:
    """An upload box, a button to remove each file that it was given, and those files."""
    box = _box(key)

    def current() -> Sequence[File]:
        return box.files.value if box.files else []

    def keep(files: list[File]) -> None:
        box.files = Bulky(files, fingerprint(files)) if files else None
        on_change()

    def remove(names: Sequence[str]) -> None:
        state.change()
        keep([file for file in current() if file[0] not in names])

    upload_box(label, key, current, keep)
    names = file_names(key)
    buttons = {name: [name] for name in names} if len(names) <= MAX_BUTTONS else {f"all {len(names):,} files": names}
    if buttons:
        with st.container(horizontal=True, gap="xsmall"):
            for what, these in buttons.items():
                text = literal(f"Remove {what}"[:60])
                st.button(text, f"remove_{key}_{what}", on_click=remove, args=(these,), icon=":material/close:")
    return box.files


def file_names(key: str) -> list[str]:
    return [name for name, _ in files.value] if (files := _box(key).files) else []
