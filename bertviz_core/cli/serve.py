"""`bert-explorer` with no command: start the app."""

import argparse
import os
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.cli.common import add_model_options
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.importing import gc_paused

FIRST_PORT = 8501


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=int, help=f"default: the first free one from {FIRST_PORT}")
    parser.add_argument("--address", metavar="A", help="default: this computer only, or for a class its network")
    parser.add_argument("--public-url", metavar="URL", help="where a proxy serves the app: https://example.org/bert")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")
    parser.add_argument("--watch", metavar="FILE", type=Path, help="run your file of exercises at each save, on /build")
    parser.add_argument("--classroom", action="store_true", help="let a class join, with limits for each visitor")
    parser.add_argument(
        "--offer", metavar="M", action="append", help="a model for the class; default: the built-in list, if downloaded"
    )
    code_options = parser.add_mutually_exclusive_group()
    code_options.add_argument(
        "--class-code",
        metavar="CODE",
        nargs="?",
        const="",
        help="ask for a class code, also on 127.0.0.1; default: the last one, or a random one",
    )
    code_options.add_argument("--no-class-code", action="store_true", help="let in whoever reaches the class")
    add_model_options(parser, os.environ.get("BERT_EXPLORER_MODEL", DEFAULT_MODEL))
    parser.set_defaults(run=run, device=os.environ.get("BERT_EXPLORER_DEVICE", "auto"))


def _check_model_and_device(model: str, device: str) -> None:
    """That takes torch, which the usual start does not wait for."""
    with gc_paused():
        from bertviz_core.checkpoints.loading import errors_named, local_folder
        from bertviz_core.model.device import choose_device

    choose_device(device)
    with errors_named(model):
        local_folder(split_tokenizer(model)[0])


def _watch(path: Path, is_class: bool) -> None:
    from bertviz_core.exercises.submission import require_checkable
    from bertviz_core.server import identity, watched_file

    if is_class:
        raise ExplorerError("A class's server runs nobody's code. Leave out --watch or --classroom.")
    require_checkable(path)
    watched_file.choose(identity.Caller(identity.OWNER), path)


def run(arguments: argparse.Namespace) -> None:
    if arguments.watch:
        _watch(arguments.watch.expanduser(), arguments.classroom)
    if arguments.classroom or arguments.model not in CATALOGUE or arguments.device not in ("auto", "cpu"):
        _check_model_and_device(arguments.model, arguments.device)
    if arguments.offer and not arguments.classroom:
        raise ExplorerError("--offer names the models of a class. Add --classroom.")
    if (arguments.class_code is not None or arguments.no_class_code) and not arguments.classroom:
        raise ExplorerError("Only a class has a class code. Add --classroom.")
    if public_url := arguments.public_url or os.environ.get("BERT_EXPLORER_PUBLIC_URL"):
        os.environ["BERT_EXPLORER_PUBLIC_URL"] = checked_url(public_url)
    address = arguments.address or ("0.0.0.0" if arguments.classroom else "127.0.0.1")
    model, port = arguments.model, free_port(address, arguments.port)
    if arguments.classroom:
        from bertviz_core.cli import classroom
        from bertviz_core.server import class_code, identity

        if arguments.class_code:
            class_code.check(arguments.class_code)
        model = classroom.prepare(model, arguments.offer)
        is_shared = address not in identity.LOCAL_NAMES or bool(public_url)
        has_code = (is_shared or arguments.class_code is not None) and not arguments.no_class_code
        if arguments.class_code:  # only now, since a start that fails must not change it for the other replicas
            class_code.change(arguments.class_code)
        os.environ["BERT_EXPLORER_HAS_CLASS_CODE"] = "yes" if has_code else ""
    os.environ.update(BERT_EXPLORER_MODEL=model, BERT_EXPLORER_DEVICE=arguments.device)

    with gc_paused():
        from bertviz_core.server import host
        from bertviz_core.server.launch import serve  # here, so that the other commands work without streamlit

    serve(address, port, not arguments.no_browser, "build" if arguments.watch else host.FIRST_PAGE)


def checked_url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and not (url.query or url.fragment):
            return text
    raise ExplorerError(f"--public-url {quoted(text)} is not an address like https://example.org/bert.")


def _bind_error(address: str, port: int) -> str:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        return os.strerror(error.errno or 0)
    return ""


def free_port(address: str, wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise ExplorerError(f"--port {wanted} is out of range: ports run from 1 to 65535.")
    if _bind_error(address, 0):  # 0 is any free port, so no other port would help
        raise ExplorerError(
            f"The app cannot listen on {quoted(address)}, which is not an address of this computer. "
            "Leave --address out, or give 0.0.0.0 for all of its networks."
        )
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        if not (cause := _bind_error(address, port)):
            return port
    raise ExplorerError(f"The app cannot listen on {quoted(address)}, port {port}: {cause}. Try another --port.")
