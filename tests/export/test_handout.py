"""What a handout holds and what it must not, without a browser."""

import html
import json
import re
import struct

import numpy as np
import pandas as pd
import pytest

from bertviz_core.cli import main
from bertviz_core.decks.deck import Deck, PollQuestion, write_deck
from bertviz_core.errors import DeckError
from bertviz_core.export import libraries
from bertviz_core.export.bundle import AssetBundle
from bertviz_core.export.handout import write_handout
from bertviz_core.export.offline_view import MissingModel, build_view
from bertviz_core.export.renderer import view_html
from bertviz_core.export.tables import table_html
from bertviz_core.server import runs
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.training.recipe import Recipe
from bertviz_core.training.run import TrainingData
from bertviz_core.training.scheduler import JobScheduler
from bertviz_core.ui import registry
from bertviz_core.ui.page import Page
from bertviz_core.ui.parts import Table
from bertviz_core.viewer.palette import DARK, LIGHT
from tests import oracle
from tests.handouts import every_view, everything_in, handout, packed, step
from tests.trainers import wait_until

TEXT = "owls hunt mice"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers_own") / ("a long way down " * 5).strip() / "small"
    oracle.save_random_bert(folder)
    MODEL_STORE.open(str(folder)).done.wait()
    return folder


def words(file):
    return html.unescape(re.sub("<[^>]*>", "", file.partition("<main>")[2].partition("</main>")[0]))


def packet(content):
    end = 4 + struct.unpack_from("<I", content)[0]
    return json.loads(content[4:end]), content[end:]


def test_a_step_has_its_question_model_text_and_reading_but_no_notes(model):
    query, question = (
        {"model": model, "text": "owls [MASK] mice"},
        PollQuestion("Which word?", ("hunt", "hide"), "choice"),
    )
    shown = step("fill-mask", "The blank", "a private remark", question, guess="true", present="true", **query)
    file = handout(shown, title="Week 3", removed=(step("", "a dropped step", model=model, text="dropped words"),))
    view = registry.view("fill-mask", query)
    for expected in ("Week 3", "The blank", "Which word?", "hunthide", "Model small", query["text"], view.reading):
        assert expected in words(file)
    assert re.findall('data-title="(.*?)"', file) == [html.escape(figure.title) for figure in view.figures]
    assert not re.search("private remark|dropped step|dropped words|Guess, then click", everything_in(file))


def test_a_box_that_is_left_out_takes_its_label_and_its_help_along(model):
    case = {"clean": "a b [MASK]", "corrupt": "a c [MASK]", "wanted": "d", "rival": "e"}
    said = words(handout(step("what-matters", model=model, view="patching", **case), step("data", model=model)))
    assert [len(re.findall(label, said)) for label in ("Clean a b", "Rival", "Use your own file")] == [1, 1, 0]
    assert "came out right" in said


def test_the_viewer_holds_every_head_as_transformers_computes_it(model):
    file = handout(step("", model=model, text=TEXT))
    ((header, numbers),) = (found for found in map(packet, packed(file)) if "labels" in found[0])
    heads = np.frombuffer(numbers, "<f4").reshape(header["arrays"][0]["shape"])
    np.testing.assert_allclose(heads, oracle.attention(str(model), TEXT)[1], atol=1e-5)
    assert header["source"] == "small"


def test_a_long_text_keeps_every_head_where_the_app_would_ask_the_server(model, monkeypatch):
    monkeypatch.setattr("bertviz_core.viewer.packing.MAX_PAGE_BYTES", 100)
    headers = [packet(content)[0] for content in packed(handout(step("", model=model, text=TEXT)))]
    assert [(array["name"], array["type"]) for header in headers for array in header["arrays"]] == [("maps", "uint16")]


def test_scripts_come_once_and_only_when_needed_and_charts_in_both_themes(model):
    chart, viewer = step("fill-mask", model=model, text="owls [MASK]"), step("", model=model, text=TEXT)
    file, banner = handout(chart, viewer, chart, viewer), libraries.plotly_script()[:40]
    assert file.count(banner) == file.count("class Viewer ") == 1
    assert banner not in handout(viewer)
    light, dark = map(int, re.search(r'class="chart[^>]*data-light="(\d+)" data-dark="(\d+)"', file).groups())
    for number, palette in ((light, LIGHT), (dark, DARK)):
        assert json.loads(packed(file)[number])["layout"]["template"]["layout"]["font"]["color"] == palette.ink


def test_one_view_is_drawn_without_a_deck(model):
    query, bundle = {"model": str(model), "text": "owls [MASK] mice"}, AssetBundle()
    drawn = view_html(build_view("fill-mask", query, Caller(OWNER)), bundle)
    assert registry.view("fill-mask", query).reading in words(f"<main>{drawn}")
    assert str(model.parent) not in drawn
    assert ".of-fill_mask" in bundle.css()
    with pytest.raises(MissingModel, match="nobody/nothing"):
        build_view("fill-mask", {"model": "nobody/nothing"}, Caller(OWNER))


