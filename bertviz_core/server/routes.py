"""The routes of our own, beside Streamlit's."""

from starlette.routing import Route

from bertviz_core.server.downloads import download
from bertviz_core.server.runs import frames

ROUTES = [
    Route(prefix + path, answer)
    for path, answer in {"/runs/{run}/frames": frames, "/downloads/{file}": download}.items()
    for prefix in ("", "/{prefix:path}")  # Streamlit puts server.baseUrlPath before its own routes only
]
