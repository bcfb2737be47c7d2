"""A presented step shows its answer on a projector of 1280×720, in type that the room can read."""

import os
import re

import pytest
from playwright.sync_api import expect

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import MAX_SENTENCE, answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.ui.lecture.presenting import step_url
from tests.browser.driving import running_app
from tests.browser.test_everyone import serious_faults
from tests.stored_runs import stored
from tests.test_teaching import ROWS

FIGURES = ':is([data-testid="stPlotlyChart"], [data-testid="stDataFrame"], .stBidiComponent):not(details *):visible'
TYPE_SIZE = "part => parseFloat(getComputedStyle(part).fontSize) * part.currentCSSZoom"


@pytest.fixture
def present(visit, tmp_path, monkeypatch, base, tiny):
    """Makes these steps a deck, and yields the projector on each of them."""
    monkeypatch.setenv("BERT_EXPLORER_HOME", str(tmp_path))
    with running_app("--device=cpu", env=dict(os.environ)) as url:

        def each(steps):
            deck_id, teacher = deck_store.add(Deck("Week 3", tuple(steps))), visit(url)
            teacher.page.goto(url + step_url(deck_id, steps[0])[1:])
            for step in steps:
                if step is not steps[0]:
                    lecture.skip(1)
                expect(teacher.main.locator("h1")).to_have_text(step.title)
                yield teacher.settle(), step

        yield each


def assert_readable(part, least=15):
    expect(part).to_be_in_viewport(ratio=0.99)
    assert part.evaluate(TYPE_SIZE) >= least


def ask(*typed):
    """The open question gets these answers, which are then revealed and let through."""
    lecture.run_command("open")
    here = lecture.current_step()
    for phone, answer in enumerate(typed):
        answer_store().vote(here.rounds[-1].id, f"phone {phone}", answer)
    lecture.run_command("reveal")
    lecture.approve(lecture.current_step(), list(answer_store().tally(here.rounds[-1].id)))


@pytest.mark.parametrize("name", deck_store.SHIPPED_NAMES)
def test_every_shipped_step_shows_the_answer_that_its_notes_give(present, name):
    quoted = {title: re.findall(r"\*\*(.+?)\*\*", answer) for title, _, _, answer in ROWS}
    for teacher, step in present(deck_store.load_shipped(name).steps):
        if step.question:
            expect(teacher.main.locator(".poll .question")).to_be_in_viewport(ratio=0.99)
            ask(*step.question.choices[:1] or ["owls"])
            expect(teacher.main.locator(".poll.results")).to_be_in_viewport(ratio=0.99)
            lecture.run_command("done")
        for phrase in quoted[step.title]:
            assert_readable(teacher.main.locator(".st-key-body .reading:visible", has_text=phrase).first)
        expect(teacher.main.locator(f".st-key-body {FIGURES}").first).to_be_in_viewport(ratio=0.99)
        assert teacher.main.evaluate("main => main.scrollTop") == 0


def test_a_training_pages_results_are_whole_and_large(present, tmp_path):
    own = f"/finetune?part=train&data=own&run={stored(tmp_path / 'runs')}"
    steps = [
        DeckStep("with probability", f"{own}&view=sentence&text=i+like+playing+chess"),
        DeckStep("unseen rows right", own),
        DeckStep("moved most", f"{own}&view=moved"),
        DeckStep("For symbol 11", "/copy-task?part=watch&ending=true&sequence=1+2+3+4+5+6+7+8+9+10"),
    ]
    for teacher, step in present(steps):
        assert_readable(teacher.readings.filter(has_text=step.title), least=20)
        expect((figures := teacher.main.locator(f".st-key-body {FIGURES}")).first).to_be_visible()
        for figure in figures.all():
            expect(figure).to_be_in_viewport(ratio=0.99)
        expect(teacher.main.get_by_test_id("stFileUploader")).to_have_count(0)
    teacher.main.get_by_text("How it was trained").click()
    expect(teacher.page.get_by_test_id("training-player")).to_have_attribute("data-step", "240")


def test_the_projector_has_no_serious_fault_at_any_stage_of_a_question(present):
    question = PollQuestion("Where will it look?", ("crow", "jug"), "choice")
    for teacher, _ in present([DeckStep("Look", "/?model=bert-tiny", question=question)]):
        assert not serious_faults(teacher.page)
        teacher.page.emulate_media(color_scheme="dark")
        ask("crow")
        expect(teacher.main.locator(".poll.results")).to_be_visible()
        assert not serious_faults(teacher.settle().page)
        lecture.run_command("done")
        expect(teacher.main.locator(".katex-display")).to_be_visible()
        assert not serious_faults(teacher.settle().page)


def test_eight_of_the_longest_sentences_fit(present):
    long = "The old farmer put the heavy basket on the wooden table because it was too full. " * 4
    step = DeckStep(
        "Fool it", "/?model=toy", question=PollQuestion("Write a sentence that fools this head.", (), "sentence")
    )
    for teacher, _ in present([step]):
        ask(*(f"{number}. {long}"[:MAX_SENTENCE] for number in range(8)))
        expect(rows := teacher.main.get_by_role("rowheader")).to_have_count(8)
        expect(teacher.main.locator(".poll.results")).to_be_in_viewport(ratio=0.99)
        assert_readable(rows.last)


def test_run_it_works_or_is_not_offered(present):
    question = PollQuestion("Try one.", (), "sentence")
    links = {"Decodes": "/copy-task?ending=true", "Has no box": "/pretrain?ending=true"}
    for teacher, step in present([DeckStep(title, link, question=question) for title, link in links.items()]):
        ask("2 7 1 8")
        expect(teacher.main.get_by_role("rowheader")).to_have_text("2 7 1 8")
        run_it = teacher.main.get_by_role("button", name="Run “2 7 1 8”")
        if step.title == "Has no box":
            expect(run_it).to_have_count(0)
        else:
            run_it.click()
            assert_readable(teacher.readings.filter(has_text="the right answer is 2 7 1 8 end"))
