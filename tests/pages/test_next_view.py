"""A learner who only presses Next meets the core views in order. The others are one click away."""

import re

import pytest

from bertviz_core.server.host import APP_FOLDER
from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.parts import ButtonGroup, Link
from bertviz_core.ui.registry import ROUTES, next_stop
from tests.views import buttons, click, errors, run

CORE = [(path, name) for path, lesson in LESSONS.items() for name in lesson.core]


def walk(path, query, step):
    """The path and the view of each stop, until it leaves the course."""
    while path in LESSONS:
        yield path, query.get(LESSONS[path].setting, LESSONS[path].default_view)
        _, path, query = next_stop(path, query, step)
        query = query or ROUTES[path].start_query


def switch(view, lesson):
    return [button for group in view.all(ButtonGroup) if group.key == lesson.setting for button in group.buttons]


def test_next_and_back_pass_each_core_view_once_in_ninety_minutes():
    assert list(walk("model", {}, 1)) == CORE
    path, name = CORE[-1]
    assert list(walk(path, LESSONS[path].query(name), -1)) == CORE[::-1]
    assert 20 <= len(CORE) <= 26
    assert sum(lesson.minutes for lesson in LESSONS.values()) == 90


def test_the_manual_lists_the_course_as_it_is():
    manual = (APP_FOLDER / "docs" / "lessons.md").read_text("utf-8")
    rows = re.findall(r"^\| (\d+) \[(.+?)\]\S+ \| (\d+) \| (.+?) \| ?(.*?) \|$", manual, re.MULTILINE)
    assert rows == [
        (str(one.number), one.title, str(one.minutes), " · ".join(one.core.values()), " · ".join(one.deeper.values()))
        for one in LESSONS.values()
    ]


def test_from_a_deeper_view_next_goes_to_the_next_lesson():
    assert next_stop("tokens", {"view": "cuts"}) == ("Inside a layer", "layer", {})
    assert next_stop("tokens", {"view": "cuts"}, -1) == ("Embeddings", "tokens", {"view": "vectors"})


@pytest.mark.parametrize("path", [path for path, lesson in LESSONS.items() if len(lesson.views) > 1])
def test_the_switch_has_the_core_views_and_go_deeper_the_others(path, tiny):
    lesson = LESSONS[path]
    view = run(path, model="bert-tiny", **lesson.start_query)
    core = [f"{number}. {label}" for number, label in enumerate(lesson.core.values(), 1)]
    assert [button.label for button in switch(view, lesson)] == (core if len(core) > 1 else [])
    links = [(link.label, link.settings) for link in view.all(Link) if link.path == path]
    assert all((label, lesson.query(name)) in links for name, label in lesson.deeper.items())
    for label in list(lesson.deeper.values())[:1]:
        view = click(view, label)
        assert not errors(view)
        assert [button.label for button in switch(view, lesson)] == [*core, *lesson.deeper.values()]
        assert [button.label for button in switch(view, lesson) if button.variant == "chosen"] == [label]


@pytest.mark.parametrize("path", LESSONS)
def test_a_question_names_no_view_that_next_skips(path):
    named = [found[1] for check in ROUTES[path].page.checks if (found := re.match("After “(.*?)”:", check.question))]
    assert set(named) <= set(LESSONS[path].core.values())


@pytest.mark.parametrize("path", LESSONS)
def test_no_prose_names_a_lesson_by_its_number(path):
    assert not re.findall(r"[Ll]esson \d+", " ".join(ROUTES[path].page.prose.values()))


@pytest.mark.parametrize(
    ("path", "name"),
    [("masking", "draw"), ("masking", "epochs"), ("next-sentence", "loss"), ("next-sentence", "pairs")],
)
def test_draw_again_goes_on_from_the_seed_of_a_link(path, name):
    view = run(path, model="toy", view=name, seed=7)
    buttons(view)["Draw again"].on_click()
    assert view.settings.values["seed"] == "8"
