"""One deck is given twice with Page Down alone. The first class's lecture is never left."""

import csv
import io
import os

from playwright.sync_api import expect

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from tests.browser.driving import running_app
from tests.browser.test_lecture import OPTIONS, enter, press
from tests.rooms import Client

STEPS = (
    DeckStep("Blank", "/fill-mask?text=She+drank+a+cup+of+%5BMASK%5D.", "Say hello.", PollQuestion("Which word?")),
    DeckStep("Pieces", "/tokens"),
    DeckStep("Fool it", "/?layer=2&head=1", question=PollQuestion("Write a sentence.", kind="sentence")),
    DeckStep("Pair", "/next-sentence", question=PollQuestion("Will it say that B follows A?", ("Yes", "No"), "choice")),
)


def give(teacher, url, words, until_the_end):
    poll, title = teacher.main.locator(".poll"), teacher.main.locator("h1")

    def collect(answers):
        expect(poll).to_contain_text("Not open yet")
        press(teacher)
        expect(poll).to_contain_text("Open: 0 answers")
        for answer in answers:
            assert Client(url).vote(lecture.current_step().rounds[-1].id, answer).status == 200
        expect(poll).to_contain_text(f"Open: {len(answers)} answers")

    for name, answers in (("Blank", words), ("Fool it", [f"The {word} is here." for word in words])):
        expect(title).to_have_text(name)
        collect(answers)
        press(teacher)
        expect(poll).to_contain_text("3 answers held back. Page Down lets them through.")
        assert words[0] not in teacher.page.content()
        teacher.page.wait_for_timeout(1000 * lecture.DOUBLE_CLICK_SECONDS)
        press(teacher)
        expect(poll.get_by_role("row", name=answers[0])).to_contain_text("2 · 67%")
        expect(poll).not_to_contain_text("round 1")
        expect(press(teacher).main.locator(".poll.strip")).to_contain_text("Closed: 3 answers")
        press(teacher)
        if name == "Blank":
            expect(title).to_have_text("Pieces")
            press(teacher)
    collect(["Yes", "Yes", "No"])
    if until_the_end:
        expect(press(teacher).main.locator(".poll .reading")).to_contain_text("2 of 3. The model’s favourite is “")
        expect(poll).not_to_contain_text("no number")
        expect(press(teacher).main.locator(".poll.strip")).to_contain_text("Closed: 3 answers")


def test_a_clicker_alone_gives_a_deck_to_two_classes(visit, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    deck_id = deck_store.add(Deck("Week 3", STEPS))
    (draft := tmp_path / "decks" / f"{deck_id}.0123456789ab.draft").touch()
    with running_app(*OPTIONS, env=dict(os.environ)) as url:
        assert not draft.exists()
        enter(teacher := visit(url), url)
        expect(teacher.settle().main.get_by_role("button", name="Show my private notes")).to_be_visible()
        assert "Say hello." not in teacher.page.content()
        give(teacher.click("Present"), url, ["quince", "quince", "gruel"], until_the_end=False)
        teacher.page.goto("about:blank")

    with running_app(*OPTIONS, env=dict(os.environ)) as url:
        enter(teacher := visit(url), url)
        teacher.expect_alert("at step 4 of 4. Its question is open to phones, and has 3 answers.")
        teacher.settle().click("Present")
        expect(teacher.main.locator(".poll")).to_contain_text("9 answers in 3 rounds")
        give(press(teacher), url, ["sorrel", "sorrel", "mead"], until_the_end=True)
        teacher.click("Leave").settle()
        expect(teacher.alerts).to_have_count(0)
        with teacher.page.expect_download() as download:
            teacher.click("Answers as CSV")
        rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))

        teacher.settle().click("Present").settle()
        expect(press(teacher, "PageUp").main.locator(".poll.strip")).to_contain_text("Closed: 3 answers")
        (tmp_path / "decks" / f"{deck_id}.json").write_text("{")
        teacher.expect_alert("cut off or damaged")
    assert ({row["round"] for row in rows}, len(rows)) == ({"1"}, 12)
    assert [(row["class"][:7], row["answer"]) for row in rows if row["step"] == "Blank"] == [
        ("Class 1", "quince"),
        ("Class 1", "gruel"),
        ("Class 2", "sorrel"),
        ("Class 2", "mead"),
    ]
