import math
import os
from contextlib import contextmanager

import pytest
import torch

import bertviz_core as bv
from bertviz_core.analysis.examples import THIRSTY
from bertviz_core.exercises import bert, starter
from bertviz_core.exercises.calls import perform
from bertviz_core.exercises.catalogue import EXERCISES, SOLUTION
from bertviz_core.server import identity, watched_file
from bertviz_core.ui.parts import Picture
from pages.build.comparisons import Comparison, _masked_sentence
from pages.build.readings import read_comparison
from pages.build.samples import Axes, Samples
from tests import oracle, views

UNSCALED = SOLUTION.replace(" / math.sqrt(q.shape[-1])", "")


@pytest.fixture(autouse=True)
def nothing_watched(monkeypatch):
    monkeypatch.setenv(watched_file.VARIABLE, "")


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """One path for all tests, so that they share one child."""
    return tmp_path_factory.mktemp("work") / "my_bert.py"


def save(file, source):
    before = file.stat().st_mtime_ns if file.exists() else 0
    file.write_text(source, "utf-8")
    os.utime(file, ns=(0, max(before + 10**7, file.stat().st_mtime_ns)))  # two saves within one tick of the clock


def watching(file, source, **settings):
    save(file, source)
    view = views.run("build", model="bert-tiny", **settings)
    return views.click(views.enter(view, "Your file", f'"{file}"'), "Watch this file")


def test_a_bug_is_named_and_drawn_on_real_numbers_and_the_save_that_mends_it_shows_that(file, tiny):
    view = watching(file, UNSCALED, layer=2, head=1)
    tokens, attention = oracle.attention(oracle.TINY, THIRSTY.text)
    table, right = view.tables["Attention"], attention[1, 0]
    unscaled = (right.log() * math.sqrt(64)).softmax(dim=-1)

    assert "division by √d is missing" in view.reading
    assert (torch.tensor(table["the right one"]) - right.flatten()).abs().max() < 1e-5
    assert (torch.tensor(table.yours) - unscaled.flatten()).abs().max() < 1e-3
    query, key = divmod(int((unscaled - right).abs().argmax()), len(tokens))
    assert f"largest at query “{tokens[query]}” and key “{tokens[key]}”" in view.reading
    assert {"✗ Attention", "✓ Block", "… Finale 1: BERT"} <= set(views.buttons(view))
    assert str(file) not in str(view.settings.values)

    save(file, SOLUTION)
    view = views.again(view)
    assert view.reading == "Passed. On this input, yours equals the right one, up to rounding."
    assert "14 of 16 pass" in views.words(view)
    assert "Watch this file" in views.buttons(views.click(view, "Stop watching"))


@pytest.mark.parametrize(
    "name",
    [name if name in ("Block", "mask_tokens") else pytest.param(name, marks=pytest.mark.slow) for name in EXERCISES],
)
def test_every_exercise_draws_yours_the_right_one_and_their_difference(file, tiny, name):
    if not file.exists() or file.read_text("utf-8") != SOLUTION:
        save(file, SOLUTION)
    watched_file.choose(identity.Caller(identity.OWNER), file)
    view = views.run("build", model="bert-tiny", exercise=name)
    exercise = EXERCISES[name]
    assert not view.notices
    assert view.tables[exercise.title]["yours − the right one"].abs().max() < (0.5 if exercise.finale else 1e-3)
    assert f"✓ {exercise.label if exercise.finale else exercise.title}" in views.buttons(view)


def test_a_bug_in_the_output_alone_is_drawn_there(file, tiny):
    view = watching(file, SOLUTION.replace("weights @ v", "weights @ k"))
    assert "dimension" in view.tables["Attention"]
    assert "Yours differs in" in view.reading


@pytest.mark.parametrize(
    ("name", "old", "new", "caption"),
    [
        ("attention", "scores.masked_fill(~mask, -math.inf)", "scores", "a causal mask is given"),
        ("MultiHeadAttention", "(context)", "(x)", "the context is the first half"),
        ("Block", "self.attention(x, x, mask)", "self.attention(x, x)", "a causal mask is given"),
    ],
)
def test_a_bug_that_plain_self_attention_hides_is_drawn_on_an_input_that_shows_it(file, tiny, name, old, new, caption):
    view = watching(file, SOLUTION.replace(old, new), exercise=name)
    assert "Yours differs in" in view.reading
    assert caption in views.words(view)


