import re
import shlex
from pathlib import Path

import pytest
import torch

from bertviz_core.cli import main

ROOT = Path(__file__).parents[1]
DOCUMENTS = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def examples(document):
    return re.findall(r"^```python\n(.*?)^```", document.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("document", [document for document in DOCUMENTS if examples(document)], ids=lambda d: d.name)
def test_the_python_examples_run(document, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(document)), {})


def test_the_command_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    commands = re.findall(r"^\$ bert-explorer (.*)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0, 0, 0]
    assert {path.name for path in tmp_path.iterdir()} == {"owls.svg", "my-run"}
    torch.set_num_threads(threads)


def test_links_lead_to_files():
    for document in DOCUMENTS:
        for target in re.findall(r"\]\((?!http|/|#)([^)#]+)", document.read_text(encoding="utf-8")):
            assert (document.parent / target).exists(), f"{document.name} links to {target}"
