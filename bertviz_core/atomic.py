"""Write a file whole or not at all, so that a full disk or a crash never destroys the one that it replaces."""

import os
import secrets
import shutil
from pathlib import Path

from bertviz_core.errors import ExplorerError, quoted

DRAFT_SUFFIX = ".draft"


def write_atomically(path: Path, content: bytes) -> None:
    """Write a draft beside the file, and rename it. After an `OSError` the file is as it was."""
    path = path.resolve()  # a symbolic link stays one
    draft = path.with_name(f".{secrets.token_hex(8)}{DRAFT_SUFFIX}")
    file = draft.open("xb")
    try:
        with file:
            if path.is_file():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_output(path: Path, content: bytes) -> None:
    """For a file that the user named, such as a command's `--out`."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise ExplorerError(f"{quoted(path)} cannot be written: {error.strerror}. Choose another place.") from error
