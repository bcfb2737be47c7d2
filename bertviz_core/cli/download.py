"""`bert-explorer download`: fetch models now, to use without a network later."""

import argparse

from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.cli.common import MODEL_HELP, load_with_progress


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("download", help="fetch models for use without a network")
    parser.add_argument("models", metavar="M", nargs="*", help=f"{MODEL_HELP} (default: {DEFAULT_MODEL})")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    for name in arguments.models or [arguments.model]:
        model = load_with_progress(name, "cpu")  # loading proves that the files are whole
        print(f"{model.name} is ready for offline use.")
