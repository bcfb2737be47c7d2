"""The only ways in which users' text, and messages that may quote it, reach a page.

Streamlit reads most strings as Markdown, where `![x](url)` fetches a picture and `$x$` is a formula.
"""

import html
import re
from typing import Literal

import streamlit as st

PUNCTUATION = r"[.,;:!?'()-]+"  # as a token it is quoted, or it would read as the sentence's own


def literal(text: str) -> str:
    """For any Markdown argument: a code span, the one place where nothing is interpreted. shell.css unstyles it."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.split())} {fence}"


def notice(message: str, kind: Literal["info", "warning", "error"] = "info") -> None:
    getattr(st, kind)(literal(message))


def say(template: str, **values: object) -> None:
    """The sentence that reads a picture aloud. `template` is ours; the values may be anyone's, and come out bold."""
    bold = {name: f"<b><bdi>{html.escape(str(value))}</bdi></b>" for name, value in values.items()}
    for name, value in values.items():
        if re.fullmatch(PUNCTUATION, str(value)) and f"“{{{name}}}" not in template:
            bold[name] = f"“{bold[name]}”"
    st.html(f'<p class="reading">{template.format(**bold)}</p>')
