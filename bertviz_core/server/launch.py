"""Hand the app to Streamlit, from a checkout or from an installed package."""

import sys
from urllib.parse import urlsplit

from bertviz_core.server import host, identity, internals
from bertviz_core.training.access import UPLOADS


def serve(address: str, port: int, open_browser: bool) -> None:
    sys.argv = [
        "streamlit",
        "run",
        str(host.APP_FOLDER / "app.py"),
        f"--server.address={address}",
        f"--server.port={port}",
    ]
    if (public := urlsplit(host.public_url())).netloc:
        sys.argv.append(f"--server.corsAllowedOrigins={public.scheme}://{public.netloc}")  # a proxy may change the Host
        sys.argv += [f"--server.baseUrlPath={public.path}"] * bool(public.path)
    if address not in identity.LOCAL_NAMES or public.netloc or host.is_class():  # we print our own links
        sys.argv.append("--logger.hideWelcomeMessage=true")
    if host.is_class():
        sys.argv += [f"--server.maxUploadSize={UPLOADS.file // 10**6}", "--server.maxMessageSize=10"]
        sys.argv.append("--client.showErrorDetails=none")
    if not open_browser:
        sys.argv.append("--server.headless=true")
    internals.run_command()