def test_the_masked_sentence_shows_a_special_token_that_was_chosen(tiny):
    call = Samples(tiny, "Owls hunt.", 1, 1).mask_tokens().calls[0]
    inputs, labels = perform(vars(bert), call)
    inputs[-1, 0], labels[-1, 0] = call.args["mask_id"], call.args["ids"][-1, 0]
    assert _masked_sentence(tiny, call, inputs, labels)[0] == ("[MASK]", "[CLS]", "[MASK]")


def test_of_a_paragraph_the_part_around_the_largest_gap_is_drawn(file, tiny):
    source = SOLUTION.replace(
        "positions <= positions[:, None]", "(positions <= positions[:, None]) ^ (positions == 70)"
    )
    view = watching(file, source, exercise="causal_mask", text="owls " * 69 + "hunt " + "owls " * 20)
    assert len(view.tables["Causal mask"]) == 92 * 92
    assert "key “hunt”" in view.reading
    assert all("hunt" in chart.figure.layout["xaxis"]["ticktext"] for chart in view.figures)
    assert "at most 128 tokens" in views.errors(views.enter(view, "Sentence", "owls " * 200))[0]


def test_a_syntax_error_or_a_deleted_file_leaves_the_right_picture(file, tiny):
    view = watching(file, "def attention(")
    assert "SyntaxError in line 1" in view.reading
    assert len(view.figures) == 1
    file.unlink()
    assert "There is no file" in views.again(view).reading


@contextmanager
def never_run(tmp_path):
    """A file that would leave a trace."""
    (path := tmp_path / "my_bert.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    yield path
    assert not (tmp_path / "ran").exists()


def test_a_link_cannot_name_a_file_and_typing_its_path_is_not_enough(tmp_path, tiny):
    with never_run(tmp_path) as path:
        view = views.run("build", model="bert-tiny", file=path, watch=path)
        assert views.controls(view)["Your file"].value != str(path)
        assert "Watch this file" in views.buttons(views.enter(view, "Your file", str(path)))


def test_visitors_and_exports_see_the_exercises_and_never_the_owners_file(tmp_path, tiny):
    with never_run(tmp_path) as path:
        watched_file.choose(identity.Caller(identity.OWNER), path)
        for caller in (identity.visitor(), identity.Caller(identity.TEACHER)):
            view = views.run("build", caller, model="bert-tiny")
            assert "bert-explorer exercises" in views.words(view)
            assert EXERCISES["attention"].stub in views.words(view)
            assert "Your file" not in views.controls(view)
            assert not view.all(Picture)
            assert str(path) not in views.words(view)
            watched_file.choose(caller, None)
        assert watched_file.chosen(identity.Caller(identity.OWNER)) == path
        assert bv.show("build", model=tiny).reading == "This is what your code must give."


@pytest.mark.parametrize(
    ("typed", "words"), [("", "Type the path"), ("absent.py", "There is no file"), ("a" * 999, "")]
)
def test_a_wrong_path_is_refused(tiny, typed, words):
    view = views.click(views.enter(views.run("build", model="bert-tiny"), "Your file", typed), "Watch this file")
    assert words in view.settings.notices[0]
    assert "Watch this file" in views.buttons(view)


def test_hints_come_one_at_a_time_and_belong_to_their_exercise(tiny):
    view = views.click(views.run("build", model="bert-tiny", exercise="causal_mask"), "A hint")
    assert ("Hint 1 of 2" in views.words(view), "Hint 2" in views.words(view)) == (True, False)
    view = views.click(view, "Another hint")
    assert "Another hint" not in views.buttons(view)
    assert "Hint" not in views.words(views.click(view, "Padding mask"))
    assert starter.SCRIPT in [part.name for part in view.parts if hasattr(part, "mime")]


@pytest.mark.parametrize(
    ("yours", "words"),
    [
        ([1.0, math.nan], "1 number that cannot be drawn"),
        ([1.0, 2.00001], "equals the right one"),
        ([0.0, -2.0], "2 of 2 numbers. The gap is largest at word “b”: you have −2, and the right one is 2."),
    ],
)
def test_the_reading_holds_for_every_result(yours, words):
    axes = Axes("bars", "logit", "word", columns="ab")
    assert words in str(
        read_comparison("attention", Comparison("", axes, torch.tensor([1.0, 2.0]), torch.tensor(yours)))
    )
