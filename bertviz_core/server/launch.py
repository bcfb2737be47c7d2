"""Hand the app to Streamlit, from a checkout or from an installed package."""

import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

from bertviz_core import streamlit_internals
from bertviz_core.server import addresses, host, identity


def _open_when_ready(address: str, port: int, page: str) -> None:
    name = "localhost" if address in (*addresses.WILDCARD_ADDRESSES, "127.0.0.1") else address
    while True:
        with suppress(OSError), socket.create_connection((name, port), timeout=1):
            break
        time.sleep(0.05)
    is_local = name in identity.LOCAL_NAMES and not host.public_url()
    home = host.public_url() or f"http://{f'[{name}]' if ':' in name else name}:{port}"
    query = "" if is_local and not host.is_class() else f"?token={identity.token()}"
    webbrowser.open(f"{home}/{page}{query}")


def serve(address: str, port: int, open_browser: bool, page: str = host.FIRST_PAGE) -> None:
    sys.argv = [
        "streamlit",
        "run",
        str(host.APP_FOLDER / "app.py"),
        f"--server.address={address}",
        f"--server.port={port}",
    ]
    if (public := urlsplit(host.public_url())).netloc:
        sys.argv.append(f"--server.corsAllowedOrigins={public.scheme}://{public.netloc}")  # a proxy may change the Host
        if public.path:
            sys.argv.append(f"--server.baseUrlPath={public.path}")
    if address not in identity.LOCAL_NAMES or public.netloc or host.is_class():  # we print our own links
        sys.argv.append("--logger.hideWelcomeMessage=true")
    if host.is_class():
        from bertviz_core.training.access import CLASS_UPLOAD_LIMITS

        sys.argv += [f"--server.maxUploadSize={CLASS_UPLOAD_LIMITS.file // 10**6}", "--server.maxMessageSize=10"]
        sys.argv.append("--client.showErrorDetails=none")
    sys.argv.append("--server.headless=true")  # Streamlit would open another page than ours
    if open_browser:
        threading.Thread(target=_open_when_ready, args=(address, port, page), daemon=True).start()
    streamlit_internals.run_cli()
