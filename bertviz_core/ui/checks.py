"""Check yourself: the learner predicts, and the model answers. The picks are a setting, so a link shows them too."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from bertviz_core.ui.parts import Button, ButtonGroup, Feedback
from bertviz_core.ui.view import View
from bertviz_core.wording import Reading

UNANSWERED = "-"


@dataclass(frozen=True)
class AnswerKey:
    right: Collection[int]  # the choices that hold, counted from 0: several in a tie, and none if all fail
    reasons: Sequence[Reading | str]  # for each choice, why it holds or fails


@dataclass(frozen=True)
class Check:
    question: str
    choices: Sequence[str]
    judge: (
        Callable[[View], AnswerKey] | AnswerKey
    )  # a function if the answer depends on the model; it runs after a pick


def read_picks(view: View, checks: Sequence[Check]) -> str:
    """A character for each question: its pick's number from 1, or a dash."""

    def parse(value: str) -> str:
        for pick, check in zip(value, checks, strict=True):
            (UNANSWERED + "123456789"[: len(check.choices)]).index(pick)
        return value

    return view.settings.parsed("checked", UNANSWERED * len(checks), parse, "a pick or a dash for each question")


def add_check(view: View, checks: Sequence[Check], number: int) -> bool:
    """Add one question, and the reason for its pick. Returns whether the pick is right, or none can be."""
    check, settings, picked = checks[number], view.settings, read_picks(view, checks)

    def pick(choice: int) -> None:
        now = settings.values.get("checked", picked)
        settings.change(checked=f"{now[:number]}{choice + 1}{now[number + 1 :]}")

    chosen = None if picked[number] == UNANSWERED else int(picked[number]) - 1
    view.explain(f"{number + 1}. {check.question}", "question")
    buttons = [
        Button(f"check {number} {choice}", label, partial(pick, choice), "pill chosen" if choice == chosen else "pill")
        for choice, label in enumerate(check.choices)
    ]
    view.add(ButtonGroup(f"check_{number}", check.question, buttons))
    if chosen is None:
        return False
    key = check.judge if isinstance(check.judge, AnswerKey) else check.judge(view)
    reason = key.reasons[chosen]
    reason = Reading(reason.replace("{", "{{").replace("}", "}}"), {}) if isinstance(reason, str) else reason
    opening = "<b>✓ Right.</b> " if chosen in key.right else "<b>✗ Not this one.</b> "
    view.add(Feedback(Reading(opening + reason.template, reason.values), chosen in key.right))
    return chosen in key.right or not key.right
