"""A whole lecture, with one teacher and three phones: prepare, present, vote, reveal, restart, export."""

import json
import os
import re
from dataclasses import replace

import pytest
import transformers
from playwright.sync_api import expect

from bertviz_core.checkpoints.catalogue import repo_id
from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from tests.browser.driving import free_port, running_app

OPTIONS = ("--classroom", "--model=bert-tiny", "--offer=toy", "--address=127.0.0.1", "--device=cpu")
TEA, NOTE = "She drank a cup of [MASK].", "Only for the teacher."
MARKUP, SENTENCE = "<img src=probe.png>", "Owls hunt because it is dark."


def enter(user, url):
    link = re.search(r"http\S+token=\w+", url.log.read_text("utf-8"))[0]
    user.page.goto(link)
    user.main.locator("h1").wait_for()
    return link.partition("=")[2]


def press(teacher, key="PageDown"):
    teacher.settle().page.keyboard.press(key)
    return teacher.settle()


def send(phone, text):
    phone.page.locator("#text").fill(text)
    phone.page.locator("#send").click()
    expect(phone.page.locator("#own")).to_contain_text(text)


def prepare(teacher, home):
    teacher.open("/fill-mask").page.get_by_label("Sentence", exact=True).fill(TEA)  # with no Enter
    teacher.click("Add to deck").expect_alert("Added as step 1")
    teacher.open("/", layer=2, head=1).click("Add to deck").expect_alert("Added as step 2")
    teacher.open("/tokens").click("Add to deck").expect_alert("Added as step 3")
    (path,) = (home / "decks").glob("*.json")
    deck = json.loads(path.read_text())
    deck["steps"][1] |= {"title": "One head", "notes": NOTE, "question": {"text": "Fool it.", "kind": "sentence"}}
    path.write_text(json.dumps(deck))  # test_deck.py does this on the page
    teacher.settle().go_to("Decks").click("Ask for its prediction").settle().click("Present")


def test_a_whole_lecture(visit, tiny, tmp_path, browser):
    start = {"env": os.environ | {"BERT_EXPLORER_HOME": str(tmp_path)}, "port": free_port()}
    expected = transformers.pipeline("fill-mask", repo_id("bert-tiny"))(TEA, targets=["tea"])[0]["score"]
    with running_app(*OPTIONS, **start) as url:
        teacher, *phones = visit(url), *(visit(url, 390, 844) for _ in range(3))
        token, poll = enter(teacher, url), teacher.main.locator(".poll")
        prepare(teacher, tmp_path)
        expect(poll).to_contain_text(f"{TEA}Which word")
        expect(teacher.main.locator(".js-plotly-plot")).to_have_count(0)  # the answer is hidden
        assert token not in teacher.page.content() + teacher.page.url

        for _ in range(2):  # a clicker's double press must not reveal it
            teacher.page.keyboard.press("PageDown")
        for phone, word in zip(phones, ["tea", "milk", MARKUP], strict=True):
            phone.page.goto(f"{url}/join")
            send(phone, word)
        send(phones[1], "tea")
        expect(phones[1].page.locator("blockquote")).to_have_text(TEA)
        expect(poll).to_contain_text("Open: 3 answers")
        expect(phones[0].page.locator("a[href*='fill-mask']")).to_have_count(0)

    with running_app(*OPTIONS, **start):  # nobody reloads
        expect(teacher.page.locator('[data-test-connection-state="CONNECTED"]')).to_be_visible()
        teacher.settle().click("Close").settle().click("Second round")
        expect(phones[0].page.locator("#state")).to_contain_text("ound 2")
        send(phones[0], "water")
        press(teacher)
        expect(poll).to_contain_text("held back")
        assert "probe" not in teacher.main.inner_text()
        teacher.click("Let all through")
        expect(poll.get_by_role("row", name=MARKUP)).to_contain_text("1 · 33%0 · 0%no number")
        expect(poll.get_by_role("row", name=re.compile("^tea"))).to_contain_text(f"2 · 67%0 · 0%{expected:.3f}")
        press(teacher).expect_reading("The top prediction is")
        expect(phones[0].page.locator("a[href*='fill-mask']")).to_be_visible()

        remote = visit(url, 390, 844)
        remote.page.goto(f"{url}/remote?token={token}")
        expect(remote.page.locator("#following")).to_have_text("One head")
        remote.page.locator("#next").click()
        teacher.expect_drawn("13:2:1")
        expect(remote.page.locator("#notes")).to_have_text(NOTE)
        press(teacher)
        expect(phones[2].page.locator("h1")).to_have_text("Fool it.")
        send(phones[2], SENTENCE)
        assert NOTE not in teacher.page.content() + phones[2].page.content()
        remote.page.get_by_role("button", name=re.compile("^Run")).click()
        expect(teacher.page.get_by_label("Sentence", exact=True)).to_have_value(SENTENCE)
        expect(teacher.viewer).to_contain_text("it looks most")
        teacher.settle().click("Return to the step").expect_drawn("13:2:1")
        press(teacher.settle().click("Next"), "PageUp").expect_drawn("13:2:1")

        phones[0].open("/", **teacher.query)  # the projector's link gives a student the view alone
        expect(phones[0].main.locator("h1")).to_have_text("Where does each word look?")
        assert "deck" not in phones[0].query

        teacher.click("Leave").settle()
        expect(teacher.main.get_by_role("button", name="Show my private notes")).to_be_visible()
        with teacher.page.expect_download() as download:
            teacher.click("Page to hand out")
        download.value.save_as(handout := tmp_path / "handout.html")
    assert NOTE not in handout.read_text("utf-8")
    reader = visit("file:", offline=True)
    reader.page.goto(handout.as_uri())
    for _ in range(2):
        reader.page.keyboard.press("PageDown")
    reader.page.locator(".page:visible").get_by_text("Show the answer").click()
    reader.expect_drawn("13:2:1")


