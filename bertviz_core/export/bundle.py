"""The data, scripts and styles that the views of one file need, each held once however many views use it."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from plotly.utils import PlotlyJSONEncoder

from bertviz_core.export import libraries
from bertviz_core.export.redaction import PathRedactor
from bertviz_core.ui.parts import Picture
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT

WEB = Path(__file__).with_name("web")


def page_class(folder: Path) -> str:
    """The CSS class under which a page's own style sheet applies."""
    return f"of-{folder.name}"


def page_css(folder: Path) -> str:
    """A page's own sheet applies only inside its `page_class`, where `.view` stands for the body."""
    if not assets.exists(sheet := folder / "page.css"):
        return ""
    rules = re.sub(r"(?<![\w-])body\.", ".view.", assets.read_text(sheet).replace("#root ", ""))
    return f".{page_class(folder)} {{\n{rules}}}"


def view_css() -> str:
    light, dark = asdict(LIGHT), asdict(DARK)
    names = ("paper", "panel", "ink", "faint", "rule", "attention")
    colours = "".join(f"--{name}: light-dark({light[name]}, {dark[name]});" for name in names)
    return f":root {{ {colours} }}\n{assets.read_text(WEB / 'view.css')}"


def picture_function(script: Path) -> str:
    """A picture's module as a function, so that every view can run a copy with globals of its own."""
    body = re.sub("^export default ", "const defaultExport = ", assets.bundle(script), flags=re.MULTILINE)
    return f"(window, document, requestAnimationFrame) => {{\n{body}\nreturn defaultExport;\n}}"


def _intern(known: dict[Any, int], thing: Hashable) -> int:
    return known.setdefault(thing, len(known))


def _redact_packet(packet: bytes, redactor: PathRedactor) -> bytes:
    """A picture's bytes are a packet as in viewer/packing.py, whose only text is its header."""
    end = 4 + struct.unpack_from("<I", packet)[0]
    header = redactor.redact(packet[4:end].decode()).encode()
    return struct.pack("<I", len(header)) + header + packet[end:]


class AssetBundle:
    def __init__(self) -> None:
        self.data: dict[tuple[str, str], int] = {}  # (kind, deflated Base64) -> its index
        self.scripts: dict[Path, int] = {}
        self.styles: dict[str, int] = {}
        self.pages: dict[Path, None] = {}  # the folders of the pages in use, in order
        self.has_charts = self.has_formulas = False

    def add_data(self, data: Any, redactor: PathRedactor) -> int:
        if isinstance(data, bytes):
            kind, content = "bytes", _redact_packet(data, redactor)
        else:
            kind, content = "json", redactor.redact(json.dumps(data, cls=PlotlyJSONEncoder)).encode()
        return _intern(self.data, (kind, base64.b64encode(zlib.compress(content)).decode()))

    def add_script(self, picture: Picture) -> dict[str, int]:
        sheet = picture.script.with_suffix(".css")
        style = picture.style or (assets.read_text(sheet) if assets.exists(sheet) else "")
        return {"script": _intern(self.scripts, picture.script), "sheet": _intern(self.styles, style)}

    def _data_script(self) -> str:
        makers = map(picture_function, self.scripts)
        fields = (
            f"data: {json.dumps([*self.data])}, sheets: {json.dumps([*self.styles])}, scripts: [{','.join(makers)}]"
        )
        return f'"use strict";\nwindow.bundle = {{ {fields} }};'

    def css(self) -> str:
        font = libraries.font_face_css() if self.data else ""  # only figures are laid out for it
        return "\n".join([font, view_css(), *map(page_css, self.pages)])

    def script_sources(self, entry: Path) -> list[str]:
        """The libraries in use, the data, and `entry`, which draws the views. Each is safe inside a <script>."""
        sources = [
            libraries.plotly_script() if self.has_charts else "",
            libraries.katex_script() if self.has_formulas else "",
            self._data_script(),
            f'(() => {{"use strict";\n{assets.bundle(entry)}\n}})();',
        ]
        return [re.sub("(?i)<(?=/script|!--)", r"\\x3c", source.replace("\r\n", "\n")) for source in sources if source]
