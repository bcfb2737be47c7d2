"""`bert-explorer attention`: the Attention page's exports, without a browser."""

import argparse
from pathlib import Path

from bertviz_core.analysis.examples import featured_head
from bertviz_core.cli.common import add_model_options, load_with_progress, log
from bertviz_core.errors import ExplorerError
from bertviz_core.text.user_input import validate_text
from bertviz_core.viewer.export import FORMATS, format_of, write_file
from bertviz_core.viewer.maps import MEAN, PARTS, ViewerState


def head(value: str) -> int | str:
    return value if value == MEAN else int(value)


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("attention", help="write a sentence's attention to a file")
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("--pair", metavar="TEXT", default="", help="a second sentence")
    add_model_options(parser)
    parser.add_argument("--layer", metavar="L", type=int, help="from 1 (default: where the app opens)")
    parser.add_argument("--head", metavar="H", type=head, help=f"from 1, or “{MEAN}” for the layer's mean")
    parser.add_argument("--token", metavar="N", type=int, help="the position of the token to pin; [CLS] is 0")
    parser.add_argument("--target", metavar="N", type=int, help="the position of the token that it looks at")
    parser.add_argument("--words", action="store_true", help="merge each word's pieces")
    parser.add_argument("--hide-special", action="store_true", help="leave out [CLS] and [SEP]")
    parser.add_argument("--part", choices=PARTS, default="all", help="of a pair; ab is the first looking at the second")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help=f"ends in .{', .'.join(FORMATS)}")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    out: Path = arguments.out
    format_of(out)
    text, pair = validate_text(arguments.text), validate_text(arguments.pair)
    model = load_with_progress(arguments.model, arguments.device)
    trace = model.trace(text, pair, truncate=True)

    if arguments.part != "all" and not trace.maps().is_pair:
        raise ExplorerError(f"--part {arguments.part} needs two sentences. Add --pair.")
    if arguments.target is not None and arguments.token is None:
        raise ExplorerError("--target needs a token that looks at it. Add --token.")
    last = len(trace.tokens) - 1
    ranges = {
        "layer": (1, model.config.layers),
        "head": (1, model.config.heads),
        "token": (0, last),
        "target": (0, last),
    }
    chosen = {name: getattr(arguments, name) for name in ranges}
    for name, (low, high) in ranges.items():
        if isinstance(chosen[name], int) and not low <= chosen[name] <= high:
            raise ExplorerError(f"--{name} {chosen[name]} is out of range: here it runs from {low} to {high}.")
    if chosen["layer"] is None or chosen["head"] is None:
        featured = featured_head(model)
        chosen |= {"layer": chosen["layer"] or featured.layer, "head": chosen["head"] or featured.head}
    unit = "words" if arguments.words else "pieces"
    view = ViewerState(**chosen, unit=unit, hide_special=arguments.hide_special, part=arguments.part)

    write_file(out, trace.maps(), view)
    if trace.encoded.dropped:
        log(trace.encoded.truncation_notice)
    log(f"Wrote {out}: {len(trace.tokens)} tokens, {view.title.lower()}.")
