"""The training pages on a projector and in a handout: which part shows, whose settings, and whose words."""

import pytest

from bertviz_core.decks import deck_store
from bertviz_core.errors import DeckError
from bertviz_core.server import runs
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.ui.lecture import presenting
from bertviz_core.ui.parts import Box, Chart, Picture, Table
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.widgets import picker
from pages.deck.links import parse_pasted
from tests.handouts import everything_in, handout, step
from tests.stored_runs import jobs, stored
from tests.trainers import wait_until
from tests.views import again, buttons, click, controls, enter, errors, run, samples, words

pytestmark = pytest.mark.usefixtures(jobs.__name__)

IN_A_DECK = {"present": "true", "deck": "a-b"}
ROWS = "\n".join(f"film number {n}\t{'ab'[n % 2]}" for n in range(20))
DOCUMENTS = "\n\n".join(f"Owls hunt mice near barn {n} at night. They sleep in oak {n} by day." for n in range(20))


def all_that_shows(view):
    menus = [(control.value, control.options.get("choices")) for control in controls(view).values()]
    pictures = [picture.data for picture in view.all(Picture)]
    return f"{words(view)} {view.about} {menus} {pictures} {[rows.to_csv() for rows in view.tables.values()]}"


def test_opening_a_run_sets_the_controls_as_they_were_for_it(jobs):
    first, second = stored(jobs.home, seed=4), stored(jobs.home, weights="frozen", lr=0.01, steps=3)
    view = run("finetune", part="train", data="own")
    for run_id, expected in ((second, ["frozen", 0.01, 3, 0]), (first, ["all", 3e-4, 2, 4])):
        shown = controls(view := enter(view, "Open a run in the player…", run_id))
        assert [shown[label].value for label in ("What learns", "Learning rate", "Steps", "Seed")] == expected
        assert (shown["Rows"].value, shown["Start from"].value, view.settings.notices) == ("reviews", "toy", [])


@pytest.mark.parametrize(
    ("path", "task", "others", "own", "wrong"),
    [
        ("finetune", "finetune", {"weights": "frozen"}, "What learns: All weights", "Frozen encoder"),
        ("copy-task", "sort", {"task": "reverse"}, "Task: Sort", "Reverse<"),
        ("pretrain", "", {"schedule": "mlm-first"}, "Schedule: MLM + NSP at once", "MLM, then NSP<"),
    ],
)
def test_a_step_and_a_handout_give_the_shown_runs_own_settings(jobs, path, task, others, own, wrong):
    link = {"run": stored(jobs.home, task) if task else "toy", "seed": 7777, **others}
    file = handout(step(path, **link)).partition("<main>")[2].partition("</main>")[0]
    assert own in file
    assert "Seed: 0" in file
    assert wrong not in file
    assert "<bdi>7777" not in file
    assert "Seed" not in controls(run(path, **link, **IN_A_DECK))
    assert own in words(run(path, **link))


@pytest.mark.parametrize(
    ("path", "link", "answer"),
    [
        ("finetune", {"run": "", "data": "own", "view": "sentence"}, "with probability"),
        ("finetune", {"run": "", "data": "own"}, "unseen rows right"),
        ("finetune", {"ending": "true"}, "unseen rows right"),
        ("copy-task", {"sequence": "3 1 4"}, "it writes"),
    ],
)
def test_a_step_of_results_has_no_trainer_and_folds_its_player(jobs, path, link, answer):
    view = run(path, **link | ({"run": stored(jobs.home)} if "run" in link else {}), **IN_A_DECK)
    assert answer in view.reading
    assert not {"Steps", "Or paste them", "The run's name"} & controls(view).keys()
    (player,) = (at for at, part in enumerate(view.parts) if getattr(part, "key", "") == "player")
    assert "How it was trained" in [part.name for part in view.parts[player - 2 : player] if isinstance(part, Box)]


