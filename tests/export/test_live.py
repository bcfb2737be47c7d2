"""What live.html refuses, and what it exports. tests/browser/test_live.py runs it."""

import json
import os
import sys
import zlib
from pathlib import Path

import pytest

import bertviz_core as bv
from bertviz_core.errors import ExplorerError
from bertviz_core.export.site.live import build, check_live, libraries, parts, tokenizer
from tests.tiny_families import save_tiny

needs_a_shell = pytest.mark.skipif(os.name == "nt", reason="its npm is a shell script")


@pytest.fixture
def fake_npm(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "npm").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "npm").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


@pytest.mark.parametrize(
    ("kind", "reason"),
    [("LlamaForCausalLM", "decoder"), ("T5ForConditionalGeneration", "decoder"), ("AlbertForMaskedLM", "transformers")],
)
def test_other_models_are_refused_by_name(tmp_path, kind, reason):
    save_tiny(tmp_path / "mine", kind)
    with pytest.raises(ExplorerError, match=f"“mine” cannot go into a site: .*{reason}"):
        check_live(bv.load(tmp_path / "mine", "cpu"))


def test_a_model_too_large_for_a_tab_is_refused(tiny, monkeypatch):
    monkeypatch.setattr(build, "MAX_PARAMETERS", 1000)
    with pytest.raises(ExplorerError, match=r"“bert-tiny”.*holds 1,000 at most"):
        check_live(tiny)


def test_a_missing_tool_is_named(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ExplorerError, match=r"no npm on the PATH\. Install Node"):
        check_live(tiny)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ExplorerError, match=r"needs the package onnxscript\. `python run\.py site`"):
        check_live(tiny)


@needs_a_shell
@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"echo '{json.dumps({'error': {'summary': 'ENOTFOUND'}})}'; exit 1", "Check the network.*ENOTFOUND"),
        ("echo 'node: not found' >&2; exit 127", "node: not found"),
        ("echo other > package.tgz", "checksum differs"),
    ],
)
def test_a_failure_of_npm_is_explained(fake_npm, script, message):
    fake_npm(script)
    with pytest.raises(ExplorerError, match=f"onnxruntime-web@.*{message}"):
        libraries.fetch_libraries.__wrapped__()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "message"),
    [("encode() { return { ids: [1] }; }", "other tokens"), ("constructor() { throw Error('Unknown'); }", "Unknown")],
)
def test_a_tokenizer_that_the_library_gets_wrong_is_refused(tiny, body, message):
    with pytest.raises(ExplorerError, match=message):
        tokenizer.check_tokenizer(tiny, "bert-tiny", f"export class Tokenizer {{ {body} }}".encode())


def test_the_parts_make_the_whole(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 10)
    files, content = {}, bytes(range(256))
    download = parts.split(content, files)
    assert max(map(len, files.values())) == 10
    assert zlib.decompress(b"".join(files[part["path"]] for part in download["parts"])) == content


@pytest.mark.slow
def test_the_graph_holds_no_path_and_the_weights_two_bytes_each(tiny):
    from bertviz_core.export.site.live.network import to_onnx

    graph, weights = to_onnx(tiny)
    assert not any(text.encode() in graph for text in (".py", str(Path(bv.__file__).parent)))
    assert 2 < len(weights) / sum(tensor.numel() for tensor in tiny.network.parameters()) < 2.1
