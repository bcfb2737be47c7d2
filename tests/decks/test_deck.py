"""A deck's file, the deck store, and what a deck needs."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlencode

import pytest

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import DEFAULT_MODEL
from bertviz_core.decks import deck_store, edits
from bertviz_core.decks.deck import MAX_STEPS, Deck, DeckStep, PollQuestion, read_deck, write_deck
from bertviz_core.errors import DeckError
from bertviz_core.ui.needed_models import MODEL_SETTINGS, models_of
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.widgets import picker
from tests import oracle, views


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(deck_store, "home_folder", lambda: tmp_path / "home")


def file_of(*steps, **more):
    return json.dumps({"format": 1, "title": "Week 3", "steps": steps} | more)


def letters(deck):
    return "".join(step.title for step in deck.steps)


def test_a_file_is_read_and_written_with_the_keys_that_we_do_not_know():
    question = {"text": "Where will “it” look?", "choices": ["crow", "jug"]}
    deck = read_deck(file_of({"title": "A", "link": "/?layer=9", "question": question, "minutes": 3}))
    assert deck.steps[0].question == PollQuestion(question["text"], ("crow", "jug"), "choice")
    assert json.loads(write_deck(deck))["steps"][0]["minutes"] == 3
    assert read_deck(write_deck(deck)) == deck


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (file_of()[:-5], "cut off or damaged"),
        (b"\xff\xfe\x00", "cut off or damaged"),
        ("[]", "no deck"),
        (file_of(format=2), "newer"),
        (file_of({"title": "A"}), "step 1"),
        (file_of({"title": "A", "link": "/", "question": {"text": "?", "choices": ["a", "a"]}}), "two different"),
        *(
            (file_of({"title": "A", "link": link}), "does not lead into the app")
            for link in ("https://example.com/", "//example.com", "/\\example.com", "javascript:1", "/../x")
        ),
    ],
)
def test_a_bad_file_is_explained(content, message):
    with pytest.raises(DeckError, match=message):
        read_deck(content)


def test_steps_move_and_come_back_to_their_place():
    deck = Deck("", tuple(DeckStep(letter, "/", id=letter) for letter in "abcd"))
    assert [letters(edits.move_step(deck, "b", by)) for by in (-2, -1, 1, 9)] == ["bacd", "bacd", "acbd", "acdb"]
    assert [letters(edits.move_step_onto(deck, *pair)) for pair in ("ac", "db")] == ["bcad", "adbc"]
    less = edits.remove_step(deck, "b")
    assert letters(less) == "acd"
    assert edits.remove_step(less, "b") == less
    assert edits.restore_step(edits.restore_step(less, "b"), "b") == deck
    with pytest.raises(DeckError, match="removed in another window"):
        edits.move_step(less, "b", 1)


def test_changes_at_the_same_time_are_all_kept():
    deck_id = deck_store.add(Deck("A"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda letter: deck_store.append(DeckStep(letter, "/"), deck_id), "abcdefghijkl"))
    assert sorted(letters(deck_store.load(deck_id))) == list("abcdefghijkl")


def test_a_change_that_fails_leaves_the_deck_as_it_was(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    deck_id = deck_store.add(deck := Deck("A", tuple(DeckStep("a", "/") for _ in range(MAX_STEPS))))
    with pytest.raises(DeckError, match="is full"):
        deck_store.append(DeckStep("b", "/"), deck_id)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(DeckError, match="No space left"):
        deck_store.update(deck_id, lambda deck: replace(deck, title="B"))
    assert (deck_store.ids(), deck_store.load(deck_id)) == ([deck_id], deck)


@pytest.mark.slow
@pytest.mark.parametrize("path", [path for path in ROUTES if path != "deck"])
def test_a_step_needs_the_models_that_its_view_opens(path, monkeypatch):
    opened, real = set(), picker.acquire
    monkeypatch.setattr(picker, "acquire", lambda view, name: opened.add(name) or real(view, name))
    more = {"tasks": [{"task": "tag"}], "compare": [{"sides": "models"}], "write": [{"model": "distilgpt2"}]}
    for query in views.samples(path)[: 1 if path in ("layer", "positions", "tokens") else None] + more.get(path, []):
        opened.clear()
        needed = models_of(DeckStep("", f"/{path}?{urlencode(query)}"), DEFAULT_MODEL, bv.load)
        for name in needed:
            bv.load(name)
        assert not views.errors(views.run(path, **query))
        opened -= {DEFAULT_MODEL} if path == "tasks" else set()  # it looks at that one only if it is there
        assert opened == set(needed) or (path == "finetune" and opened < set(needed)), query  # for its Train


def test_every_setting_that_names_a_model_is_a_pages():
    assert set(MODEL_SETTINGS) - {"model"} <= {name for route in ROUTES.values() for name in route.page.setting_names}


def test_the_second_model_depends_on_the_first(tmp_path):
    oracle.save_random_bert(tmp_path, "BertForTokenClassification")

    def needed(link):
        return models_of(DeckStep("", link), DEFAULT_MODEL, lambda name: bv.load(tmp_path))

    assert needed("/tasks?model=a/b") == ["a/b"]
    assert needed("/tasks?model=a/b&task=answer") == ["a/b", "distilbert-base-cased-distilled-squad"]
    assert needed("/write?model=a/b") == ["a/b", "distilgpt2"]
    assert needed("/fill-mask?view=gpt&writer=openai-community/gpt2") == [DEFAULT_MODEL, "gpt2"]
    assert needed(f"/copy-task?run={'a' * 32},copy") == [f"run:{'a' * 32}"]


@pytest.mark.slow
def test_download_fetches_a_decks_models_and_names_the_rest(fake_hub, folder, tmp_path):
    def download(deck):
        command = [sys.executable, "-m", "bertviz_core", "download", "--deck", str(deck)]
        environment = fake_hub.environment(tmp_path / "cache")
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)

    fake_hub.folders["distilbert/distilgpt2"] = folder
    links = ["/fill-mask?model=test/small&view=gpt", f"/?model={folder}", f"/?model=run:{'a' * 32}", "/?model=toy"]
    (path := tmp_path / "deck.json").write_text(file_of(*({"title": "", "link": link} for link in links)))
    done = download(path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("is ready for offline use") == 2
    assert len(list((tmp_path / "cache").rglob("models--*/snapshots"))) == 2
    assert "for step 2, cannot be fetched: it is a folder" in done.stdout
    assert "for step 3, cannot be fetched: it is a run" in done.stdout
    done = download("demo")
    assert done.returncode
    assert f"“{DEFAULT_MODEL}”, for step 1, 2, 3, 4, 5, could not be fetched" in done.stdout
    assert "cannot be read" in download(tmp_path / "none.json").stderr
