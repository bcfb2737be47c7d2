"""A lesson's Check yourself, with the reason for every choice computed ahead. site.js shows that of the pick."""

from html import escape

from bertviz_core.export.site.renderer import reading_with_terms
from bertviz_core.export.site.states import Course
from bertviz_core.figures.tags import tag
from bertviz_core.ui import glossary, parts
from bertviz_core.ui.checks import UNANSWERED
from bertviz_core.ui.registry import ROUTES


def _feedback(course: Course, path: str, number: int, choice: int) -> parts.Feedback | None:
    """None if this model cannot answer the question."""
    picks = [UNANSWERED] * len(ROUTES[path].page.checks)
    picks[number] = str(choice + 1)
    offline = course.compute(course.start(path), checked="".join(picks))
    in_slot = offline.children[offline.light.slots["checks"]]
    return next((part for part in in_slot if isinstance(part, parts.Feedback)), None)


def checks_html(course: Course, path: str) -> str:
    questions: list[str] = []
    for number, check in enumerate(ROUTES[path].page.checks):
        reasons = [one for at in range(len(check.choices)) if (one := _feedback(course, path, number, at))]
        if not reasons:
            continue
        attributes = {"type": "button", "class": "button pill", "aria-pressed": "false"}
        buttons = [tag("button", escape(label), attributes) for label in check.choices]
        hidden = [
            tag(
                "div",
                reading_with_terms(one.reading, "feedback right" if one.right else "feedback"),
                {"hidden": "hidden"},
            )
            for one in reasons
        ]
        inside = [
            glossary.paragraphs(f"{len(questions) + 1}. {check.question}", "question"),
            tag("div", buttons, {"class": "buttons", "role": "group", "aria-label": check.question}),
            tag("div", hidden, {"class": "reasons", "aria-live": "polite"}),
        ]
        questions.append(tag("div", inside, {"class": "check stack"}))
    return tag("div", questions, {"class": "stack st-key-checks"}) if questions else ""
