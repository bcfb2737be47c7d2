"""The options that say how a table is read, and questions about a table turned into such options."""

import argparse
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.text.files.column_roles import ColumnChoice, ColumnsError, Suggestion
from bertviz_core.text.files.label_mapping import LEFT_OUT, LabelMapping, LabelsError, index_of

OPTIONS = "The options are --text-column, --pair-column, --label-column, --header and --no-header."


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--text-column", metavar="C", help="a name in the header, or a number from 1")
    parser.add_argument("--pair-column", metavar="C", help="the second text of a pair, or none")
    parser.add_argument("--label-column", metavar="C", action="append", help="or none; once for each, if several")
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    meaning = "the file's label OWN means LABEL, or with nothing after = no label; for -1, write --map=-1=LABEL"
    parser.add_argument("--map", metavar="OWN=LABEL", action="append", default=[], help=meaning)


def has_file_options(arguments: argparse.Namespace) -> bool:
    return chosen_columns(arguments) != ColumnChoice() or bool(arguments.map)


def chosen_columns(arguments: argparse.Namespace) -> ColumnChoice:
    return ColumnChoice.of(arguments.text_column, arguments.pair_column, arguments.label_column, arguments.header)


def chosen_mapping(
    entries: list[str], first: int | None = None, labels: Sequence[str] = (), prefix: str = ""
) -> LabelMapping:
    """`labels` are the model's, which show where to split when one has a “=” of its own, as "<=50K" has."""
    pairs = []
    for one in entries:
        if not (splits := [(one[:at], one[at + 1 :]) for at, mark in enumerate(one) if mark == "="]):
            raise ExplorerError(
                f"--{prefix}map {quoted(one)} lacks a “=”. Write the file's label, “=”, and its meaning."
            )
        pairs.append(next((split for split in splits if index_of(split[1], labels) is not None), splits[-1]))
    return LabelMapping(tuple(pairs), first)


@contextmanager
def suggesting_flags(prefix: str = "") -> Iterator[None]:
    """A question about a file becomes an error that lists its answers, each ready to paste."""
    try:
        yield
    except (ColumnsError, LabelsError) as error:
        ways = [f"{_as_flags(offer, prefix)}    (if {when})" for offer, when in error.offers]
        advice = "\n  ".join(["Add one of these:", *ways]) if ways else OPTIONS
        raise ExplorerError(f"{error} {advice}") from error


def _as_flags(offer: Suggestion, prefix: str) -> str:
    flags = []
    for name, value in offer.items():
        if name == "labels":
            flags += [(f"--{prefix}map", f"{own}={meant or LEFT_OUT}") for own, meant in value.items()]
        else:
            flags.append((f"--{prefix}first-label" if name == "first_label" else f"--{name}-column", str(value)))
    # argparse takes a value that starts with a dash for another option, unless "=" joins it to its own.
    words = [word for flag, value in flags for word in ([f"{flag}={value}"] if value[0] == "-" else [flag, value])]
    return " ".join(map(_shell_quote, words))


def _shell_quote(word: str) -> str:
    """Windows' cmd knows only double quotes."""
    if sys.platform != "win32" or shlex.quote(word) == word:
        return shlex.quote(word)
    return '"' + word.replace('"', '""') + '"'
