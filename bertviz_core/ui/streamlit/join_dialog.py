"""The links by which students join a class, and the dialog with its QR code."""

import io
from html import escape
from urllib.parse import urljoin

import segno
import streamlit as st

from bertviz_core.errors import ExplorerError
from bertviz_core.figures.tags import tag
from bertviz_core.server import addresses, class_code, host, identity
from bertviz_core.ui.markup import markdown_literal
from bertviz_core.ui.registry import ROUTES

QR_WIDTH = 360  # pixels, so that the class code under it is in sight on a screen of 720


def join_links() -> list[str]:
    """The links to /join, the likeliest to work first. There is none if the app serves this computer alone."""
    here = st.context.url or "//localhost"  # through a proxy, the address that this browser used is the one to give
    is_page = here.rstrip("/").rpartition("/")[2] in ROUTES
    links = (
        addresses.app_urls() if identity.is_local_url(here) else [(urljoin(here, ".") if is_page else here).rstrip("/")]
    )
    is_reached = host.is_class() or addresses.is_shared() or not identity.is_local_url(here)
    return [addresses.join_link(link) for link in links if is_reached]


def _new_code_button() -> None:
    with st.expander("Change the code"):
        st.write("Everyone is shut out until they scan or type the new code. They keep their answers and their runs.")
        if st.button("Make a new code"):
            try:
                class_code.change()
            except ExplorerError as error:
                st.error(markdown_literal(str(error)))
            else:
                print(f"New class code: {class_code.current()}", flush=True)


@st.dialog("Join the class", on_dismiss="rerun")  # a question behind it shows the code, which may have changed
def join_dialog() -> None:
    top = st.container()
    if host.has_class_code() and identity.Caller(st.context.headers.get(identity.CALLER_HEADER, "")).can_teach:
        _new_code_button()
    links = join_links()
    link = top.selectbox("This computer is on several networks", links) if len(links) > 1 else links[0]
    segno.make(link, micro=False).save(picture := io.BytesIO(), kind="png", scale=16, border=2)
    with top.container(horizontal_alignment="center", gap="xsmall"):
        st.image(picture.getvalue(), width=QR_WIDTH, alt="A QR code of the link below")
        st.html(tag("p", escape(link), {"class": "join-link"}))
        if host.has_class_code():
            st.html(tag("p", f"Class code {escape(class_code.current())}", {"class": "join-link"}))
