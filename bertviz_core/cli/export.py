"""`bert-explorer export`: a deck as one HTML file to hand out."""

import argparse
import os
from pathlib import Path

from tqdm import tqdm

from bertviz_core.atomic import write_output
from bertviz_core.checkpoints.loading import errors_named, local_folder
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.cli.common import add_model_options, log, read_named_deck
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.model.device import choose_device
from bertviz_core.wording import counted


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "export",
        help="write a deck as one HTML file that needs no server",
        description="Steps whose link names no model use that of --model.",
    )
    parser.add_argument("deck", metavar="DECK", help="a deck's JSON file, or demo, lab, attention, training or chat")
    add_model_options(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="ends in .html")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    out: Path = arguments.out
    if out.suffix.lower() not in (".html", ".htm"):
        raise ExplorerError(f"--out {quoted(out.name)} must end in .html. For a PDF, print that file from a browser.")
    if not out.parent.is_dir():
        raise ExplorerError(f"{quoted(out)} cannot be written: there is no such folder. Choose another place.")
    deck = read_named_deck(arguments.deck)
    choose_device(arguments.device)
    with errors_named(arguments.model):
        local_folder(split_tokenizer(arguments.model)[0])
    os.environ.update(BERT_EXPLORER_MODEL=arguments.model, BERT_EXPLORER_DEVICE=arguments.device)

    from bertviz_core.export.handout import write_handout
    from bertviz_core.server.identity import OWNER, Caller  # here, so that the other commands work without streamlit

    with tqdm(desc="Exporting", total=len(deck.steps), unit="step", miniters=0, leave=False) as bar:

        def news(text: str) -> None:
            bar.set_postfix_str(text, refresh=False)

        def progress(done: int, total: int) -> None:
            bar.update(done - bar.n)

        content = write_handout(deck, Caller(OWNER), progress, news)
    write_output(out, content)
    log(f"Wrote {out}: {counted(len(deck.steps), 'step')}, {len(content) / 1e6:.1f} MB.")
