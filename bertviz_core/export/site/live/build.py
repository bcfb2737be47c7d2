"""The files of live.html."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tokenizers

from bertviz_core.analysis.examples import featured_head
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.api import load
from bertviz_core.checkpoints.catalogue import CATALOGUE, DEFAULT_MODEL
from bertviz_core.checkpoints.names import ModelName
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.export.redaction import PathRedactor
from bertviz_core.export.site.frame import digest, document
from bertviz_core.export.site.live.answers import TOP_K
from bertviz_core.export.site.live.examples import example_packet, examples_for, pinned_token
from bertviz_core.export.site.live.libraries import fetch_libraries, find_program
from bertviz_core.export.site.live.parts import content_name, split
from bertviz_core.export.site.live.tokenizer import check_tokenizer, tokenizer_file
from bertviz_core.text.mask_tokens import MASK_SPELLINGS
from bertviz_core.text.user_input import MAX_CHARACTERS
from bertviz_core.viewer import assets
from bertviz_core.viewer.palette import DARK, LIGHT

WEB = Path(__file__).with_name("web")
SMALL_MODEL = "bert-tiny"
MAX_TOKENS = 256  # bert-base's attention is then 38 MB, and grows with the square
MAX_PARAMETERS = 600_000_000  # WebAssembly can address 4 GB, and a tab often gets less
HEAD = """<link rel="stylesheet" href="live/live.css?{version}">
<script type="application/json" id="manifest">{manifest}</script>
<script src="live/page.js?{version}" defer></script>"""


def check_live(model: LoadedModel) -> None:
    """Raise at once if the model cannot run in a browser, or a tool is missing."""
    if reason := _unfit_reason(model):
        raise ExplorerError(
            f"{quoted(_title(model))} cannot go into a site: {reason}. "
            f"Choose a BERT-like encoder, such as {DEFAULT_MODEL}, {SMALL_MODEL} or one that you trained."
        )
    if missing := [name for name in ("onnx", "onnx_ir", "onnxscript") if not find_spec(name)]:
        raise ExplorerError(
            f"Building a site needs the package {missing[0]}. `python run.py site` installs it, "
            "and so does `pip install '.[site]'` in BERT Explorer's folder."
        )
    find_program("npm")
    find_program("node")


def live_files(model: LoadedModel, on_status: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """Each file's path in the site, and its content."""
    on_status("Fetching the browser's libraries from npm")
    libraries = dict(fetch_libraries())
    check_tokenizer(model, _title(model), libraries["tokenizers.js"])
    models = [model, small] if (small := small_model_for(model)) else [model]

    own = {
        "page.js": f'(() => {{"use strict";\n{assets.bundle(WEB / "page.js")}\n}})();',
        "worker.js": assets.bundle(WEB / "worker.js"),
        "live.css": assets.read_text(WEB / "live.css"),
        "viewer.css": assets.style(),
    }
    version = digest("".join(own.values()))  # so that a browser never pairs an old script with a newer page
    files: dict[str, bytes] = {}
    manifest = {
        "version": version,
        "runtime": split(libraries.pop("onnxruntime.wasm"), files),
        "models": [_export_model(one, files, on_status) for one in models],
        "palettes": {"light": asdict(LIGHT), "dark": asdict(DARK)},
        "maskSpellings": MASK_SPELLINGS.pattern,
        "maxCharacters": MAX_CHARACTERS,
        "topK": TOP_K,
    }
    files |= {f"lib/{name}": content for name, content in libraries.items()}
    files |= {name: text.encode() for name, text in own.items()}
    head = HEAD.format(version=version, manifest=json.dumps(manifest, separators=(",", ":")).replace("<", "\\u003c"))
    yield "live.html", document("Your own sentence", assets.read_text(WEB / "main.html"), head=head).encode()
    yield from ((f"live/{path}", content) for path, content in files.items())


def small_model_for(model: LoadedModel) -> LoadedModel | None:
    """The one that phones are offered, unless `model` is hardly larger."""
    megabytes = 4 * _parameters(model) / 1e6
    return load(SMALL_MODEL, "cpu") if megabytes > 2 * CATALOGUE[SMALL_MODEL].megabytes else None


def _title(model: LoadedModel) -> str:
    name = ModelName.parse(model.name).model
    return PathRedactor([name]).redact(name)


def _parameters(model: LoadedModel) -> int:
    return sum(tensor.numel() for tensor in model.network.parameters())


def _unfit_reason(model: LoadedModel) -> str:
    if model.config.causal or model.can_generate:
        return "it has a decoder, and the page runs only encoders"
    if not model.is_native:
        return "it runs through transformers, and only our own model is exported to ONNX"
    if not isinstance(model.tokenizer.pipeline, tokenizers.Tokenizer):
        return "its tokenizer is Python code, which a browser cannot run"
    if (count := _parameters(model)) > MAX_PARAMETERS:
        return f"it has {count:,} parameters, and a browser's tab holds {MAX_PARAMETERS:,} at most"
    return ""


def _export_model(model: LoadedModel, files: dict[str, bytes], on_status: Callable[[str], object]) -> dict[str, Any]:
    """Add its files, and return `ModelEntry` of web/live.d.ts."""
    from bertviz_core.export.site.live.network import to_onnx  # it needs the optional packages

    title, tokenizer, examples = _title(model), model.tokenizer, []
    on_status(f"Exporting {title} to ONNX")
    for example in examples_for(model):
        encoded = tokenizer.encode(example.text, example.pair)
        packet = example_packet(model, title, encoded)
        files[path := f"examples/{content_name(packet)}"] = packet
        shown = {"label": example.label, "text": example.text, "pair": example.pair}
        examples.append({**shown, "path": path, "token": pinned_token(model, encoded)})
    graph, weights = to_onnx(model)
    featured = featured_head(model)
    return {
        "name": title,
        "layers": model.config.layers,
        "heads": model.config.heads,
        "featured": {"layer": featured.layer, "head": featured.head},
        "maxTokens": min(tokenizer.max_tokens, MAX_TOKENS),
        "special": asdict(tokenizer.special),
        "usesSegments": model.uses_segment_ids,
        "fillsMasks": model.network.lm_head is not None,
        "judgesPairs": model.network.nsp_head is not None,
        "labels": model.config.labels,
        "examples": examples,
        "graph": split(graph, files),
        "weights": split(weights, files, deflate=False),
        "vocabulary": split(tokenizer_file(model), files),
    }
