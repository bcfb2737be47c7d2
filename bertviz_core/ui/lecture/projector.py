"""What the frame adds while a deck is presented: its bar, and its question."""

import time
from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import PureWindowsPath

from bertviz_core.checkpoints.catalogue import short_name
from bertviz_core.checkpoints.home import RUN_PREFIX
from bertviz_core.checkpoints.sources import split_tokenizer
from bertviz_core.decks import lecture
from bertviz_core.decks.answers import answer_store
from bertviz_core.decks.classes import ClassSession, current_class
from bertviz_core.decks.lecture import StepState
from bertviz_core.errors import DeckError, quoted
from bertviz_core.figures.tags import tag
from bertviz_core.server import host
from bertviz_core.ui import markup
from bertviz_core.ui.lecture import poll, presenting
from bertviz_core.ui.parts import Button
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session, parse_url, relative_url

STEP_SETTINGS = ("model", "text", "pair", "layer", "head")  # if one differs, the tab has left its step
MAX_PAUSE_SECONDS = 3 * 3600  # since the last question; after that, a reloaded tab asks whether the class is new


def _model_of(path: str, values: Mapping[str, str]) -> str:
    """The sidebar's model, on the pages that use it and do not name it themselves. A folder gives its last name."""
    if path in ROUTES and not ROUTES[path].page.uses_sidebar_model:
        return ""
    name = short_name(values.get("model", "").strip() or host.start_model())
    return "A run's model" if name.startswith(RUN_PREFIX) else PureWindowsPath(split_tokenizer(name)[0]).name


class Projector:
    """For one run of a tab that is on a deck's step.

    `stamp` is the lecture's fingerprint as it was drawn. The browser asks for a new run when the lecture's own differs,
    so "behind" always asks for one. "unsure" asks the browser to confirm its URL first, after a restart.
    """

    def __init__(self, session: Session, current: StepState) -> None:
        self.session, self.current, self.view = session, current, None
        self.last_class = None if "on the projector" in session.memory else self._class_to_confirm()
        if self.last_class:  # until the teacher has chosen, the room stays where it is
            session.memory["choose class"] = self._choose_class
            self.stamp, self.hides_view, self.question_only = "" if session.url_is_current else "unsure", True, True
            return
        session.memory.pop("choose class", None)
        if session.url_is_current and "on the projector" not in session.memory:
            self._start_presenting()
        asks = current.step.question or session.settings.flag(
            "guess"
        )  # then the page's own run may stop before its prediction
        self.view = presenting.view_of(current.step, session.caller, on_projector=True) if asks else None
        if current.state == "revealed":
            lecture.approve(current, poll.model_top_words(current.step.question, self.view))
        stamp, position = lecture.fingerprint(), answer_store().position()
        self.current = lecture.step_state(current.deck_id, current.step.id) or current  # no older than the stamp
        is_on_step = (position.deck, position.step, position.queued_sentence) == (current.deck_id, current.step.id, "")
        if self.current.state != current.state:
            self.stamp = "behind"
        elif not session.url_is_current:
            self.stamp = "unsure"
        else:
            self.stamp = stamp if is_on_step else "behind"
        self.hides_view = presenting.hides_view(self.current, self.view)
        self.question_only = self.hides_view or self.current.state == "revealed"
        if current.step.path not in ROUTES or ROUTES[current.step.path].group == "Teach":
            session.settings.notify(
                f"This step's link, {quoted(current.step.link)}, leads to no view. Fix it on Decks."
            )
            self.question_only = True

    def _class_to_confirm(self) -> ClassSession | None:
        """The class that was last asked, unless this is plainly its lecture: another step, a reload or a restart."""
        if not (last := current_class(self.current.deck_id)):
            return None
        if answer_store().position().deck != self.current.deck_id:
            return last
        if self.session.previous_url:
            return last if parse_url(self.session.previous_url)[0] == "deck" else None
        return last if time.time() - last.rounds[-1].opened > MAX_PAUSE_SECONDS else None

    def _choose_class(self, new: bool) -> None:
        if new:
            answer_store().start_new_class(self.current.deck_id)
        self._start_presenting()

    def _start_presenting(self) -> None:
        """Move the lecture to this step. From now on, this tab follows the lecture."""
        current = self.current
        lecture.go_to(current.deck_id, current.step.id)
        self.session.memory["on the projector"] = presenting.step_url(current.deck_id, current.step)
        presenting.prefetch_next_step(current, self.session.caller)

    def question(self, join_link: str) -> str:
        """What stands above the view, or in its place. It may be nothing."""
        try:
            return (poll.error_html(fault) if (fault := answer_store().last_error) else "") + self._poll(join_link)
        except DeckError as error:
            return poll.error_html(str(error))

    def _poll(self, join_link: str) -> str:
        current, handlers = self.current, self.session.click_handlers
        if self.last_class:
            return poll.class_choice_html(self.last_class, self._choose_class, handlers)
        if not current.state:
            return ""
        if self.hides_view:
            return poll.question_html(current, self.view, join_link, handlers)
        return (
            poll.results_html(current, self.view, handlers)
            if current.state == "revealed"
            else poll.strip_html(current, handlers)
        )

    def bar(self, prediction: Prediction | None) -> str:
        session, current = self.session, self.current
        own = presenting.step_url(current.deck_id, current.step)
        path, query = parse_url(own)
        left_step = path != session.path or any(
            query.get(name) != session.settings.values.get(name) for name in STEP_SETTINGS
        )
        left_step = left_step or bool(session.settings.change_count)
        can_ask = prediction and not (current.step.question or left_step)
        actions = {
            "Return to the step": partial(session.navigate, own) if left_step else None,
            "Ask the room": self._ask_prediction if can_ask else None,
            "Back": partial(session.move_in_deck, lecture.skip, -1),
            "Next": partial(session.move_in_deck, lecture.skip, 1),
            "Leave": session.leave_deck,
        }
        if self.last_class:
            actions = {"Leave": partial(session.navigate, relative_url("deck", {"open": current.deck_id}))}
        session.click_handlers |= {f"deck {label}": action for label, action in actions.items() if action}
        at_end = {"Back": current.index == 0, "Next": not current.next_step}
        buttons = [
            markup.button(Button(f"deck {label}", label, action, "disabled" if at_end.get(label) else ""))
            for label, action in actions.items()
            if action
        ]
        if host.is_class():
            buttons.insert(-3, markup.plain_button("Join", press="Join"))
        place = tag("span", f"{current.index + 1} of {len(current.deck.steps)}")
        return tag("div", [self._model_label(), place, *buttons], {"class": "buttons"})

    def _model_label(self) -> str:
        """The sidebar is shut, so a lecture that has several models says here whose numbers these are."""
        values = presenting.query_of(self.current.step) if self.question_only else self.session.settings.values
        shown = _model_of(self.current.step.path if self.question_only else self.session.path, values)
        others = {_model_of(step.path, presenting.query_of(step)) for step in self.current.deck.steps} - {"", shown}
        return tag("b", escape(shown), {"class": "model"}) if shown and others else ""

    def _ask_prediction(self) -> None:
        """Open the question of the step's own view, whatever the tab shows now."""
        if (view := presenting.view_of(self.current.step, self.session.caller, on_projector=True)) and view.prediction:
            presenting.open_question(self.current, view.prediction.question)

    def publish(self) -> None:
        link = presenting.view_link(self.session.path, self.session.settings.values)
        try:
            if not self.last_class:
                presenting.publish_step(self.current, "" if self.hides_view else link, self.view)
        except DeckError as error:
            self.session.settings.notify(str(error))
