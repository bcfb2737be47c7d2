"""A model's tokenizer, as Hugging Face's JavaScript library takes it."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.errors import ExplorerError, quoted
from bertviz_core.export.site.live.libraries import find_program

# The library reads BertNormalizer differently from the Rust one in two ways, which these steps before it make up for.
NO_FINAL_SIGMA = {"type": "Replace", "pattern": {"String": "Σ"}, "content": "σ"}
SPACE_RARE_CHINESE = {
    "type": "Replace",
    "pattern": {"Regex": r"[\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"},
    "content": " $& ",
}

PROBE = ("The naïve café owner’s owl can't hunt 1,024 mice!", "Ça va? 我爱北京。🙂")
ENCODE_IN_NODE = """
import { readFileSync } from "node:fs";
import { Tokenizer } from "./tokenizers.mjs";
const [pipeline, text, text_pair] = JSON.parse(readFileSync("input.json", "utf8"));
console.log(JSON.stringify(new Tokenizer(pipeline, {}).encode(text, { text_pair }).ids));
"""


def pipeline_json(model: LoadedModel) -> dict[str, Any]:
    """Its tokenizer.json."""
    pipeline = json.loads(model.tokenizer.pipeline.to_str())
    if (normalizer := pipeline["normalizer"]) and normalizer["type"] == "BertNormalizer":
        repairs = {"lowercase": NO_FINAL_SIGMA, "handle_chinese_chars": SPACE_RARE_CHINESE}
        steps = [step for option, step in repairs.items() if normalizer[option]]
        pipeline["normalizer"] = {"type": "Sequence", "normalizers": [*steps, normalizer]}
    return pipeline


def tokenizer_file(model: LoadedModel) -> bytes:
    """The pipeline, and how the app spells each token. `VocabularyFile` in web/live.d.ts describes it."""
    tokenizer, ids = model.tokenizer, range(model.config.vocab_size)
    content = {
        "pipeline": pipeline_json(model),
        "spellings": [tokenizer.token(token_id) for token_id in ids],
        "spaced": [int(tokenizer.has_leading_space(token_id)) for token_id in ids],
    }
    return json.dumps(content, separators=(",", ":")).encode()


def check_tokenizer(model: LoadedModel, title: str, library: bytes) -> None:
    """The library lacks some kinds of tokenizer and approximates others. Other ids would give wrong pictures."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tokenizers.mjs").write_bytes(library)
        Path(scratch, "encode.mjs").write_text(ENCODE_IN_NODE)
        Path(scratch, "input.json").write_text(json.dumps([pipeline_json(model), *PROBE]))
        done = subprocess.run([find_program("node"), "encode.mjs"], cwd=scratch, capture_output=True)
    if done.returncode:
        errors = [line for line in done.stderr.decode(errors="replace").splitlines() if "Error: " in line[:30]]
        raise ExplorerError(
            f"The browser's library cannot run the tokenizer of {quoted(title)}. Choose another model, or update "
            f"Node.js if it is older than version 16. It said: {' '.join(errors)}"
        )
    if json.loads(done.stdout) != model.tokenizer.pipeline.encode(*PROBE).ids:
        raise ExplorerError(
            f"The browser's library cuts text into other tokens than the tokenizer of {quoted(title)} does, so its "
            "results would be wrong. Choose another model."
        )
