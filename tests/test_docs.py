import inspect
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import bertviz_core as bv
import pages
from bertviz_core.cli import main
from bertviz_core.model.tap import Recorder
from bertviz_core.text.example_files import ENTITIES_FILE, QUESTIONS_FILE
from bertviz_core.text.reviews import EXAMPLE_FILE
from bertviz_core.ui.registry import ROUTES, Route
from scripts.screenshots import IMAGES, SCENES
from tests.oracle import save_random_bert
from tests.pages import test_every_page
from tests.span_models import save_finder, save_tagger
from tests.tiny_families import save_tiny

ROOT = Path(__file__).parents[1]
DOCUMENTS = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
CONTRIBUTING = ROOT / "CONTRIBUTING.md"


def read(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(document, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", document.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(document):
    headings = re.findall(r"^#+ (.*)", document.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("document", [d for d in DOCUMENTS if examples(d) and d != CONTRIBUTING], ids=lambda d: d.name)
def test_the_python_examples_run(document, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples(document)), {})


def test_the_command_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    commands = re.findall(r"^\$ bert-explorer (.*)", read("api.md"), re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0, 0, 0]
    assert {path.name for path in tmp_path.iterdir()} == {"owls.svg", "my-run"}
    torch.set_num_threads(threads)


def test_links_lead_to_files_and_headings():
    for document in DOCUMENTS:
        for path, anchor in re.findall(r"\]\((?!http|/)([^)#]*)#?([^)]*)\)", document.read_text("utf-8")):
            target = document.parent / path if path else document
            assert target.exists(), f"{document.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{document.name} links to {path}#{anchor}"


def test_each_picture_is_used_and_can_be_retaken():
    used = {name for document in DOCUMENTS for name in re.findall(r"images/([\w.-]+)\)", document.read_text("utf-8"))}
    assert used == {path.name for path in IMAGES.glob("[!.]*")} == {"model.gif", *(f"{name}.png" for name in SCENES)}


def test_the_named_source_files_exist():
    for document in set(DOCUMENTS) - {ROOT / "CHANGELOG.md"}:
        named = re.findall(r"`((?:bertviz_core|tests|scripts|\.github)/[\w./]+)`", document.read_text("utf-8"))
        assert [path for path in named if not (ROOT / path).exists()] == [], document.name


def test_the_worked_example_adds_a_page(tmp_path, monkeypatch, tiny):
    page, route, test = examples(CONTRIBUTING)
    (folder := tmp_path / "entropy").mkdir()
    (folder / "__init__.py").touch()
    (folder / "page.py").write_text(page, "utf-8")
    (folder / "prose.md").write_text(*examples(CONTRIBUTING, "markdown"), "utf-8")
    monkeypatch.setattr(pages, "__path__", [*pages.__path__, str(tmp_path)])
    monkeypatch.setitem(ROUTES, "entropy", eval(route, {"Route": Route}))
    try:
        exec(test, names := {})
        names["test_the_entropy_is_that_of_the_attention"](tiny)
        test_every_page.test_every_view_has_the_parts_of_a_page_and_can_be_taken_away("entropy", tiny)
    finally:
        for module in ("pages.entropy", "pages.entropy.page"):
            sys.modules.pop(module, None)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_result_objects_have_what_their_reference_lists(tmp_path, tiny):
    save_random_bert(tmp_path / "ranker", "BertForSequenceClassification", num_labels=1)
    save_tiny(tmp_path / "writer", "LlamaForCausalLM")
    evaluation = bv.load("example-classifier", "cpu").evaluate(pd.read_csv(EXAMPLE_FILE).head(40))
    results = [
        tiny,
        tiny.trace("Owls hunt."),
        bv.load(tmp_path / "writer", "cpu").generate("owls", 2),
        bv.load(tmp_path / "writer", "cpu").attribute("owls", "hunt"),
        tiny.question("Owls [MASK]."),
        tiny.profile("Owls hunt."),
        tiny.contexts("owls", "Owls hunt."),
        tiny.compare("Owls hunt.", "Owls sleep."),
        tiny.similarity("Owls hunt.", "Owls sleep."),
        bv.load(tmp_path / "ranker", "cpu").relevance("owls", "owls hunt"),
        evaluation,
        bv.load(save_tagger(tmp_path / "tagger"), "cpu").evaluate(ENTITIES_FILE),
        bv.load(save_finder(tmp_path / "finder"), "cpu").evaluate(QUESTIONS_FILE),
        evaluation.against(evaluation),
    ]
    required = {"layer": 1, "head": 1, "token": 1, "word": "the"}
    sections = dict(section.split("\n", 1) for section in read("results.md").split("\n## ")[1:])
    assert list(sections) == [type(result).__name__ for result in results]
    for result, section in zip(results, sections.values(), strict=True):
        required["other"] = result
        rows = re.findall(r"^\| (`\..*?) \| (.*) \|$", section, re.MULTILINE)
        assert rows
        for names, meaning in rows:
            for name, call in re.findall(r"`\.(\w+)(\(.*?\))?`", names):
                value = getattr(result, name)
                if call:
                    parameters = inspect.signature(value).parameters
                    assert re.findall(r"\w+", call) == list(parameters), name
                    value = value(*(required[p.name] for p in parameters.values() if p.default is p.empty))
                if columns := re.search(r"Columns: (.*?)\.", meaning):
                    assert set(re.findall(r"`(\w+)`", columns[1])) <= set(value.columns), name


def test_the_table_of_taps_has_berts_activations(tiny):
    tiny.network.nsp_logits(tiny.run([tiny.tokenizer.encode("Owls hunt.")], seen := Recorder("*")), seen)
    table = read("taps.md").partition("## The activations")[2].partition("Some models have more")[0]
    listed = re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    assert set(listed) == {re.sub(r"\d+", "N", name) for name in seen}
