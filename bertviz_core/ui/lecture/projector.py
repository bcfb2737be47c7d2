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
from bertviz_core.server import host
from bertviz_core.ui import markup
from bertviz_core.ui.lecture import poll, presenting
from bertviz_core.ui.parts import Button
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session, parse_url, relative_url

STEP_SETTINGS = ("model", "text", "pair", "layer", "head")  # a step that is reloaded with other values has been left
MAX_PAUSE_SECONDS = 3 * 3600  # seconds since the last question, after which a reloaded tab may face another class


def _model_of(path: str, values: Mapping[str, str]) -> str:
    """The sidebar's model, on the pages that use it and do not name it themselves. A folder gives its last name."""
    if path in ROUTES and not ROUTES[path].page.uses_sidebar_model:
        return ""
    name = short_name(values.get("model", "").strip() or host.start_model())
    return "A run's model" if name.startswith(RUN_PREFIX) else PureWindowsPath(split_tokenizer(name)[0]).name


class Projector:
    """For one run of a tab that is on a deck's step."""

    def __init__(self, session: Session, state: StepState) -> None:
        self.session, self.state, self.view = session, state, None
        self.last_class = None if "on the projector" in session.memory else self._class_to_confirm()
        if self.last_class:  # until the teacher has chosen, the room stays where it is
            session.memory["choose class"] = self._choose_class
            self.stamp, self.hides_view, self.question_only = "" if session.url_is_current else "unsure", True, True
            return
        session.memory.pop("choose class", None)
        if session.url_is_current and "on the projector" not in session.memory:
            self._start_presenting()
        asks = state.step.question or session.settings.flag("guess")  # then the page itself does not get that far
        self.view = presenting.view_of(state.step, session.caller) if asks else None
        if state.state == "revealed":
            lecture.approve(state, poll.model_top_words(state.step.question, self.view))
        stamp, place = lecture.fingerprint(), answer_store().position()
        self.stamp = (
            stamp if (place.deck, place.step, place.queued_sentence) == (state.deck_id, state.step.id, "") else "behind"
        )
        self.stamp = self.stamp if session.url_is_current else "unsure"
        self.state = lecture.step_state(state.deck_id, state.step.id) or state  # no older than the stamp
        self.stamp = self.stamp if self.state.state == state.state else "behind"
        self.hides_view = presenting.hides_view(self.state, self.view)
        self.question_only = (
            self.hides_view or self.state.state == "revealed"
        )  # the question stands in the view's place
        if state.step.path not in ROUTES or ROUTES[state.step.path].group == "Teach":
            session.settings.notify(f"This step's link, {quoted(state.step.link)}, leads to no view. Mend it on Decks.")
            self.question_only = True

    def _class_to_confirm(self) -> ClassSession | None:
        """The class that was last asked, unless this is plainly its lecture: another step, a reload or a restart."""
        if not (last := current_class(self.state.deck_id)):
            return None
        if answer_store().position().deck != self.state.deck_id:
            return last
        if self.session.previous_url:
            return last if parse_url(self.session.previous_url)[0] == "deck" else None
        return last if time.time() - last.rounds[-1].opened > MAX_PAUSE_SECONDS else None

    def _choose_class(self, new: bool) -> None:
        if new:
            answer_store().start_new_class(self.state.deck_id)
        self._start_presenting()

    def _start_presenting(self) -> None:
        """From now on, this tab follows the room."""
        state = self.state
        lecture.go_to(state.deck_id, state.step.id)
        self.session.memory["on the projector"] = presenting.step_url(state.deck_id, state.step)
        presenting.prefetch_next_step(state, self.session.caller)

    def question(self, join_link: str) -> str:
        """What stands above the view, or in its place. It may be nothing."""
        try:
            return (poll.error_html(fault) if (fault := answer_store().last_error) else "") + self._poll(join_link)
        except DeckError as error:
            return poll.error_html(str(error))

    def _poll(self, join_link: str) -> str:
        state, handlers = self.state, self.session.click_handlers
        if self.last_class:
            return poll.class_choice_html(self.last_class, self._choose_class, handlers)
        if not state.state:
            return ""
        if self.hides_view:
            return poll.question_html(state, self.view, join_link, handlers)
        return (
            poll.results_html(state, self.view, handlers)
            if state.state == "revealed"
            else poll.strip_html(state, handlers)
        )

    def bar(self, prediction: Prediction | None) -> str:
        session, state = self.session, self.state
        own = presenting.step_url(state.deck_id, state.step)
        path, query = parse_url(own)
        left_step = path != session.path or any(
            query.get(name) != session.settings.values.get(name) for name in STEP_SETTINGS
        )
        left_step = left_step or bool(session.settings.change_count)
        can_ask = prediction and not (state.step.question or left_step)
        actions = {
            "Return to the step": partial(session.navigate, own) if left_step else None,
            "Ask the room": self._ask_prediction if can_ask else None,
            "Back": partial(session.move_in_deck, lecture.skip, -1),
            "Next": partial(session.move_in_deck, lecture.skip, 1),
            "Leave": session.leave_deck,
        }
        if self.last_class:
            actions = {"Leave": partial(session.navigate, relative_url("deck", {"open": state.deck_id}))}
        session.click_handlers |= {f"deck {label}": action for label, action in actions.items() if action}
        at_end = {"Back": state.index == 0, "Next": not state.next_step}
        buttons = [
            markup.button(Button(f"deck {label}", label, action, "disabled" if at_end.get(label) else ""))
            for label, action in actions.items()
            if action
        ]
        if host.is_class():
            buttons.insert(-3, markup.plain_button("Join", press="Join"))
        place = markup.tag("span", f"{state.index + 1} of {len(state.deck.steps)}")
        return markup.tag("div", [self._model_label(), place, *buttons], {"class": "buttons"})

    def _model_label(self) -> str:
        """The sidebar is shut, so a lecture that has several models says here whose numbers these are."""
        values = presenting.query_of(self.state.step) if self.question_only else self.session.settings.values
        shown = _model_of(self.state.step.path if self.question_only else self.session.path, values)
        others = {_model_of(step.path, presenting.query_of(step)) for step in self.state.deck.steps} - {"", shown}
        return markup.tag("b", escape(shown), {"class": "model"}) if shown and others else ""

    def _ask_prediction(self) -> None:
        """It is the step's own view that the answers will stand beside."""
        if (view := presenting.view_of(self.state.step, self.session.caller)) and view.prediction:
            presenting.open_question(self.state, view.prediction.question)

    def publish(self) -> None:
        link = presenting.view_link(self.session.path, self.session.settings.values)
        try:
            if not self.last_class:
                presenting.publish_step(self.state, "" if self.hides_view else link, self.view)
        except DeckError as error:
            self.session.settings.notify(str(error))
