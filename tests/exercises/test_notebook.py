"""The notebook, executed by a real kernel."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import bertviz_core as bv
from bertviz_core.exercises import starter
from bertviz_core.exercises.catalogue import EXERCISES
from tests.exercises.test_commands import solved_notebook


def checks(source, folder, names=EXERCISES):
    """What each check's cell shows, by exercise."""
    nbformat.validate(notebook := nbformat.reads(source, as_version=4))
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}})
    client.execute(env={**os.environ, "PYTHONPATH": str(Path(bv.__file__).parents[1])})
    cells = [cell for cell in notebook.cells if cell.source.startswith("bv.check(")]
    return {name: cell.outputs[-1]["data"] for name, cell in zip(names, cells, strict=True)}


@pytest.mark.slow
def test_the_blank_notebook_runs_to_its_end(tmp_path):
    assert {shown["text/plain"] for shown in checks(starter.notebook(), tmp_path).values()} == {"Not started."}


@pytest.mark.slow
def test_the_solved_notebook_passes_and_draws(tmp_path):
    shown = checks(solved_notebook(), tmp_path)
    said = {name: data["text/plain"] for name, data in shown.items()}
    assert "portuguese 0.932" in said.pop("Bert")
    assert "copies 100 of 100" in said.pop("EncoderDecoder")
    assert all(text.startswith("Passed. ") for text in said.values()), said
    assert [name for name, text in said.items() if "equals the right one" not in text] == ["mask_tokens", "train_step"]
    assert all("<bert-explorer-cell" in data["text/html"] for data in shown.values())
    sizes = {name: len(data["text/html"]) for name, data in shown.items()}
    assert [name for name, size in sizes.items() if size > 10**6] == ["Bert", "EncoderDecoder"]  # those with charts
    assert sum(sizes.values()) < 6e6


@pytest.mark.slow
def test_a_definition_under_a_cell_magic_counts_and_a_bug_or_a_wish_brings_charts(tmp_path, tiny):
    sources = [
        f"{starter.IMPORTS}\nimport bertviz_core as bv",
        "%%time\n" + EXERCISES["attention"].solution.replace("dim=-1", "dim=-2"),
        'bv.check("attention", model="bert-tiny")',
        EXERCISES["causal_mask"].solution,
        'bv.check("causal_mask", model="bert-tiny", charts=True)',
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    shown = checks(nbformat.writes(notebook), tmp_path, ["attention", "causal_mask"])
    said = shown["attention"]["text/plain"]
    assert all(len(data["text/html"]) > 10**6 for data in shown.values())
    assert ("wrong axis" in said, "Yours differs in" in said) == (True, True)


def test_outside_a_notebook_it_names_the_command():
    with pytest.raises(bv.ExplorerError, match="bert-explorer check FILE"):
        bv.check("attention")
    with pytest.raises(bv.ExplorerError, match="The names are attention, causal_mask"):
        bv.check("attn")
