"""What the figures of a handout need: their data, scripts and styles, each once however many steps use it."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from plotly.utils import PlotlyJSONEncoder

from bertviz_core.export.redaction import PathRedactor
from bertviz_core.ui.parts import Picture
from bertviz_core.viewer import assets


def _intern(known: dict[Any, int], thing: Hashable) -> int:
    return known.setdefault(thing, len(known))


def _redact_packet(packet: bytes, redactor: PathRedactor) -> bytes:
    """A picture's bytes are a packet as in viewer/packing.py, whose only text is its header."""
    end = 4 + struct.unpack_from("<I", packet)[0]
    header = redactor.redact(packet[4:end].decode()).encode()
    return struct.pack("<I", len(header)) + header + packet[end:]


class AssetBundle:
    def __init__(self) -> None:
        self.data: dict[tuple[str, str], int] = {}  # by its kind, and its deflated Base64
        self.scripts: dict[Path, int] = {}
        self.styles: dict[str, int] = {}
        self.pages: dict[str, Path] = {}  # the folder of each page that a step shows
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

    def as_script(self) -> str:
        """Each picture's module becomes a function, so that every step can run a copy with globals of its own."""
        makers = [
            "(window, document, requestAnimationFrame) => {\n"
            + re.sub("^export default ", "const defaultExport = ", assets.bundle(path), flags=re.MULTILINE)
            + "\nreturn defaultExport;\n}"
            for path in self.scripts
        ]
        fields = (
            f"data: {json.dumps([*self.data])}, sheets: {json.dumps([*self.styles])}, scripts: [{','.join(makers)}]"
        )
        return f'"use strict";\nwindow.bundle = {{ {fields} }};'
