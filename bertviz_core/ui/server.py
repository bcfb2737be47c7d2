"""Hand the app to Streamlit, from a checkout or from an installed package."""

import sys
from pathlib import Path

from streamlit.web import cli

from bertviz_core.training.access import UPLOADS
from bertviz_core.ui import classroom

PACKAGE = Path(__file__).parent.parent


def serve(address: str, port: int, open_browser: bool) -> None:
    installed = PACKAGE / "_app" / "app.py"
    script = installed if installed.is_file() else PACKAGE.parent / "app.py"
    sys.argv = ["streamlit", "run", str(script), f"--server.address={address}", f"--server.port={port}"]
    if address != "127.0.0.1" or classroom.is_on():  # visitors will use names that we cannot know
        sys.argv.append("--server.allowedHosts=*")
    if classroom.is_on():
        sys.argv += [f"--server.maxUploadSize={UPLOADS.file // 10**6}", "--logger.hideWelcomeMessage=true"]
        sys.argv += ["--server.maxMessageSize=10", "--client.showErrorDetails=none"]
    if not open_browser:
        sys.argv.append("--server.headless=true")
    cli.main()
