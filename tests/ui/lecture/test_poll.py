"""What the projector says of a class's answers is worked out again from the votes."""

import math
import random
import re
from collections import Counter
from html import unescape
from types import SimpleNamespace

import pytest

from bertviz_core.decks import deck_store, lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.deck import Deck, DeckStep, PollQuestion
from bertviz_core.ui.lecture import poll
from bertviz_core.ui.prediction import Prediction
from tests.decks.conftest import home  # noqa: F401

pytestmark = pytest.mark.usefixtures("home")
WORD, SENTENCE = PollQuestion("Which?"), PollQuestion("Fool it.", kind="sentence")
ABC, YES_NO = (
    PollQuestion("Which?", ("a", "b", "c"), "choice"),
    PollQuestion("Does it follow?", ("Yes", "No"), "choice"),
)


@pytest.fixture(autouse=True)
def no_double_click(monkeypatch):
    monkeypatch.setattr(lecture, "DOUBLE_CLICK_SECONDS", 0)


def revealed(question, *rounds):
    step = DeckStep("A", "/", question=question)
    with answer_store().write_transaction():
        lecture.go_to(deck_store.add(Deck("A", (step,))), step.id)
        for given in rounds:
            answer_store().open_round(lecture.current_step().deck_id, step.id, question)
            asked = lecture.current_step().rounds[-1].id
            for voter, answer in enumerate(given):
                answer_store().vote(asked, str(voter), answer)
        lecture.run_command("reveal")


def text_of(html):
    return " ".join(unescape(re.sub("<.*?>", " ", re.sub("</?b>", "", html))).split())


def screen(top=None):
    view = top and SimpleNamespace(prediction=Prediction(WORD, top), about={})
    lecture.approve(lecture.current_step(), poll.model_top_words(lecture.current_step().step.question, view))
    html = poll.results_html(lecture.current_step(), view, {})
    cells = (re.findall("<t[hd].*?</t[hd]>", row) for row in re.findall("<tr.*?</tr>", html))
    rows = {text_of(first): [text_of(cell) for cell in rest] for first, *rest in cells}
    verdict = text_of("".join(re.findall('<p class="reading">.*?</p>', html)))
    return SimpleNamespace(text=text_of(html), titles=rows.pop("", []), rows=rows, verdict=verdict)


@pytest.mark.parametrize("seed", range(25))
def test_every_count_share_and_favourite_follows_from_the_votes(seed):
    draw, words = random.Random(seed), "abcdefghijkl"
    rounds = [draw.choices(words[: draw.choice([2, 12])], k=draw.randint(0 if at else 1, 20)) for at in range(3)]
    rounds, allowed = rounds[: draw.randint(1, 3)], {"a", "z", *draw.sample(words, draw.choice([0, 6, 12]))}
    revealed(WORD, *rounds)
    lecture.approve(lecture.current_step(), allowed - {"a", "z"})
    found, shown = screen({"a": 0.6, "z": 0.3}), {1: rounds[0], len(rounds): rounds[-1]}

    assert len(found.rows) <= 8
    assert {"a", "z"} <= found.rows.keys() <= allowed | {"Held back"}
    for column, (number, given) in enumerate(shown.items()):
        held = sum(word not in allowed for word in given)
        for name, cells in found.rows.items():
            count, share = cells[column].split(" · ")
            assert int(count) == (held if name == "Held back" else given.count(name))
            assert float(share[:-1]) == pytest.approx(100 * int(count) / max(1, len(given)), abs=0.5)
        said = re.findall(
            rf"(\d+) answers? of round {number}" if len(shown) > 1 else r"(\d+) answers? held", found.text
        )
        assert said == ([str(held)] if held else [])
    unlisted = {word for given in shown.values() for word in given} & allowed - found.rows.keys()
    assert re.findall(r"(\d+) other answers? not listed", found.text) == ([str(len(unlisted))] if unlisted else [])

    counts = Counter(word if word in allowed else "?" for word in rounds[-1])  # those held back may all be one word
    (best, most), (_, next_most), *_ = [*counts.most_common(), ("?", 0), ("?", 0)]
    best = best if most > next_most and best != "?" else ""
    rooms = f"The room’s favourite is “{best}”, with {most} of {len(rounds[-1])}. " if best else ""
    assert found.verdict == rooms + ("The model agrees." if best == "a" else "The model’s favourite is “a”.")