@pytest.mark.parametrize("name", deck_store.CLASS_NAMES)
def test_a_clicker_alone_gives_a_shipped_deck_and_each_answer_is_on_the_screen(visit, base, name):
    with running_app("--device=cpu") as url:
        teacher, steps = visit(url).open("/deck"), deck_store.load_shipped(name).steps
        teacher.page.get_by_role("button", name=re.compile(f"Copy the {name}")).click()
        teacher.settle().click("Present")
        for step in steps:
            expect(teacher.main.locator("h1")).to_have_text(step.title)
            for _ in range(2 if step.question else 0):
                press(teacher).page.wait_for_timeout(900)  # any sooner, the next press counts as a double click
            about = "exactly 10 symbols" if "sequence=" in step.link else ""
            expect(teacher.main.locator(".reading", has_text=about).first).to_be_in_viewport(ratio=0.99)
            press(teacher)


def test_a_restart_and_edits_from_another_window_keep_the_lecture_going(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    first, second, third = (
        DeckStep("One", "/tokens"),
        DeckStep("Two", "/", question=PollQuestion("Which?")),
        DeckStep("Lost", "/nope"),
    )
    deck_id, start = (
        deck_store.add(Deck("Week 3", (first, second, third))),
        {"env": dict(os.environ), "port": free_port()},
    )
    with running_app("--model=toy", **start) as url:
        teacher = visit(url).open("/tokens", present=True, deck=f"{deck_id}-{first.id}")
        expect(press(teacher).main.locator("h1")).to_have_text("Two")
        expect(press(teacher).main.locator(".poll")).to_contain_text("Open: 0 answers")
        answer_store().vote(lecture.current_step().rounds[-1].id, "a phone", "Chess.")
    with running_app("--model=toy", **start):
        expect(teacher.page.locator('[data-test-connection-state="CONNECTED"]')).to_be_visible()
        teacher.click("Close")
        expect(teacher.main.locator(".poll")).to_contain_text("Closed: 1 answer")
        teacher.settle().click("Open again")
        expect(teacher.main.locator(".poll")).to_contain_text("Open: 1 answer")
        mended = replace(second, title="2", question=PollQuestion("Which one?"))
        deck_store.update(deck_id, lambda deck: replace(deck, steps=(first, mended, third)))
        expect(teacher.main.locator(".poll")).to_contain_text("Which one?Open: 1 answer")
        assert answer_store().tally(lecture.current_step().rounds[-1].id) == {"chess": 1}
        visit(url).open("/deck", open=deck_id, step=second.id).click("Remove")
        teacher.expect_alert("leads to no view")


def test_the_projector_names_the_model_only_in_a_deck_that_has_several(visit, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    steps = DeckStep("One", "/tokens"), DeckStep("Two", "/tokens?model=bert-tiny"), DeckStep("Three", "/glossary")
    mixed, plain = deck_store.add(Deck("Mixed", steps)), deck_store.add(Deck("Plain", steps[::2]))
    with running_app("--model=toy", env=dict(os.environ)) as url:
        teacher = visit(url).open("/tokens", present=True, deck=f"{mixed}-{steps[0].id}")
        bar = teacher.main.locator(".st-key-presenter .buttons")
        for start in ("toy1 of 3", "bert-tiny2 of 3", "3 of 3"):
            expect(bar).to_have_text(re.compile(f"^{start}"))
            press(teacher)
        teacher.open("/tokens", present=True, deck=f"{plain}-{steps[0].id}")
        expect(bar).to_have_text(re.compile("^1 of 2"))


def test_the_teacher_sees_and_clears_the_classs_runs_and_localhost_does_not(visit):
    with running_app(*OPTIONS) as url:
        teacher, student, other = visit(url), visit(url), visit(url)
        student.open("/copy-task", steps=5).click("Train")
        expect(student.main.get_by_role("button", name="Download this run")).to_be_enabled()
        other.open("/copy-task", **student.query)
        for label in ("Delete", "Add to deck"):
            expect(other.main.get_by_role("button", name=label, exact=True)).to_have_count(0)
        enter(teacher, url)
        expect(teacher.open("/copy-task", part="train").main.get_by_test_id("stDataFrame")).to_be_visible()
        teacher.open("/copy-task", **student.query).click("Delete").click("Delete it for good")
        student.expect_alert("no such run")
