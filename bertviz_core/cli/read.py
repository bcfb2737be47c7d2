"""`bert-explorer read`: how a file is understood, before anything is trained on it."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

from bertviz_core.cli.common import log
from bertviz_core.cli.file_options import (
    add_file_options,
    chosen_columns,
    chosen_mapping,
    has_file_options,
    suggesting_flags,
)
from bertviz_core.errors import quoted
from bertviz_core.text.files import FileError, LabelledTexts, read_corpus, read_labelled
from bertviz_core.text.files.column_roles import ColumnRoles
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.files.passages import read_passages
from bertviz_core.text.files.treebank import read_treebank
from bertviz_core.wording import counted


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("read", help="print how a file is understood, one JSON object a line")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("--as", dest="kind", choices=("corpus", "labelled", "passages", "treebank"), required=True)
    add_file_options(parser)
    parser.set_defaults(run=run)


def load_labelled(paths: Sequence[Path], arguments: argparse.Namespace) -> LabelledTexts:
    """With the options of `add_file_options`. It tells how the files were read."""
    with suggesting_flags():
        found = read_labelled(read_files(*paths), chosen_columns(arguments), chosen_mapping(arguments.map))
    counts = ", ".join(f"{count:,} {quoted(label)}" for label, count in list(found.counts.items())[:20])
    more = f", and {len(found.counts) - 20:,} more labels" if len(found.counts) > 20 else ""
    columns = list(map(_columns_read, found.roles))
    total = counted(len(found.texts), "pair" if found.pairs else "row")
    log("\n".join([*found.notes, *columns, f"{total}: {counts}{more}."]))
    return found


def _columns_read(roles: ColumnRoles) -> str:
    text, *pair = (column + 1 for column in roles.texts)
    second = f" the second text column {pair[0]}," if pair else ""
    (label,) = roles.labels or ()
    return f"{roles.preview.source}: the text is column {text},{second} and the label column {label + 1}."


def run(arguments: argparse.Namespace) -> None:
    if arguments.kind != "labelled" and has_file_options(arguments):
        raise FileError("The options for columns and labels go with --as labelled. Leave them out, or use that.")
    if arguments.kind == "passages":
        passages = read_passages(read_files(*arguments.files))
        print_lines({"text": text, "pair": pair} for text, pair in passages.pairs)
        log("\n".join([*passages.notes, f"Inputs: {len(passages.pairs):,}."]))
    elif arguments.kind == "treebank":
        treebank = read_treebank(read_files(*arguments.files))
        print_lines({"words": parse.words, "arcs": parse.arcs} for parse in treebank.sentences)
        log("\n".join([*treebank.notes, f"Sentences: {len(treebank.sentences):,}."]))
    elif arguments.kind == "corpus":
        corpus = read_corpus(read_files(*arguments.files))
        print_lines({"sentences": sentences} for sentences in corpus.documents)
        total = f"Documents: {len(corpus.documents):,}. Sentences: {sum(map(len, corpus.documents)):,}."
        log("\n".join([*corpus.notes, total]))
    else:
        found = load_labelled(arguments.files, arguments)
        print_lines(
            {"text": text, **({} if pair is None else {"pair": pair}), "label": label}
            for text, pair, label in zip_longest(found.texts, found.pairs, found.labels)
        )


def print_lines(objects: Iterable[object]) -> None:
    try:
        sys.stdout.writelines(f"{json.dumps(found)}\n" for found in objects)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
