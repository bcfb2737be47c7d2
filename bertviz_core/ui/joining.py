"""The way into a class: its links, and the dialog with its QR code."""

import io
from html import escape
from urllib.parse import urljoin

import segno
import streamlit as st

from bertviz_core.server import addresses, host, identity
from bertviz_core.ui.markup import tag
from bertviz_core.ui.registry import ROUTES


def join_links() -> list[str]:
    """Where phones answer, the likeliest first. There is none if the app is for this computer alone."""
    here = st.context.url or "//localhost"  # through a proxy, the address that this browser used is the one to give
    is_page = here.rstrip("/").rpartition("/")[2] in ROUTES
    links = (
        addresses.links() if identity.is_local_url(here) else [(urljoin(here, ".") if is_page else here).rstrip("/")]
    )
    is_reached = host.is_class() or addresses.is_shared() or not identity.is_local_url(here)
    return [f"{link}/join" for link in links if is_reached]


@st.dialog("Join the class")
def join_dialog() -> None:
    links = join_links()
    link = st.selectbox("This computer is on several networks", links) if len(links) > 1 else links[0]
    segno.make(link, micro=False).save(picture := io.BytesIO(), kind="png", scale=16, border=2)
    st.image(picture.getvalue(), width="stretch", alt="A QR code of the link below")
    st.html(tag("p", escape(link), {"class": "join-link"}))
