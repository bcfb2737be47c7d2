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
from bertviz_core.decks.answers import answers
from bertviz_core.decks.classes import Class, current_class
from bertviz_core.decks.lecture import Standing
from bertviz_core.decks.needs import WITH_OWN_MODEL, WITHOUT_MODEL
from bertviz_core.errors import DeckError, quoted
from bertviz_core.server import host
from bertviz_core.ui import markup, poll, presenting
from bertviz_core.ui.parts import Button
from bertviz_core.ui.prediction import Prediction
from bertviz_core.ui.registry import ROUTES
from bertviz_core.ui.session import Session, address, parse

ANY_VIEW = ("model", "text", "pair", "layer", "head")  # a step that is reloaded with other values has been left
LONGEST_PAUSE = 3 * 3600  # seconds since the last question, after which a reloaded tab may face another class


def _model_of(path: str, values: Mapping[str, str]) -> str:
    """The sidebar's model, on the pages that use it and do not name it themselves. A folder gives its last name."""
    if path in (*WITHOUT_MODEL, *WITH_OWN_MODEL):
        return ""
    name = short_name(values.get("model", "").strip() or host.start_model())
    return "A run's model" if name.startswith(RUN_PREFIX) else PureWindowsPath(split_tokenizer(name)[0]).name


class Projector:
    """For one run of a tab that is on a deck's step."""

    def __init__(self, session: Session, here: Standing) -> None:
        self.session, self.here, self.view = session, here, None
        self.last_class = None if "on the projector" in session.memory else self._class_in_doubt()
        if self.last_class:  # until the teacher has chosen, the room stays where it is
            session.memory["choose class"] = self._choose_class
            self.stamp, self.hides, self.alone = "" if session.url_is_sure else "unsure", True, True
            return
        session.memory.pop("choose class", None)
        if session.url_is_sure and "on the projector" not in session.memory:
            self._take_the_room()
        asks = here.step.question or session.settings.flag("guess")  # then the page itself does not get that far
        self.view = presenting.view_of(here.step, session.caller) if asks else None
        if here.state == "revealed":
            lecture.allow(here, poll.models_words(here.step.question, self.view))
        stamp, place = lecture.stamp(), answers().place()
        self.stamp = stamp if (place.deck, place.step, place.wish) == (here.deck_id, here.step.id, "") else "behind"
        self.stamp = self.stamp if session.url_is_sure else "unsure"
        self.here = lecture.standing(here.deck_id, here.step.id) or here  # no older than the stamp
        self.stamp = self.stamp if self.here.state == here.state else "behind"
        self.hides = presenting.hides_view(self.here, self.view)
        self.alone = self.hides or self.here.state == "revealed"  # the question stands in the view's place
        if here.step.path not in ROUTES or ROUTES[here.step.path].group == "Teach":
            session.settings.tell(f"This step's link, {quoted(here.step.link)}, leads to no view. Mend it on Decks.")
            self.alone = True

    def _class_in_doubt(self) -> Class | None:
        """The class that was last asked, unless this is plainly its lecture: another step, a reload or a restart."""
        if not (last := current_class(self.here.deck_id)):
            return None
        if answers().place().deck != self.here.deck_id:
            return last
        if self.session.url_left:
            return last if parse(self.session.url_left)[0] == "deck" else None
        return last if time.time() - last.rounds[-1].opened > LONGEST_PAUSE else None

    def _choose_class(self, new: bool) -> None:
        if new:
            answers().start_afresh(self.here.deck_id)
        self._take_the_room()

    def _take_the_room(self) -> None:
        """From now on, this tab follows the room."""
        here = self.here
        lecture.go_to(here.deck_id, here.step.id)
        self.session.memory["on the projector"] = presenting.link_to(here.deck_id, here.step)
        presenting.compute_ahead(here, self.session.caller)

    def question(self, join_link: str) -> str:
        """What stands above the view, or in its place. It may be nothing."""
        try:
            return (poll.trouble(fault) if (fault := answers().fault) else "") + self._poll(join_link)
        except DeckError as error:
            return poll.trouble(str(error))

    def _poll(self, join_link: str) -> str:
        here, presses = self.here, self.session.buttons
        if self.last_class:
            return poll.which_class(self.last_class, self._choose_class, presses)
        if not here.state:
            return ""
        if self.hides:
            return poll.asking(here, self.view, join_link, presses)
        return poll.results(here, self.view, presses) if here.state == "revealed" else poll.strip(here, presses)

    def bar(self, prediction: Prediction | None) -> str:
        session, here = self.session, self.here
        own = presenting.link_to(here.deck_id, here.step)
        path, query = parse(own)
        wandered = path != session.path or any(
            query.get(name) != session.settings.values.get(name) for name in ANY_VIEW
        )
        wandered = wandered or bool(session.settings.changes)
        can_ask = prediction and not (here.step.question or wandered)
        actions = {
            "Return to the step": partial(session.follow, own) if wandered else None,
            "Ask the room": self._ask if can_ask else None,
            "Back": partial(session.in_deck, lecture.skip, -1),
            "Next": partial(session.in_deck, lecture.skip, 1),
            "Leave": session.leave_deck,
        }
        if self.last_class:
            actions = {"Leave": partial(session.follow, address("deck", {"open": here.deck_id}))}
        session.buttons |= {f"deck {label}": action for label, action in actions.items() if action}
        at_end = {"Back": here.index == 0, "Next": not here.following}
        buttons = [
            markup.button(Button(f"deck {label}", label, action, "disabled" if at_end.get(label) else ""))
            for label, action in actions.items()
            if action
        ]
        if host.is_class():
            buttons.insert(-3, markup.plain_button("Join", press="Join"))
        place = markup.tag("span", f"{here.index + 1} of {len(here.deck.steps)}")
        return markup.tag("div", [self._model(), place, *buttons], {"class": "buttons"})

    def _model(self) -> str:
        """The sidebar is shut, so a lecture that has several models says here whose numbers these are."""
        values = presenting.query_of(self.here.step) if self.alone else self.session.settings.values
        shown = _model_of(self.here.step.path if self.alone else self.session.path, values)
        others = {_model_of(step.path, presenting.query_of(step)) for step in self.here.deck.steps} - {"", shown}
        return markup.tag("b", escape(shown), {"class": "model"}) if shown and others else ""

    def _ask(self) -> None:
        """It is the step's own view that the answers will stand beside."""
        if (view := presenting.view_of(self.here.step, self.session.caller)) and view.prediction:
            presenting.ask_the_room(self.here, view.prediction.question)

    def drawn(self) -> None:
        link = presenting.plain_link(self.session.path, self.session.settings.values)
        try:
            if not self.last_class:
                presenting.tell_the_room(self.here, "" if self.hides else link, self.view)
        except DeckError as error:
            self.session.settings.tell(str(error))
