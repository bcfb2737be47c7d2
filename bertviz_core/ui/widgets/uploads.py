"""Upload boxes. Their files are kept for their owner at once, so they outlast other pages and reloads."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import PurePath

from bertviz_core.errors import quoted
from bertviz_core.server.cache import KeyedArgument
from bertviz_core.text.files.decoding import MAX_BYTES, File, FileError
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.view import View
from bertviz_core.wording import counted

MAX_BUTTONS = 8  # more files than this are removed all at once


def with_file(files: Sequence[File], name: str, content: bytes) -> list[File]:
    """The files and one more. Each name stands for one content, so another of the same name gets a number."""
    if (name, content) in files:
        return list(files)
    if len(content) + sum(len(kept) for _, kept in files) > MAX_BYTES:
        raise FileError(f"{quoted(name)} was not added: the files would hold more than 20 MB. Remove one first.")
    taken, suffix = dict(files), PurePath(name).suffix
    spellings = (f"{name.removesuffix(suffix)} ({number}){suffix}" if number > 1 else name for number in count(1))
    return [*files, (next(spelling for spelling in spellings if spelling not in taken), content)]


def upload_box(
    view: View, label: str, name: str, resets: Sequence[str] = (), replaces: bool = False
) -> KeyedArgument[Sequence[File]] | None:
    """An upload box for the setting `name`, a button to remove each file that it was given, and those files."""
    settings = view.settings

    def keep(new: Sequence[File] = (), without: Sequence[str] = ()) -> None:
        held, refusals = None if replaces and new else settings.files(name), []
        files = [file for file in (held.value if held else ()) if file[0] not in without]
        for file in new:
            try:
                files = with_file(files, *file)
            except FileError as error:
                refusals.append(str(error))
        settings.change_privately(name, files)
        settings.put(**dict.fromkeys(resets))
        settings.notices += refusals

    view.control("upload", label, name, [], keep, accept_multiple_files=True, max_upload_size=MAX_BYTES // 2**20)
    if found := settings.files(name):
        names = [file for file, _ in found.value]
        sets = {one: [one] for one in names} if len(names) <= MAX_BUTTONS else {f"all {len(names):,} files": names}
        buttons = [Button(f"{name} {what}", f"Remove {what}"[:60], partial(keep, (), sets[what])) for what in sets]
        view.add(ButtonGroup(f"{name}_files", "Uploaded files", buttons))
    return found


def show_notes(view: View, notes: Sequence[str]) -> None:
    """What was skipped or changed while the user's files were read."""
    if notes:
        with view.box("fold", f"{counted(len(notes), 'note')} on how the file was read"):
            view.plain("\n".join(notes))
