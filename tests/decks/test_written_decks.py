"""A deck that was written in an editor: each mistake is named, and the deck opens once the advice is taken."""

import json

import pytest

from bertviz_core.decks.deck import DeckStep, PollQuestion, read_deck
from bertviz_core.errors import DeckError
from bertviz_core.ui.needed_models import models_of

STEP = {"title": "Größe", "link": "/tokens"}


def written(encoding="utf-8", **keys):
    return json.dumps({"format": 1, "title": "Week 3"} | keys, indent=1, ensure_ascii=False).encode(encoding)


def step(**keys):
    return written(steps=[STEP, STEP | keys])


def question(**keys):
    return step(question={"text": "Who?"} | keys)


CHOICES, LONG = ["crow", "jug"], STEP | {"link": "/?text=" + "a" * 50_000}
MISTAKES = {
    "The question of step 2 has “options”, which is unknown": (question(options=CHOICES), question(choices=CHOICES)),
    "The question of step 2 has “Choices”": (question(Choices="crow, jug"), question(choices=CHOICES)),
    "The question of step 2 has “type”": (question(type="sentence"), question(kind="sentence")),
    'has “slides” and no "steps"': (written(slides=[STEP]), written(steps=[STEP])),
    "may have 200 steps, and this has 201. Split it in two": (written(steps=[STEP] * 201), written(steps=[STEP] * 101)),
    "may have 2 MB, and this has more. Split it in two": (written(steps=[LONG] * 40), written(steps=[LONG] * 20)),
    "not in UTF-8, as line 6 shows. Save it as UTF-8": (written("cp1252", steps=[STEP]), written(steps=[STEP])),
    '"title" of step 2 has more than 200 characters. Shorten it': (step(title="a" * 201), step(title="a" * 200)),
    '"notes" of step 2 must be a text': (step(notes=["a"]), step(notes="a")),
    'step 1 has no "link". Add it': (written(steps=[{"title": "A"}]), written(steps=[STEP])),
    'it has no "title". Add it': (b'{"format": 1, "steps": []}', written(steps=[])),
    '"steps" must be a list': (written(steps=STEP), written(steps=[STEP])),
    'step 1 must look like {"title": "Tokens", "link": "/tokens"}': (written(steps=["/tokens"]), written(steps=[STEP])),
    '"question" of step 2 must look like {"text": "Who?"': (step(question="Who?"), question(choices=CHOICES)),
    '"choices" of "question" of step 2 must be a list': (question(choices="a, b"), question(choices=CHOICES)),
    "has more than 8 entries. Remove some": (question(choices=[*"abcdefghi"]), question(choices=[*"abcdefgh"])),
    'choice 1 of "question" of step 2 must be a text': (question(choices=[1, 2]), question(choices=["1", "2"])),
    'choice 3 of "question" of step 2 is empty': (question(choices=[*CHOICES, ""]), question(choices=CHOICES)),
    'must be "choice", "word" or "sentence"': (question(kind="free"), question(kind="word")),
    "needs at least two different choices": (question(kind="choice"), question(kind="choice", choices=CHOICES)),
    "as in /fill-mask?text=": (step(link="fill-mask"), step(link="/fill-mask?text=a")),
    'it must start like {"format": 1': (b'{"title": "A"}', b'{"format": 1, "title": "A", "steps": []}'),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_its_advice_works(message):
    wrong, mended = MISTAKES[message]
    with pytest.raises(DeckError) as refusal:
        read_deck(wrong)
    assert message in str(refusal.value)
    assert [step.link for step in read_deck(mended).steps] == [step["link"] for step in json.loads(mended)["steps"]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_what_notepad_saves_as_unicode_opens(encoding):
    assert read_deck(written(encoding, steps=[STEP])).steps[0].title == "Größe"


def test_a_file_that_ends_within_a_letter_is_cut_off():
    content = written(steps=[STEP])
    with pytest.raises(DeckError, match="cut off"):
        read_deck(content[: content.index("ö".encode()) + 1])


def test_keys_that_stand_in_for_none_do_no_harm():
    assert read_deck(question(answer="crow")).steps[1].question == PollQuestion("Who?")
    assert read_deck(question(choices=CHOICES, right=["crow"])).steps[1].question.choices == ("crow", "jug")
    assert len(read_deck(written(steps=[STEP], authors=["A"])).steps) == 1


@pytest.mark.parametrize(
    ("link", "needed"),
    [
        (f"/copy-task?model=run:gone&run={'a' * 32}", [f"run:{'a' * 32}"]),
        ("/glossary?model=run:gone", []),
        ("/tasks?model=run:gone&tuned=toy", ["toy"]),
        ("/data?model=toy&tuned=toy&against=run:gone", ["toy"]),
        ("/compare?model=toy&against=run:gone", ["toy"]),
        ("/fill-mask?model=toy&writer=run:gone", ["toy"]),
        ("/compare?model=toy&against=run:gone&sides=models", ["toy", "run:gone"]),
        ("/tokens?model=run:gone", ["run:gone"]),
    ],
)
def test_a_step_needs_no_model_that_its_link_only_carries_along(link, needed):
    assert models_of(DeckStep("", link), "toy", lambda name: None) == needed
