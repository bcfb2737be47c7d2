"""The static course says what the app says, and all its links lead somewhere."""

import json
import re
import sys
from html import unescape
from pathlib import Path

import pytest

from bertviz_core.cli import main, site
from bertviz_core.export.site import live
from bertviz_core.export.site.instructions import LeftOut
from bertviz_core.ui import glossary, parts
from bertviz_core.ui.course import LESSONS, Lesson
from bertviz_core.ui.registry import ROUTES
from bertviz_core.wording import Reading
from tests import sites, views
from tests.oracle import save_random_bert

PATHS = ["model", "tokens", "next-sentence"]


@pytest.fixture(scope="module")
def course(tmp_path_factory, tiny):
    return sites.build_course(tmp_path_factory.mktemp("site"), PATHS)


def read(folder, file):
    return (folder / file).read_text("utf-8")


def follow(folder, file, label):
    """The file that a link or a button leads to."""
    links = re.findall(r'<a class="button[^"]*" href="([^"]+)"[^>]*>(.*?)</a>', read(folder, file))
    return next(href for href, text in links if unescape(text) == label)


def readings(view):
    return [" ".join(str(one).replace("“", "").replace("”", "").split()) for one in view.all(Reading)]


def readings_in(folder, file):
    return [text.replace("“", "").replace("”", "") for text in sites.text_of(read(folder, file), "reading")]


def test_every_address_is_a_file_of_the_site(course):
    pages = sorted(course.glob("*.html"))
    reached = {address.partition("#")[0] for page in pages for address in sites.addresses_in(page.read_text("utf-8"))}
    own = {address for address in reached if not address.startswith("https://")}  # prose links to papers
    assert {address for address in own if not (course / address).is_file()} == {"live.html"}
    assert {page.name for page in pages} <= own


def test_an_example_and_a_switch_show_what_the_app_shows(course):
    app = views.run("next-sentence", model="bert-tiny")
    label = next(group for group in app.all(parts.ButtonGroup) if group.key == "examples").buttons[2].label
    app, file = views.click(app, label), follow(course, "next-sentence.html", label)
    assert readings_in(course, file) == readings(app) != readings_in(course, "next-sentence.html")

    off, on = json.loads(unescape(re.search(r'data-control="segments" data-ways="(.*?)"', read(course, file))[1]))
    without = views.run("next-sentence", **app.settings.values, segments=False)
    assert (on["href"], off["resets"]) == (file, False)
    assert readings_in(course, off["href"]) == readings(without) != readings(app)


def test_next_walks_the_core_views_and_ends_at_the_visitors_own_sentence(course):
    assert follow(course, "tokens.html", "Next: Embeddings") == "tokens-vectors.html"
    assert follow(course, "next-sentence-map.html", "Next: Your own sentence") == "live.html"


def test_the_last_view_and_no_other_ends_the_course_with_the_exercises_and_the_papers(course):
    ending = read(course, "next-sentence-map.html").partition("That is the end of the course")[2]
    assert "In its exercises" in ending
    assert 'href="https://arxiv.org/abs/1810.04805"' in ending
    assert "end of the course" not in read(course, "next-sentence.html") + read(course, "tokens-vectors.html")
    assert "an exercise" in sites.text_of(read(course, "tokens.html"), "caption app-adds")[0]


def test_check_yourself_has_the_apps_reason_for_every_choice(course):
    checks, expected = ROUTES["tokens"].page.checks, []
    for number, check in enumerate(checks):
        for choice in range(len(check.choices)):
            picks = "-" * number + str(choice + 1) + "-" * (len(checks) - number - 1)
            (feedback,) = views.run("tokens", model="bert-tiny", checked=picks).all(parts.Feedback)
            expected.append(re.sub(r"</?b>|[“”]", "", str(feedback.reading)))
    shown = sites.text_of(read(course, "tokens-vectors.html"), "feedback(?: right)?")
    assert [re.sub("[“”]", "", text) for text in shown] == expected


def test_the_glossary_has_every_term_and_leads_to_the_views(course):
    data = sites.figure_data(read(course, "glossary.html"))
    assert all(json.dumps(term.name) in data for term in glossary.terms())
    assert '"href": "tokens-vectors.html"' in data


