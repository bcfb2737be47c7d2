"""`bert-explorer read`: how a file is understood, before anything is trained on it."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from bertviz_core.cli.common import tell
from bertviz_core.errors import quoted
from bertviz_core.text.files import ColumnsError, FileError, Labelled, read_corpus, read_labelled
from bertviz_core.text.files.opening import files_at
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.treebank import read_treebank


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("read", help="print how a file is understood, one JSON object a line")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("--as", dest="kind", choices=("corpus", "labelled", "passages", "treebank"), required=True)
    add_column_options(parser)
    parser.set_defaults(run=run)


def add_column_options(parser: argparse.ArgumentParser) -> None:
    for role in ("text", "label"):
        parser.add_argument(f"--{role}-column", metavar="C", help="a name in the header, or a number from 1")
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")


def load_labelled(paths: Sequence[Path], arguments: argparse.Namespace) -> Labelled:
    """With the options of `add_column_options`."""
    try:
        return read_labelled(files_at(*paths), arguments.text_column, arguments.label_column, arguments.header)
    except ColumnsError as error:
        raise FileError(f"{error} The options are --text-column, --label-column and --[no-]header.") from error


def run(arguments: argparse.Namespace) -> None:
    options = (arguments.text_column, arguments.label_column, arguments.header)
    if arguments.kind != "labelled" and options != (None, None, None):
        raise FileError("The options for columns and the header go with --as labelled. Leave them out, or use that.")
    if arguments.kind == "passages":
        passages = read_passages(files_at(*arguments.files))
        print_lines({"text": text, "pair": pair} for text, pair in passages.pairs)
        tell("\n".join([*passages.notes, f"Inputs: {len(passages.pairs):,}."]))
    elif arguments.kind == "treebank":
        treebank = read_treebank(files_at(*arguments.files))
        print_lines({"words": parse.words, "arcs": parse.arcs} for parse in treebank.sentences)
        tell("\n".join([*treebank.notes, f"Sentences: {len(treebank.sentences):,}."]))
    elif arguments.kind == "corpus":
        corpus = read_corpus(files_at(*arguments.files))
        print_lines({"sentences": sentences} for sentences in corpus.documents)
        total = f"Documents: {len(corpus.documents):,}. Sentences: {sum(map(len, corpus.documents)):,}."
        tell("\n".join([*corpus.notes, total]))
    else:
        found = load_labelled(arguments.files, arguments)
        print_lines({"text": text, "label": label} for text, label in zip(found.texts, found.labels, strict=True))
        columns = [
            f"{preview.source}: the text is column {preview.text_column}, and the label column {preview.label_column}."
            for preview in found.previews
        ]
        counts = ", ".join(f"{count:,} {quoted(label)}" for label, count in list(found.counts.items())[:20])
        more = f", and {len(found.counts) - 20:,} more labels" if len(found.counts) > 20 else ""
        tell("\n".join([*found.notes, *columns, f"{len(found.texts):,} rows: {counts}{more}."]))


def print_lines(objects: Iterable[object]) -> None:
    try:
        sys.stdout.writelines(f"{json.dumps(found)}\n" for found in objects)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
