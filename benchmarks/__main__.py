"""Measure BERT Explorer beside its peers: `python -m benchmarks [PART ...]`. It prints a Markdown table."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.report import HEADING, hardware

PARTS = (
    "start",
    "drawing",
    "core",
    "families",
    "circuits",
    "attribution",
    "training",
    "evaluation",
    "influence",
    "tagging",
    "whole_model",
    "context",
    "live",
    "neurons",
    "pages",
    "exercises",
    "site",
    "classroom",
    "votes",
    "load",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (the default); or soak, or hosting"
)
parser.add_argument("--repeats", type=int, default=5)
parser.add_argument("--minutes", type=float, default=20, help="the length of the soak")
parser.add_argument("--reviews", nargs="+", type=Path, default=[], help="labelled files for fine-tuning and evaluation")
arguments = parser.parse_args()
if not set(arguments.parts) <= set(PARTS) and arguments.parts not in (["soak"], ["hosting"]):
    parser.error(f"choose any of {', '.join(PARTS)}; or soak alone, or hosting alone")

print(hardware(), end="\n\n")
if arguments.parts == ["soak"]:
    import_module("benchmarks.soak").soak(arguments.minutes)
elif arguments.parts == ["hosting"]:
    import_module("benchmarks.hosting").measure()
else:
    print(HEADING)
    for part in arguments.parts or PARTS:
        extra = [arguments.reviews] if part in ("training", "evaluation", "influence", "tagging") else []
        for row in import_module(f"benchmarks.{part}").rows(arguments.repeats, *extra):
            print(row, flush=True)
    if not arguments.reviews and "training" in (arguments.parts or PARTS):
        print("\nThe fine-tuning row was left out: it needs --reviews. docs/benchmarks.md names the files.")