def test_a_lesson_says_what_the_app_adds_and_leads_to_live_html_with_its_text(course):
    (line,) = sites.text_of(read(course, "index.html"), "caption app-adds")
    assert line.startswith("Computed ahead, with bert-tiny. The installed app adds this view for text that you type")
    assert follow(course, "index.html", "Try your own sentence").startswith("live.html#text=She+moved+to+Lisbon")
    assert "<textarea" not in read(course, "index.html")
    assert not sites.page_data(read(course, "index.html"))["plotly"]


def test_a_new_lesson_appears_by_itself(tmp_path, monkeypatch, tiny):
    monkeypatch.setitem(LESSONS, "compare", Lesson("Compare", "compare", 5, {"only": "Two texts"}))
    sites.build_course(tmp_path, ["compare"])
    assert 'data-path="compare"' in read(tmp_path, "glossary.html")
    assert readings_in(tmp_path, "index.html") == readings(views.run("compare", model="bert-tiny"))


@pytest.mark.parametrize(
    ("kinds", "text", "kept"),
    [
        ((), "Words are cut. Type your name, and compare. Then read on.", "Words are cut. Then read on."),
        ((), "Click a word, or type [MASK], and look.", "Click a word, and look."),
        (("click",), "It guesses. Click a word, or type [MASK], and look.", "It guesses."),
        ((), "Each type of head differs. A row is picked.", "Each type of head differs. A row is picked."),
        ((), "- **A.** The base is under Further\n  settings.\n- Paste a text.\n- B.", "- **A.** - B."),
        (("switch",), "One.\n\nSwitch it off.\n\nMove the position.", "One. Move the position."),
        ((), "| Key | Does |\n| Type it | Goes |\n| Esc | Type it |", "| Key | Does | | Esc | |"),
        ((), "Encoders tag names. The page Tasks shows it. The page waits.", "Encoders tag names. The page waits."),
        (("slider",), "Switch it off. Move the position.", "Switch it off."),
    ],
)
def test_no_sentence_tells_the_reader_to_use_what_is_left_out(kinds, text, kept):
    assert " ".join(LeftOut(kinds).prose(text).split()) == kept


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The command, with one short lesson and a stand-in for live.html."""
    monkeypatch.setattr(site, "LESSONS", {"": LESSONS[""]})
    monkeypatch.setattr(live, "live_files", lambda model, on_status: iter([("live.html", model.config.width * b".")]))
    monkeypatch.setattr(live, "check_live", lambda model: None)
    for name in ("BERT_EXPLORER_MODEL", "BERT_EXPLORER_DEVICE"):
        monkeypatch.setenv(name, "")  # so that the command's own values end with the test
    return lambda *options: main(["site", "--out", str(tmp_path / "out"), "--device", "cpu", *options])


def test_the_command_adds_decks_without_notes_and_names_no_path(build, tmp_path):
    save_random_bert(model := tmp_path / "private" / "class-bert", "BertForPreTraining")
    steps = [{"title": "Owls", "link": "/?text=owls", "notes": "SECRET"}]
    (deck := tmp_path / "deck.json").write_text(json.dumps({"format": 1, "title": "Week <1>", "steps": steps}))
    assert build("--model", str(model), "--deck", str(deck), "--deck", str(deck)) == 0

    out = tmp_path / "out"
    index = read(out, "index.html")
    assert re.findall(r'href="(deck.*?)"[^>]*>Week &lt;1&gt;', index)[:2] == ["deck-week-1.html", "deck-week-1-2.html"]
    assert "Computed ahead, with class-bert." in index
    assert "Owls" in read(out, "deck-week-1.html")
    everything = "".join(path.read_text("utf-8", "replace") for path in out.rglob("*.*"))
    everything += sites.figure_data(index)
    for private in ("SECRET", str(tmp_path), str(Path(__file__).parents[2]), sys.prefix + "/lib"):
        assert private not in everything


def test_a_model_without_berts_heads_is_for_live_html_alone(tmp_path, capsys):
    save_random_bert(tmp_path, "BertForSequenceClassification")
    assert site._course_model(str(tmp_path), site.load_with_progress(str(tmp_path), "cpu")) == "bert-base-uncased"
    assert "they use bert-base-uncased" in capsys.readouterr().err


def test_a_missing_deck_is_named_before_anything_is_written(build, tmp_path, capsys):
    assert build("--deck", "nowhere.json") == 1
    assert "“nowhere.json” cannot be read" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
