"""Preparing a deck, in a browser."""

import json
import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from bertviz_core.decks import deck_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion, write_deck
from tests.browser.driving import running_app
from tests.browser.test_everyone import OURS

MARKUP = "<img src=probe.png> ![a](probe.png) *b*"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return str(tmp_path_factory.mktemp("decks"))


@pytest.fixture(scope="module")
def server(tiny, home):
    with running_app("--device", "cpu", "--model", "bert-tiny", env=os.environ | {"BERT_EXPLORER_HOME": home}) as url:
        yield url


@pytest.fixture
def teacher(visit, server, home, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", home)
    return visit(server)


def opened(teacher, *steps):
    teacher.open("/deck", open=(deck_id := deck_store.add(Deck("Week 3", steps))))
    return deck_id


def box(teacher, label):
    return teacher.page.get_by_role("textbox", name=label, exact=True)


def listed(teacher):
    return teacher.main.locator("ol .title")


def test_what_was_typed_just_before_a_click_is_saved(teacher):
    deck_id = opened(teacher, DeckStep("a", "/"), DeckStep("b", "/tokens"), DeckStep("c", "/layer"))
    box(teacher, "Title").fill(MARKUP)
    listed(teacher).nth(1).click(delay=400)  # the list is drawn again before the button is let go
    expect(box(teacher, "Title")).to_have_value("b")
    box(teacher, "Private notes").fill("Slowly.")
    teacher.click("Move down").settle()
    expect(listed(teacher)).to_have_text([MARKUP, "c", "b"])
    listed(teacher).first.drag_to(listed(teacher).last)
    expect(listed(teacher)).to_have_text(["c", "b", MARKUP])
    box(teacher, "Title").fill("*b*")
    teacher.click("Remove").settle().click("Bring back “*b*”").settle()
    box(teacher, "The deck's title").fill(MARKUP)
    with teacher.page.expect_download() as download:
        teacher.click("Download JSON")
    saved = json.loads(download.value.path().read_bytes())
    assert saved["title"] == MARKUP
    assert [(step["title"], step.get("notes")) for step in saved["steps"]] == [
        ("c", None),
        ("*b*", "Slowly."),
        (MARKUP, None),
    ]
    box(teacher, "Link").fill(f"{teacher.url}/tokens?text=owls")
    teacher.click("Present from step 2").expect_query(text="owls", deck=f"{deck_id}-{saved['steps'][1]['id']}")


def test_a_step_opens_with_its_own_settings_and_none_of_the_tabs(teacher):
    deck_id = deck_store.add(Deck("A", (step := DeckStep("a", "/tokens?view=neighbours&token=2"),)))
    teacher.open("/deck", open=deck_id, model="toy", text="i like chess", layer=1)
    teacher.click("Open step 1").settle()
    assert teacher.query == {"view": "neighbours", "token": "2"}
    teacher.page.go_back()
    teacher.settle().click("Present").settle()
    assert teacher.query == {"view": "neighbours", "token": "2", "present": "true", "deck": f"{deck_id}-{step.id}"}
    teacher.click("Leave").expect_query(open=deck_id)


def test_add_to_deck_adds_to_the_open_deck(teacher):
    opened(teacher)
    deck_store.add(Deck("Changed later"))
    teacher.go_to("Fill the mask").click("Add to deck").expect_alert("step 1 of “Week 3")
    teacher.go_to("Decks").click("Ask for its prediction")
    expect(box(teacher, "Question for the class")).to_have_value("Which word will the model put behind the mask?")
    teacher.settle().main.get_by_text("Hide the view until the reveal").click()
    expect(box(teacher, "Link")).to_have_value("/fill-mask?guess=true")


def test_files_are_loaded_and_a_deck_is_handed_out_and_deleted(teacher):
    def load(content):
        file = {"name": "deck.json", "mimeType": "application/json", "buffer": content}
        teacher.page.locator("input[type=file]").last.set_input_files(file)

    content, before = write_deck(Deck("Loaded", (DeckStep("Owls", "/tokens?text=owls", "secret"),))), opened(teacher)
    teacher.click("Load a file")
    load(content[:30])
    teacher.expect_alert("cut off or damaged")
    teacher.settle()
    load(content)
    expect(listed(teacher)).to_have_text(["Owls"])
    teacher.page.keyboard.press("Escape")
    with teacher.page.expect_download() as download:
        teacher.click("Page to hand out")
    page = download.value.path().read_text("utf-8")
    assert (download.value.suggested_filename, "Owls" in page) == ("loaded.html", True)
    loaded = teacher.query["open"]
    teacher.settle().click("Delete").click("Yes, delete").settle()
    assert (loaded in deck_store.ids(), before in deck_store.ids()) == (False, True)


def test_a_long_deck_fits_and_has_no_serious_fault(teacher):
    question = PollQuestion("Which?", ("a", "b"), "choice")
    steps = [DeckStep(f"{at} " + "long " * 30, "/?model=nobody/nothing", question=question) for at in range(40)]
    deck_id = deck_store.add(Deck("Long", tuple(steps)))
    for scheme, width in (("light", 1280), ("dark", 390)):
        teacher.page.emulate_media(color_scheme=scheme)
        teacher.page.set_viewport_size({"width": width, "height": 720})
        teacher.open("/deck", open=deck_id, step=steps[-1].id).page.wait_for_timeout(1000)
        if width == 1280:
            expect(teacher.page.get_by_role("link", name="Present from step 40")).to_be_in_viewport()
        found = Axe().run(teacher.page, OURS, {"resultTypes": ["violations"]}).response["violations"]
        assert not [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]
        assert teacher.main.evaluate("node => node.scrollWidth <= node.clientWidth")
