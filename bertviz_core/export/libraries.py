"""The scripts and the font that an export embeds from installed packages, so that it draws as the app does.

If Streamlit's copy of one is not found, the export is plainer but complete.
"""

import base64
from functools import cache

from plotly.offline import get_plotlyjs

from bertviz_core import streamlit_internals


@cache
def plotly_script() -> str:
    return get_plotlyjs()


@cache
def katex_script() -> str:
    """It is used for MathML only, which needs none of KaTeX's fonts."""
    if not (module := streamlit_internals.katex_module()):
        return ""
    source, exported = module
    return f'"use strict";window.katex = (() => {{{source}\nreturn {exported};}})();'


@cache
def font_face_css() -> str:
    """The pictures are laid out for this font's narrow letters."""
    if not (path := streamlit_internals.font_file()):
        return ""
    source = f"url(data:font/woff2;base64,{base64.b64encode(path.read_bytes()).decode()})"
    return f'@font-face {{ font-family: "Source Sans"; font-weight: 200 900; src: {source}; }}\n'
