"""The browser's libraries, fetched from npm when a site is built."""

import base64
import hashlib
import json
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bertviz_core.errors import ExplorerError


@dataclass(frozen=True)
class Package:
    name: str  # with its version
    sha512: str  # of its tarball: `npm view NAME dist.integrity`
    files: dict[str, str]  # our name for each file that we take. Not every host serves .mjs as a script.


PACKAGES = (
    Package(
        "onnxruntime-web@1.31.1",
        "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
        {"onnxruntime.js": "dist/ort.wasm.bundle.min.mjs", "onnxruntime.wasm": "dist/ort-wasm-simd-threaded.wasm"},
    ),
    Package(
        "@huggingface/tokenizers@0.2.0",
        "LidMHe1FpcSYH4vcSjXooda34pC0M8m1gmDOv7SQi6Iv+ib1zX7J3sHBCC9/3FPCkn2k1b55FneVqMRxrr99pg==",
        {"tokenizers.js": "dist/tokenizers.min.mjs", "tokenizers.LICENSE.txt": "LICENSE"},
    ),
)
ONNXRUNTIME_LICENCE = Path(__file__).with_name("onnxruntime.LICENSE.txt")  # its tarball names one, but holds none


def find_program(name: str) -> str:
    """`npm` or `node`."""
    if not (path := shutil.which(name)):
        raise ExplorerError(
            f"The site takes the browser's libraries from npm, and there is no {name} on the PATH. "
            "Install Node.js with npm, then run this again."
        )
    return path


@cache
def fetch_libraries() -> dict[str, bytes]:
    """Each file, by our name for it. npm keeps the packages, so only the first build needs a network."""
    files = {ONNXRUNTIME_LICENCE.name: ONNXRUNTIME_LICENCE.read_bytes()}
    for package in PACKAGES:
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(_pack(package, Path(scratch))) as archive:
            names = {f"package/{path}": name for name, path in package.files.items()}
            for member in archive:  # in the archive's order, since going back would unpack it all again
                if member.name in names and (file := archive.extractfile(member)):
                    files[names[member.name]] = file.read()
    return files


def _pack(package: Package, folder: Path) -> Path:
    options = ["--json", "--prefer-offline", "--ignore-scripts", "--fetch-retries=1", "--fetch-retry-mintimeout=1000"]
    done = subprocess.run(
        [find_program("npm"), "pack", package.name, *options],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise ExplorerError(
            f"npm could not fetch {package.name}, which the site needs. Check the network and npm's registry, "
            f"then run this again. npm said: {_cause(done)}"
        )
    (tarball,) = folder.glob("*.tgz")
    if base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode() != package.sha512:
        raise ExplorerError(
            f"What npm fetched as {package.name} is not the published package: its checksum differs. "
            "Check npm's registry, run `npm cache verify`, then run this again."
        )
    return tarball


def _cause(done: subprocess.CompletedProcess[str]) -> str:
    try:
        return json.loads(done.stdout)["error"]["summary"]
    except (ValueError, KeyError):  # npm itself did not start
        return done.stderr.strip()[-300:]
