"""Execute a notebook, and open it in JupyterLab."""

import os
import secrets
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import nbformat
from nbclient import NotebookClient

from tests.browser.driving import free_port

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "pictures.ipynb"


def execute(notebook, folder):
    """Run it in this Python, and leave it in `folder` with its outputs."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT), PATH=path):
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    nbformat.write(notebook, folder / "pictures.ipynb")
    return notebook


@contextmanager
def running_lab(folder):
    """The address of the notebook in `folder`, which is trusted first. The lab keeps its own files there too."""
    port, token = free_port(), secrets.token_hex(8)
    places = ("DATA", "CONFIG", "RUNTIME")
    env = os.environ | {f"JUPYTER_{place}_DIR": str(folder / f".{place.lower()}") for place in places}
    subprocess.run([sys.executable, "-m", "jupyter", "trust", "pictures.ipynb"], cwd=folder, env=env, check=True)
    (settings := folder / ".config/lab/user-settings/@jupyterlab/apputils-extension").mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "IdentityProvider.token": token,
        "LabApp.expose_app_in_browser": True,
        "LabApp.extension_manager": "readonly",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += [f"--{name}={value}" for name, value in options.items()]
    lab = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(900):
            assert lab.poll() is None, "JupyterLab has stopped"
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/api", timeout=5).close()
                break
            except OSError:
                time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/pictures.ipynb?token={token}"
    finally:
        lab.terminate()
        lab.wait(60)


def cell_frame(page, number):
    """The frame of the notebook's cell with this number, from 0, once that has been scrolled to."""
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.content?.widgets?.length > 1")
    page.evaluate("at => jupyterapp.shell.currentWidget.content.scrollToItem(at, 'start')", number)
    return page.locator(f'.jp-Cell[data-windowed-list-index="{number}"] bert-explorer-cell iframe').content_frame