def test_a_step_without_a_run_keeps_its_trainer_after_a_run_is_opened(jobs):
    run_id = stored(jobs.home)
    view = enter(run("finetune", part="train", **IN_A_DECK), "Open a run in the player…", run_id)
    assert "Train" in buttons(view)
    assert "Delete it for good" not in buttons(view)
    assert "Train" in buttons(click(run("finetune", view="sentence", **IN_A_DECK), "Go to Train your own"))


@pytest.mark.parametrize("link", [IN_A_DECK, {"present": "true"}], ids=["deck", "presenter"])
def test_a_students_words_reach_the_projector_only_with_leave(jobs, link):
    teacher, mine = runs.access(Caller(OWNER)), stored(jobs.home, "copy")
    theirs = [stored(jobs.home, task, visitor="ann") for task in ("copy", "finetune")]
    teacher.rename(jobs.get(mine), "For Monday")
    for run_id in theirs:
        runs.access(Caller("ann")).rename(jobs.get(run_id), "Teacher smells")

    view = run("copy-task", part="train", **link)
    picker.model_menu(view)
    assert "For Monday" in all_that_shows(view)
    for shown in (view, run("copy-task", run=theirs[0], **link), run("finetune", run=theirs[1], **link)):
        assert "Teacher smells" not in all_that_shows(shown)
    assert "Teacher smells" not in everything_in(handout(step("copy-task", run=theirs[0])))
    assert "Teacher smells" in all_that_shows(click(view, "Show the students’ runs too"))
    assert "Teacher smells" in all_that_shows(run("copy-task", part="train"))
    assert "Teacher smells" in all_that_shows(run("copy-task", Caller("ann"), part="train", present="true"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "link", "box", "text", "button", "answer"),
    [
        ("finetune", {"data": "own", "base": "toy"}, "Or paste them", ROWS, "Train", "of 4 unseen rows right"),
        ("pretrain", {"view": "documents"}, "Or paste text", DOCUMENTS, "Train on these documents", "After 2 steps"),
    ],
    ids=["finetune", "pretrain"],
)
def test_add_to_deck_takes_its_own_advice(jobs, path, link, box, text, button, answer):
    view = enter(run(path, steps=2, **link), box, text)
    with pytest.raises(DeckError, match="train on the file and add the run's view"):
        presenting.add_to_deck(view.settings, path, "Mine", None)
    view = click(view, button)
    wait_until(lambda: not jobs.busy_folders())
    presenting.add_to_deck(again(view).settings, path, "Mine", None)

    (added,) = deck_store.load(*deck_store.ids()).steps
    assert "kept-" not in added.link
    assert parse_pasted(presenting.view_link(path, view.settings.values)) == added.link
    shown = run(path, **presenting.query_of(added), **IN_A_DECK)
    assert answer in shown.reading
    assert not errors(shown) + shown.settings.notices


@pytest.mark.slow
@pytest.mark.parametrize("path", [path for path, route in ROUTES.items() if route.group != "Teach"])
def test_every_button_of_a_presented_step_does_something(path, base, tiny, monkeypatch):
    def state(view):
        drawn = [(part.key, part.title) for part in view.all(Chart | Picture)]
        return words(view), drawn, dict(view.settings.values), [table.title for table in view.all(Table)]

    def in_sight(view):
        return [
            button for button in buttons(view).values() if button.key in keys and not set(button.variant.split()) & idle
        ]

    def note(screen, box, part):
        if getattr(box, "name", "") in ("try_this", "checks") or box in hidden:
            hidden.append(part)
        else:
            keys.update(getattr(one, "key", "") for one in getattr(part, "buttons", [part]))

    monkeypatch.setattr("bertviz_core.ui.view.Screen.draw", note)
    idle, dead = {"chosen", "disabled"}, []
    for link in samples(path):
        keys, hidden = set(), []
        for button in in_sight(run(path, **link, **IN_A_DECK)):
            if not button.label.startswith(("Train", "Download")):  # they start work, and have tests of their own
                before = state(view := run(path, **link, **IN_A_DECK))
                dead += [(link, button.label)] if state(click(view, button.label)) == before else []
    assert not dead
