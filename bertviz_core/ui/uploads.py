"""Files that a visitor has uploaded, in a form that the cache can use as a key."""

from collections.abc import Sequence

import streamlit as st

from bertviz_core.text.files.opening import MAX_BYTES, File
from bertviz_core.ui.cache import Bulky


def uploaded(label: str, key: str) -> Bulky[Sequence[File]] | None:
    files = st.file_uploader(label, accept_multiple_files=True, max_upload_size=MAX_BYTES // 2**20, key=key)
    if not files:
        return None
    return Bulky([(file.name, file.getvalue()) for file in files], " ".join(file.file_id for file in files))
