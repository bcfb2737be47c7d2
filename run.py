"""Set up BERT Explorer in .venv, then start it. Needs only Python.

python run.py [ARGS]                  run `bert-explorer ARGS`; try --help
python run.py site --out DIR [ARGS]   install what the static site needs too, and build it
python run.py test [--slow] [ARGS]    run the tests; ARGS go to pytest
python run.py --torch-index URL ...   first install torch from that index, for a CPU-only or a CUDA build
"""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON, NEWEST_PYTHON, OLDEST_MACOS = (3, 11), (3, 14), 14  # what the pinned torch is built for
NVIDIA_DRIVER = Path("/proc/driver/nvidia")
NO_ENSUREPIP = "On Debian or Ubuntu, install the package python3-venv, then run this again."


def step(doing: str, command: list[str], advice: str) -> None:
    print(f"{doing}...", file=sys.stderr, flush=True)
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"{doing} failed; the cause is above. {advice}")


def pip(doing: str, *arguments: str) -> None:
    if not any(program.stem in ("pip", "pip3") for program in PYTHON.parent.iterdir()):  # as after `uv venv`
        step("Adding pip to .venv", [str(PYTHON), "-m", "ensurepip"], NO_ENSUREPIP)
    command = [str(PYTHON), "-m", "pip", "--disable-pip-version-check", *arguments]
    advice = (
        "If pip finds no matching version, that package is not built for this computer or this Python. "
        "Otherwise check the network and the free disk space, then run this again."
    )
    step(doing, command, advice)


def unsupported() -> str:
    """Why the packages cannot be installed here, or nothing."""
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        oldest, newest = (".".join(map(str, version)) for version in (OLDEST_PYTHON, NEWEST_PYTHON))
        return f"BERT Explorer needs a Python from {oldest} to {newest}, and this is {platform.python_version()}."
    if platform.system() == "Darwin" and platform.machine() != "arm64":
        return (
            "torch is no longer built for Intel Macs. On Apple silicon, use a Python for arm64 and not one under "
            "Rosetta. Otherwise run BERT Explorer on another computer, and open its link from this one."
        )
    if platform.system() == "Darwin" and int((macos := platform.mac_ver()[0]).partition(".")[0]) < OLDEST_MACOS:
        return f"torch needs macOS {OLDEST_MACOS} or later, and this is {macos}. Update macOS, then run this again."
    # An x64 Python that Windows emulates also calls the machine ARM64.
    if platform.system() == "Windows" and platform.machine() == "ARM64" and sysconfig.get_platform() != "win-amd64":
        return (
            "pyarrow, which Streamlit needs, is not built for Windows on ARM. Install the x64 build of Python "
            "(“64-bit” on python.org, not “ARM64”), which Windows 11 runs too, and run this again with it."
        )
    return ""


def mention_old_safari() -> None:
    """The pages' colours use light-dark(), which came with the Safari of macOS 14.5."""
    if platform.system() == "Darwin" and tuple(map(int, platform.mac_ver()[0].split("."))) < (14, 5):
        print("The pages need Safari 17.5 or later. Update macOS, or use Chrome or Firefox.", file=sys.stderr)


def ask_for_cpu_build() -> str:
    """On Linux pip's own torch brings CUDA along. Without such a card, offer the small build: its index, or nothing."""
    has_card = NVIDIA_DRIVER.exists() or shutil.which("nvidia-smi")
    if platform.system() != "Linux" or has_card or any(VENV.glob("lib/*/site-packages/torch")):
        return ""
    print(
        "This computer has no NVIDIA card, and pip's default torch brings several GB of CUDA along. For the small "
        "build, choose CPU at https://pytorch.org/get-started/locally/ and copy the address after --index-url.",
        file=sys.stderr,
    )
    if not sys.stdin.isatty():
        print("Pass it as --torch-index ADDRESS. Going on with the default.", file=sys.stderr)
        return ""
    return "".join(input("Paste it here, or press Enter for the default: ").split()[-1:])  # also of the whole command


def make_venv() -> None:
    """A .venv that is there may hold the user's own packages, so it is never cleared."""
    if PYTHON.exists():
        return
    if VENV.is_file() or any(VENV.glob("*")):
        sys.exit(
            f"{VENV} has no Python that works here: the one that made it may be gone. It is left as it is. "
            "Rename or delete it, then run this again."
        )
    step("Making .venv", [sys.executable, "-m", "venv", "--without-pip", str(VENV)], "Check that it can be written to.")


def install_once(stamp_name: str, inputs: list[str], doing: str, *arguments: str) -> None:
    """Install, unless the same was installed from the same files in the same place."""
    stamp = VENV / stamp_name
    fingerprint = hashlib.sha256(b"".join([os.fsencode(ROOT), *((ROOT / name).read_bytes() for name in inputs)]))
    if not stamp.exists() or stamp.read_text() != fingerprint.hexdigest():
        pip(doing, "install", *arguments)
        stamp.write_text(fingerprint.hexdigest())


def install_torch(index: str) -> None:
    stamp = VENV / "torch-index.stamp"
    pin = next(line for line in (ROOT / "requirements.txt").read_text().splitlines() if line.startswith("torch=="))
    if not stamp.exists() or stamp.read_text() != f"{pin} {index}":
        pip("Installing torch", "install", "--force-reinstall", "--no-deps", "--index-url", index, pin)
        stamp.write_text(f"{pin} {index}")
        (VENV / "app.stamp").unlink(missing_ok=True)  # this build may need other packages


def run(command: list[str]) -> int:
    if os.name != "nt":
        os.execv(command[0], command)  # no process is left between the terminal and the app
    child = subprocess.Popen(command)
    while True:
        try:
            return child.wait()
        except KeyboardInterrupt:  # the child got it too, and is shutting down
            continue


def main(arguments: list[str]) -> int:
    if not (VENV / "app.stamp").exists() and (reason := unsupported()):
        sys.exit(reason)
    mention_old_safari()
    make_venv()
    if arguments[:1] == ["--torch-index"]:
        if len(arguments) < 2:
            sys.exit("--torch-index needs the address of an index. The README says where to find it.")
        install_torch(arguments[1])
        arguments = arguments[2:]
    elif index := ask_for_cpu_build():
        install_torch(index)
    doing = "Installing BERT Explorer (once; torch is large)"
    install_once("app.stamp", ["requirements.txt", "pyproject.toml"], doing, "-r", "requirements.txt", "-e", ".")
    if arguments[:1] == ["site"]:
        install_once("site.stamp", ["requirements-site.txt"], "Installing the exporter", "-r", "requirements-site.txt")
    if arguments[:1] != ["test"]:
        os.environ["BERT_EXPLORER_COMMAND"] = "python run.py"  # for advice: .venv's bert-explorer is not on the PATH
        return run([str(PYTHON), "-m", "bertviz_core", *arguments])
    install_once("tests.stamp", ["requirements-dev.txt"], "Installing the test tools", "-r", "requirements-dev.txt")
    os.chdir(ROOT)
    return run([str(PYTHON), "-m", "pytest", *arguments[1:]])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
