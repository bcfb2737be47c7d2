"""nginx on this computer, with the block of docs/hosting.md."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.browser.driving import free_port
from tests.rooms import until

GUIDE = Path(__file__).parents[1] / "docs" / "hosting.md"
SIGNING = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hall -addext subjectAltName=IP:127.0.0.1"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def documented_proxy(folder, replicas, in_http="", in_server=""):
    """Its address. Around the block are the logs that nginx usually has, and all of them are `folder`/*.log."""
    block = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[0]
    block = block.replace("listen 443 ssl;", f"listen 127.0.0.1:{(port := free_port())} ssl; {in_server}")
    for usual, replica in zip(("127.0.0.1:8501;", "127.0.0.1:8502;"), replicas, strict=True):
        block = block.replace(usual, f"{replica.removeprefix('http://')};")
    block = block.replace("/srv/bert-explorer", str(folder))
    usual = "daemon off; pid pid; error_log usual-error.log info; events {}"
    (folder / "nginx.conf").write_text(f"{usual} http {{ access_log usual-access.log; {in_http}\n{block} }}")
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(["openssl", *SIGNING.split(), *files], cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            until(lambda: proxy.poll() is not None or _listens(port))
            assert proxy.poll() is None, "nginx refused the block"
            yield f"https://127.0.0.1:{port}"
        finally:
            proxy.terminate()
