"""What all lessons share: the view switch with "Go deeper", and the paragraphs under a picture."""

from collections.abc import Mapping

from bertviz_core.ui.course import LESSONS
from bertviz_core.ui.course_end import show_course_end
from bertviz_core.ui.parts import Button
from bertviz_core.ui.view import TOP, View


def choose_view(view: View, path: str, labels: Mapping[str, str] | None = None, default: str | None = None) -> str:
    """Add the view switch of the lesson at `path`, and its links under "Go deeper". Returns the view's name.

    The switch holds the core views, and the others too once one of them is open. `labels` replace those of course.py
    for a model that has fewer views, or other names for them.
    """
    lesson = LESSONS[path]
    labels = labels or lesson.views
    current = view.settings.choice(lesson.setting, list(labels), default or lesson.default_view)
    core = [name for name in lesson.core if name in labels]
    deeper = {name: labels[name] for name in lesson.deeper if name in labels}
    choices = {name: f"{number}. {labels[name]}" for number, name in enumerate(core, 1)}
    if current in deeper:
        choices |= deeper
    if len(choices) > 1:
        view.choices("View", lesson.setting, choices, current)
    go_deeper(view, path, {name: label for name, label in deeper.items() if name != current})
    if lesson.number == len(LESSONS) and current == core[-1] and not view.screen.offline:
        show_course_end(view)
    return current


def go_deeper(view: View, path: str, labels: Mapping[str, str]) -> None:
    """The links to these views of a lesson, and to its exercise."""
    lesson = LESSONS[path]
    if labels or lesson.exercise:
        with view.slots["deeper"], view.row():
            for name, label in labels.items():
                view.link(label, path, **lesson.query(name))
            if lesson.exercise:
                view.link(f"Write it yourself: {lesson.exercise}", "build", exercise=lesson.exercise)


def show_prose(view: View, *headings: str) -> None:
    """Add these sections of the page's prose.md, unfolded."""
    for heading in headings:
        view.heading(heading)
        view.explain(view.prose[heading])


def jump_button(view: View, label: str, changes: Mapping[str, object], variant: str = "") -> None:
    """A button far down the page, so it also brings the picture back into sight."""

    def go() -> None:
        view.settings.change(**changes)
        view.memory["scroll to"] = TOP

    view.add(Button(label, label, go, variant))


def mistakes_fold(view: View, heading: str, experiments: Mapping[str, Mapping[str, object]]) -> None:
    """A folded section of prose.md on popular mistakes, which a newcomer has not heard, and buttons that test them."""
    view.examples |= {str(changes.get(name)) for changes in experiments.values() for name in ("text", "pair")}
    with view.fold(heading):
        view.markdown(view.prose[heading])
        with view.row():
            for label, changes in experiments.items():
                jump_button(view, label, changes)
