"""A stand-in for the model hub on this computer, which serves folders and can misbehave."""

import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "0" * 40  # of the branch main. A folder named "owner/name@tag" is that tag, and has OTHER_COMMIT.
OTHER_COMMIT = "1" * 40
TOKEN = "made-up"  # it opens the models that have "gated" or "private" in their names


class FakeHub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folders):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folders = folders
        self.commit = COMMIT  # of the branch main; change it to push
        self.requests = []
        self.agents = []  # each request's User-Agent
        self.downloads = []  # the requests that were sent a body
        self.error_status = 0  # answer every request with this error
        self.cut_weights = False  # send half of the weights, then hang up
        self.answering = threading.Event()  # clear it to leave every request hanging
        self.sending_weights = threading.Event()  # clear it to hold the weights back halfway
        self.answering.set()
        self.sending_weights.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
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
        hub.agents.append(self.headers["User-Agent"])
        hub.answering.wait(60)
        if hub.error_status:
            self.send_error(hub.error_status)
            return
        repo, revision, name = re.fullmatch(
            r"(?:/api/models)?/(.*?)(?:/(?:resolve|revision)/([^/]+)/?(.*))?", path
        ).groups("")
        on_main = revision in ("", "main", hub.commit)
        tags = [key for key in hub.folders if key == f"{repo}@{revision}" or (revision == OTHER_COMMIT and "@" in key)]
        folder, commit = (
            hub.folders.get(repo if on_main else next(iter(tags), None)),
            hub.commit if on_main else OTHER_COMMIT,
        )
        has_token = self.headers["Authorization"] == f"Bearer {TOKEN}"
        folder = folder if has_token or "private" not in repo else None
        if ("gated" in repo and name and not has_token) or (folder is None and revision and repo in hub.folders):
            self.send_response(403 if folder else 404)
            self.send_header("X-Error-Code", "GatedRepo" if folder else "RevisionNotFound")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        if folder is None or not (folder / name).exists():
            self.send_error(404)
            return
        names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
        listing = {"id": repo, "sha": commit, "siblings": [{"rfilename": one} for one in names]}
        body = (folder / name).read_bytes() if name else json.dumps(listing).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        if self.command == "HEAD":
            return
        hub.downloads.append(path)
        self.wfile.write(body[: len(body) // 2])
        if name.endswith(".safetensors"):
            hub.sending_weights.wait(60)
            if hub.cut_weights:
                return
        self.wfile.write(body[len(body) // 2 :])

    do_HEAD = do_GET
