"""Classroom mode: the teacher's models, who a visitor is, and how to join."""

import hashlib
import io
import os
import re
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import segno
import streamlit as st

from bertviz_core.checkpoints.home import RUN_PREFIX

COOKIE = "bert_explorer_visitor"


def models() -> list[str]:
    return os.environ.get("BERT_EXPLORER_CLASS_MODELS", "").splitlines()


def is_on() -> bool:
    return bool(models())


def allows(name: str) -> bool:
    """A run's id cannot be guessed, so whoever names one was given its link."""
    return not is_on() or name in models() or name.startswith(RUN_PREFIX)


def visitor() -> str:
    """A browser, by a hash of its cookie, so that the server's files cannot be used to pose as one."""
    cookie = st.context.cookies.get(COOKIE, "")
    if not (isinstance(cookie, str) and re.fullmatch("[0-9a-f]{32}", cookie)):  # then it is known until it reloads
        cookie = st.session_state.setdefault("visitor", secrets.token_hex(16))
    return hashlib.sha256(cookie.encode()).hexdigest()[:32]


def _links() -> list[str]:
    return os.environ.get("BERT_EXPLORER_CLASS_LINKS", "").splitlines()


def announce() -> None:
    """In the teacher's terminal."""
    for first in _links()[:1]:
        print(f"\nThe class can join at {first}", *(f"or at {link}" for link in _links()[1:]), sep="\n")
        with suppress(UnicodeError):  # a terminal without block characters
            segno.make(first, micro=False).terminal(compact=True)
    print(f"Models: {', '.join(models())}. Ctrl-C ends the class.", flush=True)


@st.dialog("Join the class")
def _join_dialog() -> None:
    here = urlsplit(st.context.url or "")
    local = here.hostname in (None, "localhost", "127.0.0.1", "::1")
    link = _links()[0] if local and _links() else f"{here.scheme}://{here.netloc}"  # behind a proxy, its address
    segno.make(link, micro=False).save(picture := io.BytesIO(), kind="png", scale=16, border=2)
    st.image(picture.getvalue(), width="stretch", alt="A QR code of the link below")
    with st.container(key="join_link"):
        st.text(link, width="stretch", text_alignment="center")


def join_button(**look: Any) -> None:
    if is_on() and st.button("Join", help="The class's link and its QR code", **look):
        _join_dialog()
