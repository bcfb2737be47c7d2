"""Our own components, for what only the browser can do. Their scripts are in web/."""

from pathlib import Path
from typing import Any, Literal

import streamlit as st

from bertviz_core.viewer import assets

WEB = Path(__file__).with_name("web")


def component(name: str, css: str | None = None) -> Any:
    """The function that mounts web/NAME.js. Registering the same source again costs nothing."""
    return st.components.v2.component(f"bert_explorer_{name}", js=assets.script(WEB / f"{name}.js"), css=css)


def browser_button(action: Literal["link", "picture"], label: str, wide: bool = False) -> None:
    """A button that copies the page's link, or asks the viewer for a PNG."""
    mount = component("button", assets.text(WEB / "button.css"))
    mount(
        key=f"button_{action}",
        data={"action": action, "label": label, "wide": wide},
        width="stretch" if wide else "content",
    )
