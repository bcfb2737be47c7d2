"""Classroom mode: the teacher's models, who is on the page, and how to join."""

import io
import os
from contextlib import suppress
from typing import Any

import segno
import streamlit as st
from streamlit import config

from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.ui import addresses, identity
from bertviz_core.ui.identity import Caller

COOKIE = identity.VISITOR_COOKIE


def models() -> list[str]:
    return os.environ.get("BERT_EXPLORER_CLASS_MODELS", "").splitlines()


def is_on() -> bool:
    return bool(models())


def allows(name: str) -> bool:
    """What the server may open at all. `picker.may_use` says who may use it."""
    return not is_on() or name in models() or name.startswith(RUN_PREFIX)


def caller() -> Caller:
    """Who is on the page. It is kept, because a session has no headers while its connection is down."""
    if "caller" not in st.session_state:
        if config.get_option("global.appTest") and not is_on():  # a page that runs without a server
            return Caller(identity.OWNER)
        if not (name := st.context.headers.get(identity.HEADER)):
            return identity.visitor()
        st.session_state["caller"] = Caller(name)
    return st.session_state["caller"]


def announce() -> None:
    """In the teacher's terminal."""
    first, *others = addresses.links()
    if first.startswith("http://localhost") and addresses.is_shared():
        print("This computer is on no network, so nobody else can join. Connect it, and start again.")
    print(f"\nThe class can join at {first}", *(f"or at {link}" for link in others), sep="\n")
    with suppress(UnicodeError):  # a terminal without block characters
        segno.make(first, micro=False).terminal(compact=True)
    print(f"Models: {', '.join(models())}. Ctrl-C ends the class.", flush=True)


@st.dialog("Join the class")
def _join_dialog() -> None:
    here = st.context.url or "//localhost"
    links = addresses.links() if identity.is_local_url(here) else [addresses.home_of(here)]  # a proxy's, perhaps
    link = st.selectbox("This computer is on several networks", links) if len(links) > 1 else links[0]
    segno.make(link, micro=False).save(picture := io.BytesIO(), kind="png", scale=16, border=2)
    st.image(picture.getvalue(), width="stretch", alt="A QR code of the link below")
    with st.container(key="join_link"):
        st.text(link, width="stretch", text_alignment="center")


def join_button(**look: Any) -> None:
    if is_on() and st.button("Join", help="The class's link and its QR code", **look):
        _join_dialog()