@pytest.mark.parametrize(
    ("top", "said"),
    [
        ({"a": 0.7, "b": 0.2, "c": 0.1}, "The model agrees."),
        ({"b": 0.7, "a": 0.2, "c": 0.1}, "The model’s favourite is “b”."),
        ({"[SEP]": 0.7, "a": 0.2, "b": 0.1, "c": 0}, "Among these choices, the model agrees."),
        ({"[SEP]": 0.7, "b": 0.2, "a": 0.1, "c": 0}, "Among these choices, the model’s favourite is “b”."),
        ({"[SEP]": 0.7, "a": 0.2}, "The model’s favourite is “[SEP]”."),
        ({"a": 0.4, "b": 0.4, "c": 0.2}, ""),
        ({"a": 0.0, "b": 0.0, "c": 0.0}, ""),
        ({"a": 0.5, "b": math.nan, "c": 0.1}, ""),
        ({"a": math.inf, "b": math.nan, "c": math.nan}, ""),
    ],
)
def test_the_model_is_said_to_agree_only_where_it_does(top, said):
    revealed(ABC, "aab")
    found = screen(top)
    assert found.verdict == f"The room’s favourite is “a”, with 2 of 3. {said}".strip()
    assert not re.search("nan|inf", found.text)


def test_choices_that_are_none_of_the_models_answers_get_its_answer_and_no_column():
    revealed(YES_NO, ["Yes", "No"])
    found = screen({"IsNext": 0.9, "NotNext": 0.1})
    assert (found.titles, found.rows) == (["The room"], {"Yes": ["1 · 50%"], "No": ["1 · 50%"]})
    assert found.verdict == "The model’s favourite is “IsNext”."


@pytest.mark.parametrize("question", [WORD, SENTENCE])
def test_a_further_press_lets_typed_answers_through_and_says_so_first(question, monkeypatch):
    revealed(question, ["owl", "owl", "jug"], ["owl", "wax", "wax"])
    found = screen()
    assert found.rows == {"Held back": ["3 · 100%", "3 · 100%"]}
    assert "3 answers of round 1 and 3 answers of round 2 held back. Page Down lets them through." in found.text
    with monkeypatch.context() as patch:
        patch.setattr(lecture, "DOUBLE_CLICK_SECONDS", math.inf)
        lecture.advance(1)  # so soon, nobody has read that
        assert screen() == found
    lecture.advance(1)
    assert screen().rows == {
        "wax": ["0 · 0%", "2 · 67%"],
        "owl": ["2 · 67%", "1 · 33%"],
        "jug": ["1 · 33%", "0 · 0%"],
    }
    lecture.advance(1)
    assert lecture.current_step().state == "done"


def test_no_press_is_spent_on_words_that_need_no_leave():
    revealed(WORD, ["tea", "tea"])
    assert screen({"Tea": 0.9}).rows == {"tea": ["2 · 100%", "0.900"]}
    lecture.advance(1)
    assert lecture.current_step().state == "done"


def test_a_clicker_does_not_show_what_the_teacher_has_passed_over():
    revealed(WORD, ["owl", "rude"])
    lecture.moderate(lecture.current_step(), "owl", shown=True)
    assert "1 answer held back. Page Down goes on without it." in screen().text
    assert "Let all through" in lecture.current_step().commands.values()
    lecture.advance(1)
    assert (lecture.current_step().state, lecture.current_step().visible_tallies()[1].unapproved) == ("done", 1)


@pytest.mark.parametrize(
    ("rounds", "said"),
    [(["", "a"], "Closed, round 2: 1 answer"), ([""], "Closed: 0 answers"), (["aab"], ": 3 answers")],
)
def test_the_counter_counts_the_latest_round(rounds, said):
    revealed(ABC, *rounds)
    assert said in text_of(poll.strip_html(lecture.current_step(), {}).replace('<b data-count="true">', ""))
