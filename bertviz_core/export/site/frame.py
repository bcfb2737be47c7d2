"""What every page of the site shares: its head, its header, the style sheet and the font."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from html import escape
from pathlib import Path

from bertviz_core import streamlit_internals
from bertviz_core.export.bundle import view_css
from bertviz_core.figures.tags import tag
from bertviz_core.viewer import assets

WEB = Path(__file__).with_name("web")
APP_WEB = assets.PACKAGES / "bertviz_core" / "ui" / "streamlit" / "web"
SECTIONS = {
    "course": ("The course", "index.html"),
    "live": ("Your own sentence", "live.html"),
    "glossary": ("Glossary", "glossary.html"),
}
POLICY = {  # the browser itself then refuses a request to another host
    "default-src": "'self'",
    "style-src": "'self' 'unsafe-inline'",
    "img-src": "'self' data: blob:",
    "base-uri": "'none'",
    "form-action": "'none'",
}
TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title} · BERT Explorer</title>
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="{style}">
{head}
<body>
<div id="root">
<header><a class="brand" href="index.html">BERT Explorer</a><nav aria-label="Site">{sections}</nav></header>
{sidebar}
<main>{main}</main>
</div>
</html>
"""


def digest(content: str) -> str:
    return hashlib.sha256(content.encode(errors="replace")).hexdigest()[:12]


@cache
def _style() -> str:
    font = '@font-face { font-family: "Source Sans"; font-weight: 200 900; src: url(font.woff2); font-display: swap; }'
    sheets = map(assets.read_text, (APP_WEB / "shell.css", WEB / "site.css"))
    return "\n".join([font if streamlit_internals.font_file() else "", view_css(), *sheets])


def _style_name() -> str:
    """Named by its content, so that a browser never pairs an old copy with a newer page."""
    return f"assets/site-{digest(_style())}.css"


def shared_files() -> Iterator[tuple[str, bytes]]:
    yield _style_name(), _style().encode()
    yield "assets/icon.svg", (APP_WEB / "icon.svg").read_bytes()
    if font := streamlit_internals.font_file():
        yield "assets/font.woff2", font.read_bytes()


def document(
    title: str,
    main: str,
    *,
    current: str = "live",
    head: str = "",
    sidebar: str = "",
    policy: Mapping[str, str] | None = None,
) -> str:
    """A whole page. `main`, `head` and `sidebar` are HTML, and `policy` replaces directives of `POLICY`."""
    sections = [
        tag("a", label, {"href": file, "aria-current": "true" if name == current else ""})
        for name, (label, file) in SECTIONS.items()
    ]
    return TEMPLATE.format(
        policy="; ".join(f"{name} {sources}" for name, sources in {**POLICY, **(policy or {})}.items()),
        title=escape(title),
        style=_style_name(),
        head=head,
        sections="".join(sections),
        sidebar=sidebar,
        main=main,
    )