def test_a_new_page_needs_no_code_of_its_own(monkeypatch):
    def show(view):
        left, right = view.columns(3, 1)
        with right:
            view.slider("Share", "share", 15, 0, 100, format="%d%%")
            view.button("A button")
        with left:
            view.markdown("**Ours**, with $a_1 * b_2 * c$")
            view.table("Rows", pd.DataFrame({"<i>": ["<b>", None], "p": [0.12345, np.nan]}), formats={"p": "%.2f"})
        view.notice("Nothing to <draw>.", "warning")

    page = Page("A new page?", show, settings="share")
    page.__dict__["prose"] = {}
    monkeypatch.setitem(registry.ROUTES["tokens"].__dict__, "page", page)
    file = handout(step("tokens", "", share=40))
    left, right = re.search(r'flex-grow: 300">(.*)flex-grow: 100">(.*?)</div>', file, re.DOTALL).groups()
    assert "<strong>Ours</strong>" in left
    assert "<td>&lt;b&gt;</td><td>0.12</td></tr><tr><td></td><td></td>" in left
    assert "<bdi>40%</bdi>" in right
    assert all(expected in words(file) for expected in ("A new page?", "a_1 * b_2 * c", "Nothing to <draw>."))
    assert "A button" not in words(file)


def test_a_table_that_is_cut_says_so():
    rows = pd.DataFrame({"n": range(1500)})
    assert "The first 200 of 1,500 rows" in table_html(Table("Behind a figure", rows))
    assert table_html(Table("On the page", rows, shown=True)).count("<td>") == 1500


@pytest.mark.parametrize(
    ("broken", "way_out"),
    [
        (step("no-such-page", "Lost"), "no page of this app. Fix its link"),
        (step("deck", "Lost"), "private notes"),
        (step("", "Lost", model="nobody/nothing"), "bert-explorer download nobody/nothing"),
        (step("write", "Lost", writer="nobody/nothing"), "bert-explorer download nobody/nothing"),
        (step("", "Lost", model="/no/such/folder"), "name it with --model"),
        (step("copy-task", "Lost", run="gone"), "Load the run"),
    ],
)
def test_what_is_missing_stops_the_export(broken, way_out):
    with pytest.raises(DeckError, match=f"^Step 2, “Lost”, .*{way_out}"):
        handout(step("glossary"), broken)


def test_progress_counts_the_steps_and_can_stop_them():
    heard, deck = [], Deck("Two", (step("glossary"), step("glossary")))
    write_handout(deck, Caller(OWNER), lambda *counts: heard.append(counts))
    assert list(dict.fromkeys(heard)) == [(0, 2), (1, 2), (2, 2)]
    with pytest.raises(ZeroDivisionError):
        write_handout(deck, Caller(OWNER), lambda done, total: 1 / (1 - done))
    with pytest.raises(DeckError, match="no steps"):
        handout()


def test_the_command_uses_its_model_and_refuses_clearly(model, tmp_path, monkeypatch, capsys):
    for name in ("BERT_EXPLORER_MODEL", "BERT_EXPLORER_DEVICE"):
        monkeypatch.setenv(name, "")  # so that what the command sets is undone
    deck, out = tmp_path / "deck.json", tmp_path / "deck.html"
    deck.write_bytes(write_deck(Deck("Week 3", (step("", text=TEXT),))))
    options = ["--model", str(model), "--device", "cpu"]
    for name, place, message in (
        (tmp_path / "none.json", out, "or one of attention, chat, demo, lab, training"),
        (deck, tmp_path / "deck.pdf", "must end in .html"),
        (deck, tmp_path / "none" / "deck.html", "no such folder"),
    ):
        assert main(["export", str(name), "--out", str(place), *options]) == 1
        assert message in capsys.readouterr().err
    assert not out.exists()
    assert main(["export", str(deck), "--out", str(out), *options]) == 0
    file = out.read_text(encoding="utf-8")
    assert "Model small" in words(file)
    assert "teachers_own" not in everything_in(file)


@pytest.mark.slow
def test_no_view_gives_away_a_folder(model):
    found = re.findall(".{60}(?:teachers_own|long way).{30}", everything_in(handout(*every_view(model=model))))
    assert not found


@pytest.mark.slow
def test_an_own_run_is_whole_and_hides_its_base_and_the_other_runs(model, tmp_path, monkeypatch):
    jobs = JobScheduler(tmp_path, "cpu")
    monkeypatch.setattr(runs, "jobs", lambda: jobs)
    try:
        shown, other = (
            jobs.start(Recipe.preset("finetune", steps=4, base=str(model)), TrainingData()) for _ in range(2)
        )
        wait_until(lambda: shown.status == other.status == "finished")
        runs.access(Caller(OWNER)).rename(other, "the exam's run")
        file = handout(step("finetune", run=shown.id))
    finally:
        jobs.close()
    (player,) = {content for content in packed(file) if b'"saved"' in content}
    assert json.loads(player)["runs"][0]["saved"]["frames"] == json.loads(json.dumps(list(shown.run.frames)))
    assert not re.findall("teachers_own|long way|the exam", everything_in(file))
