"""A learner who only presses on meets every view of a lesson, in order."""

import re

import pytest

from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Button, ButtonGroup
from bertviz_core.ui.registry import ROUTES
from tests.checkpoints.families.test_families import save_random
from tests.views import buttons, click, run

LESSONS = [path for path, route in ROUTES.items() if route.group in ("Learn", "Train")]
ONWARD = ("Next view", "Next step", "See the same steps")


def first_view(path, model="toy"):
    settings = {"view": ROUTES[path].first_view} if ROUTES[path].first_view else {}
    return run(path, model=model, **settings | ({"writer": "distilgpt2"} if path == "fill-mask" else {}))


def switch(view):
    return next(group.buttons for group in view.all(ButtonGroup) if group.key in ("view", "part"))


def walk(view):
    """The labels of the views that it passes."""
    met = []
    for _ in range(20):
        met += [button.label for button in switch(view) if button.variant == "chosen"]
        if not (onward := [button.label for button in view.all(Button) if button.label.startswith(ONWARD)]):
            return list(dict.fromkeys(met))
        view = click(view, *onward)
    raise AssertionError(f"it goes round: {met}")


@pytest.mark.parametrize("path", LESSONS)
def test_each_view_leads_to_the_next_and_questions_name_real_views(path, tiny):
    MODEL_STORE.open("distilgpt2").done.wait()
    view = first_view(path)
    labels = [button.label for button in switch(view)]
    assert walk(view) == labels
    numbers, names = zip(*(label.split(". ", 1) for label in labels), strict=True)
    assert list(map(int, numbers)) == list(range(1, len(labels) + 1))
    named = [found[1] for check in ROUTES[path].page.checks if (found := re.match("After “(.*?)”:", check.question))]
    assert named
    assert set(named) <= set(names[1:])


def test_a_model_that_reads_one_way_is_led_past_the_views_that_it_lacks(tmp_path):
    save_random(tmp_path, "GPT2", "GPT2LMHeadModel", half=False, bare=False)
    MODEL_STORE.open(str(tmp_path)).done.wait()
    assert walk(first_view("fill-mask", tmp_path)) == ["1. Top predictions", "4. Logit lens"]


@pytest.mark.parametrize(
    ("path", "name"),
    [("masking", "draw"), ("masking", "epochs"), ("next-sentence", "loss"), ("next-sentence", "pairs")],
)
def test_draw_again_goes_on_from_the_seed_of_a_link(path, name):
    view = run(path, model="toy", view=name, seed=7)
    buttons(view)["Draw again"].on_click()
    assert view.settings.values["seed"] == "8"
