"""What a handout takes from installed packages, so that it draws as the app does."""

import base64
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from plotly.offline import get_plotlyjs


def _of_streamlit(pattern: str) -> Path | None:
    """Its files' names change with each release. Without one, a handout is plainer but whole."""
    spec = find_spec("streamlit")
    return next(Path(spec.origin).with_name("static").rglob(pattern), None) if spec and spec.origin else None


@cache
def plotly_script() -> str:
    return get_plotlyjs()


@cache
def katex_script() -> str:
    """KaTeX. It is asked for MathML, which needs none of its fonts."""
    path = _of_streamlit("katex.*.js")
    found = path and re.fullmatch(r"(.*)export\{([\w$]+) as default\};\s*", path.read_text("utf-8"), re.DOTALL)
    return f'"use strict";window.katex = (() => {{{found[1]}\nreturn {found[2]};}})();' if found else ""


@cache
def font_face_css() -> str:
    """The pictures are laid out for this font's narrow letters."""
    if not (path := _of_streamlit("SourceSansVF-Upright*.woff2")):
        return ""
    source = f"url(data:font/woff2;base64,{base64.b64encode(path.read_bytes()).decode()})"
    return f'@font-face {{ font-family: "Source Sans"; font-weight: 200 900; src: {source}; }}\n'
