"""A stand-in for the model hub on this computer, which serves folders and can misbehave."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "0" * 40


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folders):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders = folders
        self.requests = []
        self.cut_weights = False  # send half of the weights, then hang up
        self.answering = threading.Event()  # clear it to leave every request hanging
        self.sending_weights = threading.Event()  # clear it to hold the weights back halfway
        self.answering.set()
        self.sending_weights.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *details):
        self.answering.set()
        self.sending_weights.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that gave up is part of the test."""

    def environment(self, home):
        """For a process with an empty cache that knows only this hub."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        return kept | {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(home)}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *details):
        pass

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append(path)
        hub.answering.wait(60)
        repo, _, name = path.replace(COMMIT, "main").removeprefix("/api/models")[1:].partition("/resolve/main/")
        folder = hub.folders.get(repo)
        if folder is None or not (folder / name).exists():
            self.send_error(404)
            return
        listing = {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": file.name} for file in folder.iterdir()]}
        body = (folder / name).read_bytes() if name else json.dumps(listing).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "HEAD":
            return
        self.wfile.write(body[: len(body) // 2])
        if name.endswith(".safetensors"):
            hub.sending_weights.wait(60)
            if hub.cut_weights:
                return
        self.wfile.write(body[len(body) // 2 :])

    do_HEAD = do_GET
