"""The `bert-explorer` command. Each sub-command is a module with `add_to(commands)` and `run(arguments)`."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from bertviz_core.checkpoints.names import SEPARATOR
from bertviz_core.cli import serve
from bertviz_core.errors import ExplorerError
from bertviz_core.importing import gc_paused

COMMANDS = ("download", "attention", "train", "read", "evaluate", "export", "site", "exercises", "check")


class CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The sub-commands import torch, so they are left out if all arguments are the app's own."""
    serve.add_options(app_alone := CommandParser(prog="bert-explorer", add_help=False, allow_abbrev=False))
    arguments, others = app_alone.parse_known_args(argv)
    if not others:
        return arguments
    parser = CommandParser(prog="bert-explorer", description="See how BERT works. With no command, start the app.")
    serve.add_options(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    with gc_paused():
        for name in COMMANDS:
            import_module(f"{__name__}.{name}").add_to(commands)
    return parser.parse_args(argv)


def _use_utf8_output() -> None:
    """Redirected on Windows, output has a code page that cannot spell most of the world's labels and texts."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    _use_utf8_output()
    arguments = _parse(argv)
    if tokenizer := getattr(arguments, "tokenizer", ""):
        arguments.model += f"{SEPARATOR}{tokenizer}"
    warnings.formatwarning = lambda message, *where, **more: f"{message}\n"  # a model's notes, without our source
    try:
        arguments.run(arguments)
    except ExplorerError as error:
        print(f"bert-explorer: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
