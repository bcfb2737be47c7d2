"""`bert-explorer exercises`: write the files that a student fills in."""

import argparse
from pathlib import Path

from bertviz_core.errors import COMMAND
from bertviz_core.exercises.starter import SCRIPT, write_starter


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("exercises", help="write my_bert.py and my_bert.ipynb, in which you build BERT")
    parser.add_argument("folder", metavar="DIR", type=Path, help="files that are already there are kept")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.folder.expanduser()
    for path, is_new in write_starter(folder).items():
        print(f"Wrote {path}" if is_new else f"Kept {path}, which was already there")
    script = f'"{folder / SCRIPT}"' if " " in str(folder) else folder / SCRIPT
    print(f"Fill in either one. To check it:   {COMMAND} check {script}")
    print(f"To see pictures at each save:      {COMMAND} --watch {script}")
