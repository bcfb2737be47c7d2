"""One view as a notebook's cell, or as a file."""

import base64
import os
import zlib
from html import escape
from pathlib import Path

from bertviz_core.atomic import write_output
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.export.bundle import WEB, AssetBundle, page_class
from bertviz_core.export.document import standalone_document
from bertviz_core.export.offline_view import OfflineView
from bertviz_core.export.renderer import view_html
from bertviz_core.figures.tags import tag
from bertviz_core.viewer import assets

NEEDS_SCRIPTS = "The picture needs JavaScript. Trust this notebook, or run the cell again."
NO_MATHJAX = "tex2jax_ignore mathjax_ignore"  # or a notebook would read a user's “$5 or $6” as a formula


class ShownView:
    """A notebook draws it when it is a cell's last value. Printing it gives the sentences that read the picture."""

    def __init__(self, title: str, offline: OfflineView) -> None:
        bundle = AssetBundle()
        inside = tag("h1", escape(title)) + view_html(offline, bundle)
        body = tag("main", inside, {"class": page_class(offline.folder)})
        self._document = standalone_document(title, body, bundle, WEB / "single_view.js")
        self.title, self.reading = title, offline.redactor.redact(offline.light.reading)
        self.tables = {name: rows.copy() for name, rows in offline.light.tables.items()}  # those are in the cache

    def __repr__(self) -> str:
        return self.reading or f"<{self.title} Show it in a notebook, or save() it>"

    def _repr_html_(self) -> str:
        """The file, compressed, for cell.js to open in a frame. Until then, and on GitHub, the reading stands in."""
        packed = base64.b64encode(zlib.compress(self._document)).decode()
        stand_in = tag("p", escape(f"{self.reading} {NEEDS_SCRIPTS}".strip()), {"class": NO_MATHJAX})
        script = tag("script", f'(() => {{"use strict";\n{assets.bundle(WEB / "cell.js")}\n}})();')
        return tag("bert-explorer-cell", stand_in, title=self.title, document=packed) + script

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .html file, which needs no network."""
        if (path := Path(path)).suffix.lower() not in (".html", ".htm"):
            raise ExplorerError(f"{quoted(path.name)} must end in .html. The numbers are in .tables.")
        write_output(path, self._document)
