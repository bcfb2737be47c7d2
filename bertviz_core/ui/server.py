"""Hand the app to Streamlit, from a checkout or from an installed package."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

from streamlit.web import cli

from bertviz_core.training.access import UPLOADS
from bertviz_core.ui import classroom, identity

PACKAGE = Path(__file__).parent.parent


def serve(address: str, port: int, open_browser: bool) -> None:
    installed = PACKAGE / "_app" / "app.py"
    script = installed if installed.is_file() else PACKAGE.parent / "app.py"
    sys.argv = ["streamlit", "run", str(script), f"--server.address={address}", f"--server.port={port}"]
    if (public := urlsplit(identity.public_url())).netloc:
        sys.argv.append(f"--server.corsAllowedOrigins={public.scheme}://{public.netloc}")  # a proxy may change the Host
        sys.argv += [f"--server.baseUrlPath={public.path}"] * bool(public.path)
    if address not in identity.LOCAL_NAMES or public.netloc or classroom.is_on():  # we print our own links
        sys.argv.append("--logger.hideWelcomeMessage=true")
    if classroom.is_on():
        sys.argv += [f"--server.maxUploadSize={UPLOADS.file // 10**6}", "--server.maxMessageSize=10"]
        sys.argv.append("--client.showErrorDetails=none")
    if not open_browser:
        sys.argv.append("--server.headless=true")
    cli.main()
