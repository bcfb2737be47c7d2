"""An HTML file that holds all that it needs, and may run no script but its own."""

import base64
import hashlib
from html import escape
from pathlib import Path

from bertviz_core.export.bundle import AssetBundle
from bertviz_core.figures.tags import tag
from bertviz_core.viewer import assets

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; img-src data: blob:; font-src data:; "
    "base-uri 'none'; form-action 'none'"
)
TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
<body>
{body}
<p id="needs-app" role="status"></p>
{scripts}
</html>
"""


def standalone_document(title: str, body: str, bundle: AssetBundle, entry: Path) -> bytes:
    """`entry` is the script that draws the views in `body`. Its style sheet has the same name."""
    scripts = bundle.script_sources(entry)
    digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    return TEMPLATE.format(
        policy=CONTENT_SECURITY_POLICY.format(scripts=" ".join(f"'sha256-{digest}'" for digest in digests)),
        title=escape(title),
        style=bundle.css() + assets.read_text(entry.with_suffix(".css")),
        body=body,
        scripts="\n".join(tag("script", script) for script in scripts),
    ).encode(errors="replace")
