"""The `bert-explorer` command. Each sub-command is a module with `add_to(commands)` and `run(arguments)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from bertviz_core.checkpoints.sources import WITH_TOKENIZER
from bertviz_core.cli import attention, download, export, read, serve, train
from bertviz_core.errors import ExplorerError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="bert-explorer", description="See how BERT works. With no command, start the app.")
    serve.add_options(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in (download, attention, train, read, export):
        command.add_to(commands)
    arguments = parser.parse_args(argv)
    if tokenizer := getattr(arguments, "tokenizer", ""):
        arguments.model += f"{WITH_TOKENIZER}{tokenizer}"
    warnings.formatwarning = lambda message, *where, **more: f"{message}\n"  # a model's notes, without our source
    try:
        arguments.run(arguments)
    except ExplorerError as error:
        print(f"bert-explorer: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
