"""docs/teaching.md: every link opens, and every number and bold phrase in an answer is on that page."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CHAT_MODEL, DEFAULT_MODEL, LESSON_MODELS
from bertviz_core.decks import deck_store
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.needed_models import models_of
from tests import views

GUIDE = (Path(__file__).parents[1] / "docs" / "teaching.md").read_text("utf-8")
ROWS = re.findall(r"^\| \d+ \| \[(.+?)\]\((\S+)\) \| (.+?) \| (.+?) \|$", GUIDE, re.MULTILINE)
CLASS_ROWS = ROWS[: sum(len(deck_store.load_shipped(name).steps) for name in deck_store.CLASS_NAMES)]
NUMBER = r"\d+(?:[.,]\d+)*%?"
IN_THE_VIEWER = [row for row in ROWS if urlsplit(row[1]).path == "/"]  # it reads its weights in the browser


def assert_quoted(answer, shown):
    shown = " ".join(shown.split())
    assert [phrase for phrase in re.findall(r"\*\*(.+?)\*\*", answer) if phrase not in shown] == [], shown
    assert not re.findall(NUMBER, re.sub(r"\*\*.+?\*\*", "", answer)), "a number must be in a bold quotation"


def test_every_link_is_in_a_row_and_the_minutes_add_up():
    assert len(ROWS) == GUIDE.count("](http://localhost")
    for length, part in zip((15, 90, 45, 45, 45), GUIDE.split("\n## ")[2:], strict=True):
        assert sum(map(int, re.findall(r"^\| (\d+) \|", part, re.MULTILINE))) == length
    assert len({row[0] for row in ROWS}) == len(ROWS), "the browser's tests find a row by its title"


@pytest.mark.parametrize(("section", "name"), list(enumerate(deck_store.SHIPPED_NAMES, 2)))
def test_a_shipped_deck_is_its_table(name, section):
    deck, part = deck_store.load_shipped(name), GUIDE.split("\n## ")[section]
    rows = re.findall(r"^\| (\d+) \| \[(.+?)\]\((\S+)\) \| (.+?) \| (.+?) \|$", part, re.MULTILINE)
    assert deck.title == part.partition("\n")[0]
    for step, (minutes, title, url, ask, answer) in zip(deck.steps, rows, strict=True):
        link = urlsplit(url)
        assert step.title == title
        assert presenting.view_link(step.path, presenting.query_of(step)) == presenting.view_link(
            link.path[1:], dict(parse_qsl(link.query))
        )
        assert step.notes == f"{minutes} minutes.\nAsk: {ask}\nAnswer: {answer.replace('**', '')}"


@pytest.fixture(scope="module")
def downloaded():
    return [bv.load(name, "cpu").name for name in LESSON_MODELS]


@pytest.mark.parametrize("name", deck_store.SHIPPED_NAMES)
def test_download_fetches_the_models_that_the_guide_names(name):
    named = re.search(rf"\| `{name}` \| (.+) \|", GUIDE)[1].split(", ")
    steps = deck_store.load_shipped(name).steps
    assert {model for step in steps for model in models_of(step, DEFAULT_MODEL, bv.load)} == set(named)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=row[0], marks=[pytest.mark.slow] if CHAT_MODEL in row[1] else [])
        for row in ROWS
        if row not in IN_THE_VIEWER
    ],
)
def test_a_row(row, downloaded):
    link = urlsplit(row[1])
    view = views.run(link.path.strip("/"), **dict(parse_qsl(link.query)))
    if "guess=true" in link.query:
        view = views.click(view, "What will the model say? Guess, then click")
    assert not views.errors(view)
    assert "The link" not in view.notices
    assert view.figures
    assert_quoted(row[3], f"{view.reading} {view.notices}")


ASKING = [step for name in deck_store.SHIPPED_NAMES for step in deck_store.load_shipped(name).steps if step.question]


@pytest.mark.parametrize("step", [step for step in ASKING if step.question.kind != "sentence"], ids=lambda s: s.title)
def test_a_shipped_question_hides_its_answer_and_offers_the_models(step, downloaded):
    prediction = presenting.view_of(step, Caller(OWNER)).prediction
    assert prediction or presenting.query_of(step).get("guess") == "true"
    if prediction and step.question.choices:
        assert next(iter(prediction.top)) in step.question.choices
        assert None not in map(prediction.value, step.question.choices)
